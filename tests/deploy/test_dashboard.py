"""What the dashboard's figures read in each state of a monitor, by Prometheus's own engine. Grafana is not run."""

import json

from harness.recordings import run_promtool
from tests.deploy.dashboard import DASHBOARD, WHY, panels
from tests.deploy.test_alerts import series

FIGURES = {panel["title"]: panel for panel in panels() if panel["type"] == "stat"}
RUNNING = {
    'role_info{role="worker"}': 1,
    'role_info{role="curator"}': 1,
    "snapshot_info": 1,
    'role_up{role="worker"}': 1,
    'role_up{role="curator"}': 1,
    'audit_state{state="too_few_labels"}': 1,
    "column_watch_records": 5000,
}


def reads(title, monitor, shown):
    """Checks that the figure shows this text or number, and nothing beside it."""
    panel = FIGURES[title]
    mappings = panel["fieldConfig"]["defaults"]["mappings"][0]["options"]
    value = next(int(key) for key in mappings if mappings[key]["text"] == shown) if isinstance(shown, str) else shown
    each = [
        f'label_replace({target["expr"]}, "query", "{target["refId"]}", "", "")'.replace("$monitor", monitor)
        for target in panel["targets"]
    ]
    return [
        {"expr": f"{how}({' or '.join(each)})", "eval_time": "30m", "exp_samples": [{"labels": "{}", "value": wanted}]}
        for how, wanted in (("count", 1), ("sum", value))
    ]


def verify(folder, monitors, checks):
    inputs = [one for name, state in monitors.items() for one in series(name, dict(state), 30)]
    tests = [test for check in checks for test in reads(*check)]
    run_promtool(folder, {"interval": "1m", "input_series": inputs, "promql_expr_test": tests})


def test_it_opens_on_a_screen_of_figures_and_folds_the_rest():
    top = json.loads(DASHBOARD.read_text())["panels"]
    shown = [panel for panel in top if panel["type"] != "row"]
    assert {panel["type"] for panel in shown} == {"stat"}
    assert {"Running", "Error", "Open incidents", "Open cases", "Share of records"} < {one["title"] for one in shown}
    assert all(panel["collapsed"] == bool(panel["panels"]) for panel in top if panel["type"] == "row")
    assert len({panel["id"] for panel in panels()}) == len(panels())


def test_no_panel_is_empty_without_saying_why():
    assert [panel["title"] for panel in panels() if not panel["fieldConfig"]["defaults"].get("noValue")] == []
    assert [title for title, panel in FIGURES.items() if panel["targets"][-1]["refId"] != WHY] == ["Running"]


def test_a_monitor_that_is_not_there_is_never_taken_for_a_quiet_one(tmp_path):
    checks = [(title, "stopped", -1) for title in FIGURES.keys() - {"Running"}]
    for title, *_ in checks:
        assert "running" in FIGURES[title]["fieldConfig"]["defaults"]["mappings"][0]["options"]["-1"]["text"]
    verify(tmp_path, {"another": RUNNING}, checks)


def test_a_figure_gives_its_value_or_the_true_reason_for_having_none(tmp_path):
    monitors = {
        "quiet": RUNNING,
        "new": RUNNING | {"column_watch_records": 20, 'audit_state{state="too_few_labels"}': None},
        "headless": RUNNING | {'role_up{role="curator"}': 0},
        "busy": RUNNING
        | {
            'corrected_error_ratio{records="all",bound="estimate"}': 0.05,
            'column_fault_ratio{feature="age",kind="zero"}': 0.3,
            'column_fault_start_timestamp_seconds{feature="age",kind="zero"}': 60,
            "open_cases": 7,
            'decisions_total{decided_by="fallback"}': "0+1",
            'decisions_total{decided_by="reviewer"}': "0+1",
            'canary_verdict{model_version="v2",baseline="v1",verdict="worse"}': 1,
            'canary_verdict{model_version="v2",baseline="v1",verdict="better"}': 0,
        },
    }
    checks = [
        ("Error", "quiet", "too few labels to say"),
        ("Error", "new", "no audits: metrics only, or just started"),
        ("Error", "headless", "the curator is not running"),
        ("Error", "busy", 0.05),
        ("Open incidents", "quiet", "none"),
        ("Open incidents", "new", "not known: too few records watched"),
        ("Open incidents", "busy", 0.3),
        ("Since", "busy", 60_000),
        ("Error that each adds", "busy", "not known"),
        ("Error that each adds", "quiet", "no open incident"),
        ("Open cases", "quiet", "cases are switched off"),
        ("Open cases", "busy", 7),
        ("Cases that got the fallback", "busy", 0.5),
        ("New version against the older", "busy", "worse"),
        ("Firing alerts", "quiet", "none"),
        ("Firing alerts", "busy", 1),
    ]
    verify(tmp_path, monitors, checks)
