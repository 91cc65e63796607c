"""What the commands print, and where their reports go."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from monitor.terminal import print_table
from reference.core import InputError, replacing
from reference.serving import Manifest

if TYPE_CHECKING:
    from reference.offline import Grid


def check_destination(html: Path, inputs: Iterable[Path]) -> None:
    if html.is_dir() or not html.parent.is_dir():
        raise InputError(f"--html {html} must name a file in a folder that exists.")
    if html.exists() and any(path.exists() and html.samefile(path) for path in inputs):
        raise InputError(f"--html {html} would overwrite the table that is being read.")


def print_grids(grids: Iterable["Grid"]) -> None:
    for grid in grids:
        if grid.rows:
            print_table(grid.title, grid.header, grid.rows)
            for note in filter(None, (grid.note, *grid.remarks)):
                print(textwrap.fill(note, 100, initial_indent="  ", subsequent_indent="  "), end="\n\n")


@contextmanager
def output_file(flag: str, path: Path, inputs: Sequence[Path]) -> Iterator[IO[bytes]]:
    """Opened before the work and put in place after it, so that a run which stops leaves an earlier file as it was."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{flag} {path} must name a file in a folder that exists.")
    if path.exists() and any(own.exists() and path.samefile(own) for own in inputs):
        raise InputError(f"{flag} {path} would overwrite a file that is being read.")
    with ExitStack() as stack:
        try:
            is_pipe = path.exists() and not path.is_file()
            file = stack.enter_context((path if is_pipe else stack.enter_context(replacing(path.resolve()))).open("wb"))
        except OSError as error:
            raise InputError(f"{flag} {path} cannot be written: {error.strerror}.") from error
        yield file


_JUDGES = {
    "model": "model: risk is the probability that the served prediction is wrong",
    "surrogate": "surrogate: risk is the probability that the snapshot's own SVM is wrong",
}
_RISK = {"combined": "all signals combined", "confidence": "the model's confidence, calibrated"}
_UNCALIBRATED = {
    "training_rows": "the training rows and any confidence of the model's, not calibrated",
    "model_confidence": "the model's confidence, not calibrated",
    "nothing": "nothing yet, so it is not calibrated",
}


def print_summary(manifest: Manifest) -> None:
    expected, policy = manifest.expected, manifest.policy
    accepted_error = "none accepted" if expected.accepted_error is None else f"{expected.accepted_error:.1%}"
    training = f" and {manifest.training_rows:,} training rows" if manifest.training_rows else ""
    rows, risk, basis = f"{manifest.rows:,} rows", _RISK[manifest.risk_model], "held-out estimates"
    if manifest.rests_on != "labels":
        rows = f"no labels yet: a sample of {manifest.normal.rows if manifest.normal else 0:,} records"
        risk, basis = _UNCALIBRATED[manifest.rests_on], "as the risk claims; no label backs it"
    lines = [
        ("Fitted on", f"{rows}{training}, {len(manifest.inputs.features)} features, {manifest.distance} distance"),
        ("Judges", _JUDGES[manifest.judges]),
        ("Risk from", risk),
        ("Threshold", _threshold(manifest)),
        ("Expected review", f"{expected.review_rate:.1%} of records"),
        (
            "Expected error",
            f"{accepted_error} among accepted, against {expected.error:.1%} over all ({basis})",
        ),
        ("Certified", _certificate(manifest)),
    ]
    if expected.cost is not None:
        lines.insert(
            -1,
            (
                "Expected cost",
                f"{expected.accepted_cost:,.4g} a record gets through, of {expected.cost:,.4g} with no review",
            ),
        )
    if manifest.model_version:
        lines.insert(2, ("Model version", manifest.model_version))
    print_table(f"Snapshot {manifest.id}", None, lines)
    if not expected.miss:
        return
    worst = sorted(expected.miss.items(), key=lambda item: -item[1])[:30]
    print_table(
        "Wrong and accepted, as a share of each true class" + (" (the worst 30)" if len(expected.miss) > 30 else ""),
        ["class", "expected", "max_miss"],
        [(name, f"{miss:.1%}", policy.max_miss.get(name, "")) for name, miss in worst],
    )


def _threshold(manifest: Manifest) -> str:
    risk, cost = manifest.threshold, manifest.cost_threshold
    if min(risk, cost or 0) < 0:
        return "every record is reviewed"
    if cost is None:
        return f"risk {risk:.4g}"
    return f"risk {risk:.4g} and expected cost {cost:,.4g}" if manifest.certified else f"expected cost {cost:,.4g}"


def _certificate(manifest: Manifest) -> str:
    certificate, policy = manifest.certificate, manifest.policy
    if certificate is None:
        return "no: no target was set (max_error, max_miss)"
    if certificate.accepted is None:
        return f"no: {certificate.reason}"
    targets = [f"error among accepted is at most {policy.max_error:g}"] if policy.max_error else []
    targets += ["each max_miss below holds"] if policy.max_miss else []
    period = "the reference file's period"
    if certificate.first_seen and certificate.last_seen:
        dated = f"{certificate.first_seen:%Y-%m-%d} to {certificate.last_seen:%Y-%m-%d}"
        period = f"{period} and {dated}" if certificate.undated_rows else dated
    return (
        f"yes, at level {policy.certificate_level:g}: {' and '.join(targets)}, for traffic like that of {period} "
        f"({certificate.accepted.errors:,} errors in {certificate.accepted.rows:,} accepted of "
        f"{certificate.calibration_rows:,} calibration rows)"
    )
