"""The code's shape, and the ways to extend it that docs/development.md shows."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, ClassVar

import msgspec
import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import reference
from monitor.cli.flags import with_options
from monitor.messages.review import Review
from monitor.messages.verdict import Verdict, verdict_messages
from monitor.settings import Settings
from reference.core.options import Flag, Options
from reference.scoring.decision import REASONS
from reference.scoring.signals import SIGNALS
from reference.scoring.signals.base import Signal
from tests.reference.samples import assert_same, fitted, loans

ROOT = Path(__file__).parents[1]
SOURCE = [path for package in ("reference", "monitor") for path in (ROOT / package).rglob("*.py")]


def messages_of(snapshot, verdicts, kind=Verdict):
    own = {"id": ["a"] * len(verdicts), "audit": np.zeros(len(verdicts), bool)}
    return verdict_messages(kind, snapshot.manifest, verdicts, np.arange(len(verdicts)), **own)


@pytest.mark.parametrize(
    ("pattern", "home"),
    [
        (r"\b(SELECT|INSERT INTO|DELETE FROM|PRAGMA)\b", "monitor/(labels/|history/|transport/spool)"),
        (r"\.scorer\b", "reference/"),
    ],
)
def test_sql_stays_with_what_it_stores_and_the_scorer_in_the_library(pattern, home):
    found = [path for path in SOURCE if re.search(pattern, path.read_text())]
    assert found
    assert [path for path in found if not re.match(home, str(path.relative_to(ROOT)))] == []


@dataclass(frozen=True)
class FarFromCentre(Signal):
    name = "far_from_centre"
    stored: ClassVar = {"centres": "centres"}

    centres: np.ndarray

    @classmethod
    def fit(cls, known):
        return cls(np.array([known.points[known.labels == code].mean(axis=0) for code in range(known.classes)]))

    def doubt(self, cases):
        return np.linalg.norm(cases.points - self.centres[cases.predicted], axis=1)


def test_a_signal_in_the_list_is_fitted_stored_and_scored(tmp_path):
    SIGNALS.append(FarFromCentre)
    try:
        snapshot = fitted(loans(200, "prediction"))
        snapshot.save(tmp_path)
        assert_same(reference.load(tmp_path).score(loans(seed=1)), snapshot.score(loans(seed=1)))
    finally:
        SIGNALS.remove(FarFromCentre)
    model = snapshot.scorer.risk_model
    assert model.weights[model.names.index("far_from_centre")] != 0


def test_a_fourth_reason_decides_and_is_written(monkeypatch):
    snapshot = fitted(loans())
    monkeypatch.setitem(REASONS, "always", lambda doubts, *_: np.ones(len(doubts.risk), bool))
    for message in messages_of(snapshot, snapshot.score(loans(seed=1))):
        assert (message.decision, message.reasons[-1]) == ("review", "always")


def test_a_review_message_is_a_verdict_that_the_curator_reads_back_whole():
    snapshot = fitted(loans())
    verdicts = replace(snapshot.score(loans(2)), prediction=np.array(["up", None]))
    for verdict, review in zip(messages_of(snapshot, verdicts), messages_of(snapshot, verdicts, Review), strict=True):
        review.scored_at = verdict.scored_at
        assert msgspec.to_builtins(Review.read(msgspec.json.encode(review))) == msgspec.to_builtins(verdict) | {
            "source": None
        }


def test_a_field_of_the_options_becomes_a_flag():
    class More(Options):
        tastes: Annotated[dict[str, float], Flag("How each class tastes.", "CLASS=TASTE", name="taste")] = {}  # noqa: RUF012

    app, given = typer.Typer(), []

    @app.command()
    @with_options(More.model_fields)
    def fit(options: More) -> None:
        given.append(options)

    CliRunner().invoke(app, ["--taste", "<=50K=2", "--drop-noise", "--ignore", "a", "--ignore", "b"])
    assert given == [More(tastes={"<=50K": 2}, drop_noise=True, ignore=("a", "b"))]


def test_every_option_is_a_setting_and_reaches_the_refit():
    reference_keys, policy = {"seed": 7, "ignore": ["zip"], "model_version": 2.0}, {"max_miss": {"1.0": 0.1}}
    settings = Settings(
        kafka={"bootstrap_servers": "a:1"}, topics={"input": "t"}, reference=reference_keys, policy=policy
    )
    assert settings.fit_options == Options(**reference_keys, **policy)
    assert set(Options.model_fields) <= {*settings.reference.model_dump(), *settings.policy.model_dump()}


def test_a_misspelt_argument_of_fit_is_a_type_error():
    with pytest.raises(TypeError, match="reveiw_rate"):
        reference.fit([[0], [1]], [0, 1], reveiw_rate=0.2)
