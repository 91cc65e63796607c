"""A history that an earlier version wrote gives the answers that it gave then."""

import json
from pathlib import Path

import pytest
from pyarrow import parquet

from harness.histories import Remembering
from monitor.history.archive import FORMAT, LABELS, VERDICTS

SAMPLES = sorted((Path(__file__).parents[1] / "samples").glob("*/history"))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.parent.name)
def test_it_reports_and_explains_as_it_did(sample, tmp_path):
    run = Remembering(tmp_path, history={"url": str(sample)})
    expected, report = json.loads(sample.with_suffix(".json").read_text()), run.json("report")
    explained, then = run.json("explain", "later0"), expected["explain"]
    for part in ("verdicts", "labels"):  # which may have gained fields
        explained[part] = [
            {name: now[name] for name in own} for now, own in zip(explained[part], then[part], strict=True)
        ]
    assert explained == then
    assert report["confusion"] == expected["report"]["confusion"]
    for found, then in zip(report["incidents"], expected["report"]["incidents"], strict=True):
        priced = {name: found[name] for name in ("extra_error", "extra_errors")}  # by its labels too
        assert {name: found[name] for name in then} == then | priced
        assert 0 < found["extra_errors"] <= then["extra_errors"]
    assert report["overall"]["estimated_error"] == pytest.approx(expected["report"]["overall"]["estimated_error"])


def test_the_current_format_has_a_sample_with_the_current_columns():
    for kind, schema in (("verdicts", VERDICTS), ("labels", LABELS)):
        files = SAMPLES[-1].glob(f"v{FORMAT}/{kind}/*/*.parquet")
        assert {tuple(parquet.read_schema(path).names) for path in files} == {tuple(schema.names)}
    assert list(SAMPLES[-1].glob(f"v{FORMAT}/incidents/*/*.json"))
