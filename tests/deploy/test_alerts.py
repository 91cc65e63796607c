"""`promtool test rules` on many monitors side by side, each healthy but for one thing."""

import re
from pathlib import Path

import pytest
import yaml

from harness.recordings import RULES, run_promtool

ROOT = Path(__file__).parents[2]
ALERTS = {rule["alert"]: rule for group in yaml.safe_load(RULES[1].read_text())["groups"] for rule in group["rules"]}
DAY, NO_TRAFFIC_ALERT = 86_400, 'ALERTS{alertname="HardnessNoTraffic",alertstate="firing"}'

# A sample a minute. A number stays, and "a+b" starts at a and rises by b. The clock starts at 0.
ACCEPT, REVIEW, INVALID = (f'records_total{{decision="{name}"}}' for name in ("accept", "review", "invalid"))
WORKER, CURATOR = 'role_info{role="worker"}', 'role_info{role="curator"}'
AUDITS, OLDEST_AUDIT = 'review_queue_records{kind="audit"}', 'review_queue_oldest_timestamp_seconds{kind="audit"}'
BATCHES, LAG, DRIFT = "batch_duration_seconds_count", "consumer_lag_records", 'drift{signal="risk"}'
REFRESHED, SKIPPED = "refresh_success_timestamp_seconds", "retention_skipped_records_total"
TOO_FEW, DOUBTS = 'audit_state{state="too_few_labels"}', "snapshot_doubts_total"
UNKNOWN, FAULT = 'unused_labels{reason="unknown_class"}', 'column_fault_ratio{feature="age",kind="zero"}'
AMBIGUOUS = 'unused_labels{reason="ambiguous"}'
LABELS_LOST, AUDITS_LOST = (
    f'forgotten_records_total{{cause="size",kind="{kind}"}}' for kind in ("bulk_label", "audit")
)
REALISED = 'realised_error_ratio{records="accepted",bound="lower"}'
UNREVIEWED, MEASURED = 'records_total{decision="unreviewed"}', 'corrected_error_ratio{records="all",bound="lower"}'
ROLE_UP, ROLE_FAILURES = 'role_up{role="curator"}', 'role_failures_total{role="curator"}'
WORSE = 'canary_verdict{model_version="v2",baseline="v1",verdict="worse"}'
CANARY = 'version_records_total{model_version="v2",decision="accept"}'
BY_MODEL, ANSWERED, FELL_BACK = (f'decisions_total{{decided_by="{by}"}}' for by in ("model", "reviewer", "fallback"))
HEALTHY = {
    ROLE_UP: 1,
    ROLE_FAILURES: 0,
    "up": 1,
    "process_start_time_seconds": -DAY,
    WORKER: 1,
    CURATOR: 1,
    "broker_up": 1,
    "snapshot_info": 1,
    ACCEPT: "0+900",
    REVIEW: "0+100",
    INVALID: 0,
    UNREVIEWED: 0,
    MEASURED: 0.04,
    "reference_error_ratio": 0.05,
    BATCHES: "0+60",
    LAG: 40,
    "dead_letters_total": 0,
    SKIPPED: 0,
    f"curator_{SKIPPED}": 0,
    "snapshot_load_failures_total": 0,
    "database_write_failures_total": 0,
    REFRESHED: "0+60",
    "refresh_interval_seconds": 300,
    "refresh_failing": 0,
    "refresh_held": 0,
    "certificate_wanted": 1,
    "certified": 1,
    "error_target_broken": 0,
    "planned_review_ratio": 0.1,
    DRIFT: 0,
    TOO_FEW: 0,
    DOUBTS: "0+100",
    UNKNOWN: 0,
    AMBIGUOUS: 12,
    LABELS_LOST: 0,
    AUDITS: 30,
    OLDEST_AUDIT: "0+60",
}
NO_TRAFFIC = {ACCEPT: 9000, REVIEW: 1000, DOUBTS: 1000, BATCHES: 600, LAG: 0}
STOPPED = {ACCEPT: "0+900x9 8100x50", REVIEW: "0+100x9 900x50", BATCHES: "0+60x9 540x50", LAG: 0}
GONE, BACK = "1x30 stale", "1x56 stale _ 1x5"

