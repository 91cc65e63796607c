"""docs/limits.md states the limits that the code has."""

import functools
import re
from pathlib import Path

import monitor.messages.parsing
import reference.core.limits
from monitor.loops import STALLED_SECONDS
from monitor.messages.dead_letter import MAX_ERROR_LENGTH, MAX_LETTER_BYTES
from monitor.settings import Settings
from monitor.transport import spool
from monitor.worker.delivery import REFUSAL_SECONDS
from reference.reports.study import MOST_FOLDS

PAGE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
ROWS = [
    (what, int(limit.replace(",", "")), name.strip("` "))
    for what, limit, name in re.findall(r"^\| ([^|]+) \| ([\d,]+) \|([^|]*)\| \S", PAGE, re.MULTILINE)
]


def test_the_table_has_exactly_the_fixed_limits():
    fixed = vars(reference.core.limits) | {
        name: limit for name, limit in (vars(monitor.messages.parsing) | vars(spool)).items() if name.startswith("MAX_")
    }
    assert {name: limit for _, limit, name in ROWS if name.isupper()} == {
        name: limit for name, limit in fixed.items() if name.isupper()
    }


def test_limits_that_are_settings_show_their_defaults():
    settings = Settings(kafka={"bootstrap_servers": "kafka:9092"}, topics={"input": "loans"})
    stated = {name: limit for _, limit, name in ROWS if "." in name}
    assert stated
    assert stated == {name: functools.reduce(getattr, name.split("."), settings) for name in stated}


def test_limits_that_live_beside_their_code_are_in_step_too():
    stated = {what: limit for what, limit, _ in ROWS}
    assert stated["Columns after encoding"] == 2 * reference.core.limits.MAX_FEATURES
    assert stated["Folds in `study`"] == MOST_FOLDS
    assert stated["Bytes in a dead letter"] == MAX_LETTER_BYTES
    assert stated["Characters in a dead letter's `error`"] == MAX_ERROR_LENGTH
    assert stated["Seconds that a broker which answers may refuse writes"] == REFUSAL_SECONDS
    assert stated["Seconds without a step of the worker's or the curator's loop"] == STALLED_SECONDS
