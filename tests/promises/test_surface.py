"""A program written against the latest release keeps working, but for the breaks that the changelog names."""

import json
from pathlib import Path

import pytest

from tests.samples.surface import surface

ROOT = Path(__file__).parents[2]
BREAKS = {"init --bootstrap-servers VALUE": "`init --bootstrap-servers`"}  # and the changelog's words for each


@pytest.mark.slow
def test_every_name_flag_setting_route_field_and_series_is_still_there():
    offered, released = surface(), json.loads((ROOT / "tests/samples/release-2/surface.json").read_text())
    assert {entry for kind, entries in released.items() for entry in entries if entry not in offered[kind]} == {*BREAKS}
    assert all(words in (ROOT / "CHANGELOG.md").read_text() for words in BREAKS.values())