FIRING = [
    ("NoCurator", {ROLE_UP: 0}),
    ("NoCurator", {ROLE_UP: 0, "broker_up": 0}),
    ("BrokerUnreachable", {'role_up{role="worker"}': 1, "broker_up": 0}),
    ("NoCurator", {ROLE_FAILURES: "0+1"}),
    ("NoWorker", STOPPED | {'role_up{role="worker"}': "1x9 0x51"}),
    ("NoTraffic", STOPPED),
    ("ErrorAboveReference", {MEASURED: 0.08}),
    ("EventsLost", {'event_posts_total{result="failed"}': "0+5"}),
    ("EventsLost", {"events_waiting": 30}),
    ("StorageReplaced", {'replaced_timestamp_seconds{what="history"}': "_x30 1800x30"}),
    ("CanaryWorse", {WORSE: 1, CANARY: "0+50"}),
    ("ErrorAboveTarget", {'version_error_target_broken{model_version="v2"}': 1}),
    ("NoWorker", {WORKER: GONE}),
    ("NoCurator", {CURATOR: GONE}),
    ("NoSnapshot", NO_TRAFFIC | {"snapshot_info": None}),
    ("BrokerUnreachable", NO_TRAFFIC | {"broker_up": 0}),
    ("Stalled", NO_TRAFFIC | {LAG: 5}),
    ("LagGrowing", {LAG: "0+100"}),
    ("RecordsSkipped", {SKIPPED: "0x30 7x30"}),
    ("RecordsSkipped", {f"curator_{SKIPPED}": "0x30 7x30"}),
    ("RecordsSkipped", {SKIPPED: "_x30 7x30", "process_start_time_seconds": "_x30 1800x30"}),
    ("DeadLetters", {INVALID: "0+20", "dead_letters_total": "0+20"}),
    ("RefreshFailing", {"refresh_failing": 1, REFRESHED: -DAY}),
    ("RefreshFailing", {REFRESHED: -DAY}),
    ("RefreshFailing", {REFRESHED: None}),
    ("CandidateHeld", {"refresh_held": 1}),
    ("StoreUnreadable", {"snapshot_load_failures_total": "0+12"}),
    ("DatabaseUnwritable", {"database_write_failures_total": "0+60"}),
    ("ErrorAboveTarget", {"error_target_broken": 1}),
    ("CertificateLost", {"certified": "1x10 0x50"}),
    ("ReviewRateOffPlan", {REVIEW: "0+300", DOUBTS: "0+300"}),
    ("ReviewRateOffPlan", {REVIEW: "0+20", DOUBTS: "0+20"}),
    ("TooFewLabels", {TOO_FEW: 1}),
    ("UnknownClass", {UNKNOWN: 3}),
    ("UnreadableLabels", {'labels_total{outcome="invalid"}': "0+1"}),
    ("AmbiguousLabels", {AMBIGUOUS: "12+1"}),
    ("DatabaseFull", {LABELS_LOST: "0x30 7x30"}),
    ("DatabaseFull", {LABELS_LOST: "_x30 7x30", "process_start_time_seconds": "_x30 1800x30"}),
    ("HistoryFailing", {'history_failures_total{work="write"}': "0+12"}),
    ("ErrorAboveTarget", {REALISED: 0.06, "error_target_ratio": 0.05}),
    ("ColumnFault", {FAULT: 0.3}),
    ("LabelsUnsent", {"unsent_labels": 3}),
    ("LabelStudioFailing", {"label_studio_up": 0}),
    ("TooFewLabels", {OLDEST_AUDIT: -4 * DAY}),
    ("CasesFallBack", {BY_MODEL: "0+900", ANSWERED: "0+20", FELL_BACK: "0+80"}),
    ("DecisionsStalled", {BY_MODEL: "0+900x30 27000x30"}),
    # One cause, with all that follows from it:
    ("DecisionsStalled", {BY_MODEL: "0+900x30 stale", CURATOR: GONE}),
    (
        "BrokerUnreachable",
        STOPPED | {"broker_up": "1x9 0x51", LAG: 5, 'event_posts_total{result="failed"}': "0x12 0+5x48"},
    ),
    ("Stalled", STOPPED | {LAG: "0+100"}),
    ("HistoryFailing", STOPPED | {'history_failures_total{work="write"}': "0+12", LAG: "0+100", "refresh_failing": 1}),
    ("StoreUnreadable", {"snapshot_load_failures_total": "0+12", "refresh_failing": 1}),
    ("ColumnFault", {FAULT: 0.3, MEASURED: 0.2, REVIEW: "0+400", DRIFT: 1}),
    ("ErrorAboveTarget", {"error_target_broken": 1, MEASURED: 0.2, "certified": 0}),
    ("LabelStudioFailing", {"label_studio_up": 0, TOO_FEW: 1, OLDEST_AUDIT: -4 * DAY}),
]
QUIET = {
    "healthy": {},
    "some cases fall back": {BY_MODEL: "0+900", ANSWERED: "0+80", FELL_BACK: "0+20"},
    "three cases fell back in a quiet night": NO_TRAFFIC | {BY_MODEL: 9000, ANSWERED: 50, FELL_BACK: "0x35 3x25"},
    "zero traffic": NO_TRAFFIC,
    "zero traffic since the start": {ACCEPT: 0, REVIEW: 0, BATCHES: 0, LAG: 0, AUDITS: 0, OLDEST_AUDIT: None},
    "zero traffic after drift": NO_TRAFFIC | {DRIFT: 1},
    "three rejections among three records": NO_TRAFFIC | {REVIEW: "0x35 3x25", DRIFT: 1},
    "three dead letters among three records": NO_TRAFFIC | {INVALID: "0x35 3x25", "dead_letters_total": "0x35 3x25"},
    "a trickle of dead letters": {INVALID: "0+2", "dead_letters_total": "0+2"},
    "a restart": {"up": "1x56 0 0 1x5", WORKER: BACK, CURATOR: BACK, "snapshot_info": BACK, ACCEPT: "0+900x56 0+900x5"},
    "a role that failed once": {ROLE_UP: "1x30 0 0 1x28", ROLE_FAILURES: "0x30 2x30"},
    "another pod that is down": dict.fromkeys(HEALTHY) | {"up": 0, "job": "kubernetes-pods"},
    "a canary that is too early to judge": {WORSE: 0, CANARY: "0+50"},
    "a worse canary that was rolled back": {WORSE: 1, CANARY: 900},
    "a short outage": {"broker_up": "1x57 0x2", "snapshot_load_failures_total": "0x55 9x5"},
    "a backlog that shrinks": {LAG: "90000-1000x60"},
    "records skipped long ago": {SKIPPED: 7},
    "one failed refresh": {"refresh_failing": "0x50 1x10", "database_write_failures_total": "0x55 1x5"},
    "a daily refresh": {REFRESHED: -DAY / 2, "refresh_interval_seconds": DAY},
    "no reference file": {REFRESHED: None, "refresh_interval_seconds": None},
    "a candidate held for an hour": {"refresh_held": 1},
    "no error target": {"certificate_wanted": 0, "certified": 0},
    "reviews somewhat over plan": {REVIEW: "0+170"},
    "no labels and no traffic": NO_TRAFFIC | {TOO_FEW: 1},
    "unlabeled audits give way": {AUDITS_LOST: "0+50"},
    "drift that does no harm": {DRIFT: 1, DOUBTS: "0+400", UNREVIEWED: "0+300"},
    "a change that does no harm": {'column_change_ratio{feature="age",kind="zero"}': 0.3},
    "an error somewhat over the reference": {MEASURED: 0.06},
    "a budget under the plan": {REVIEW: "0+20", UNREVIEWED: "0+80"},
    "a column broken for a minute": {FAULT: "_x30 0.3 stale"},
    "outcomes within the target": {REALISED: 0.04, "error_target_ratio": 0.05},
    "a history that was away for two minutes": {'history_failures_total{work="write"}': "0x30 12 24x28"},
    "Label Studio restarts": {"label_studio_up": "1x57 0x2"},
    "a few old audits": {AUDITS: 3, OLDEST_AUDIT: -4 * DAY},
}


