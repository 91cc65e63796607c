"""Each kind of snapshot that a release wrote loads, and gives the verdicts that it gave then."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import reference
from monitor.cli import app
from tests.samples.snapshots import KINDS

SAMPLES = sorted(Path(__file__).parents[1].glob("samples/*/snapshots/*"))
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: f"{path.parts[-3]}, {path.name}")


def assert_scores_as_recorded(snapshot, sample):
    result = CliRunner().invoke(app, ["score", str(sample / "traffic.jsonl"), "--snapshot", str(snapshot)])
    recorded = (sample / "verdicts.jsonl").read_text().splitlines()
    for now, then in zip(map(json.loads, result.stdout.splitlines()), map(json.loads, recorded), strict=True):
        # Other processors round products differently.
        close = {name: then[name] and pytest.approx(then[name], rel=1e-4, abs=1e-5) for name in ("risk", "measures")}
        then["certified"] &= "out_of_distribution" not in then["reasons"]  # earlier releases claimed a far record too
        assert {name: now[name] for name in then} == then | close | {"scored_at": now["scored_at"]}


def test_there_is_a_sample_of_every_kind():
    assert {sample.name for sample in SAMPLES} == set(KINDS)


@each_sample
def test_it_gives_its_recorded_verdicts(sample):
    assert_scores_as_recorded(sample, sample)


@each_sample
def test_it_can_be_saved_again_under_the_same_id(sample, tmp_path):
    reference.load(sample).save(tmp_path)
    assert_scores_as_recorded(tmp_path, sample)