def series(monitor, state, minutes):
    job = state.pop("job", "hardness-monitor")
    for selector, values in state.items():
        name, _, labels = selector.removesuffix("}").partition("{")
        own = name not in ("up", "process_start_time_seconds")
        labels = [labels, f'job="{job}"', f'instance="{monitor}:9464"', f'monitor="{monitor}"' * own]
        if values is not None:
            yield {
                "series": f"{'hardness_' * own}{name}{{{','.join(filter(None, labels))}}}",
                "values": str(values).strip() if re.search("[ x]", str(values)) else f"{values}x{minutes}",
            }


def check(folder, monitors, minutes, query, expected):
    inputs = [one for name, changes in monitors.items() for one in series(name, HEALTHY | changes, minutes)]
    samples = [{"labels": labels, "value": 1} for labels in expected]
    test = {
        "interval": "1m",
        "input_series": inputs,
        "promql_expr_test": [{"expr": query, "eval_time": f"{minutes}m", "exp_samples": samples}],
    }
    run_promtool(folder, test)


@pytest.mark.parametrize("minutes", [60, 370])
@pytest.mark.slow
def test_each_fault_fires_its_alert_for_its_monitor_and_nothing_else(tmp_path, minutes):
    cases = {f"m{at}": case for at, case in enumerate(FIRING) if (case[0] == "CandidateHeld") == (minutes > 60)}
    expected = [f'{{alertname="Hardness{alert}", monitor="{name}"}}' for name, (alert, _) in cases.items()]
    monitors = {name: changes for name, (_, changes) in cases.items()} | {"healthy": {}}
    check(tmp_path, monitors, minutes, 'count by (alertname, monitor) (ALERTS{alertstate="firing"})', expected)


def test_no_alert_fires_at_any_time_in_the_quiet_cases(tmp_path):
    check(tmp_path, QUIET, 60, 'last_over_time(ALERTS{alertstate="firing"}[1h])', [])


def test_a_pod_that_was_scraped_once_while_starting_and_then_deleted_raises_nothing(tmp_path):
    starting = {WORKER: 1, 'role_up{role="worker"}': 0, "broker_up": 0, "events_waiting": 0}
    gone = series("m", {name: f"_x10 {value} stale" for name, value in starting.items()}, 60)
    inputs = [
        *series("m", dict(HEALTHY), 60),
        *(one | {"series": one["series"].replace("m:", "gone:")} for one in gone),
    ]
    alerts = [("pending", [{"labels": "{}", "value": 1}]), ("firing", [])]
    checks = [
        {"expr": f'group(last_over_time(ALERTS{{alertstate="{state}"}}[1h]))', "eval_time": "1h", "exp_samples": found}
        for state, found in alerts
    ]
    run_promtool(tmp_path, {"interval": "1m", "input_series": inputs, "promql_expr_test": checks})


def test_the_argo_gate_outlasts_a_failing_prometheus_and_guesses_no_address_for_it():
    template = yaml.safe_load((ROOT / "deploy/argo/canary-analysis.yaml").read_text())["spec"]
    assert {"name": "prometheus"} in template["args"]
    assert 3 * DAY / 10 < template["metrics"][0]["consecutiveErrorLimit"] < 2**31  # Argo tries every ten seconds


def test_quiet_nights_are_normal_and_a_quiet_day_is_not(tmp_path):
    days = [120 * (8 <= at % 24 < 20 and not 56 <= at < 62) for at in range(72)]
    counts = [str(sum(days[: at // 60]) + days[at // 60] * (at % 60) // 60) for at in range(0, 72 * 60, 4)]
    test = {
        "interval": "4m",
        "input_series": [{"series": f'hardness_{ACCEPT[:-1]},monitor="m"}}', "values": " ".join(counts)}],
    }
    test["promql_expr_test"] = [
        {
            "expr": f"group(last_over_time({NO_TRAFFIC_ALERT}[{hours}h]))",
            "eval_time": f"{end}h",
            "exp_samples": [{"labels": "{}", "value": 1}] * fires,
        }
        for hours, end, fires in ((22, 56, False), (3, 60, True), (8, 71, False))
    ]
    run_promtool(tmp_path, test, evaluation_interval="4m")


def test_each_alert_has_a_firing_case_a_severity_and_a_runbook_entry():
    assert set(re.findall(r"^### (Hardness\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)) == set(ALERTS)
    assert {f"Hardness{alert}" for alert, _ in FIRING} == set(ALERTS)
    for name, rule in ALERTS.items():
        assert rule["labels"]["severity"] in ("critical", "warning")
        assert rule["annotations"]["runbook_url"] == "{{ $externalURL }}/user/runbook.md#" + name.lower()
