"""A real Prometheus, with the shipped configuration, scrapes the running demo."""

import json
import math
import re
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import yaml

from harness.polling import until
from harness.programs import program, running_demo, running_prometheus
from harness.reviews import Seat
from monitor.service.demo.scenario import Scenario
from reference.measures.evidence import MEASURES
from tests.deploy.dashboard import DASHBOARD, queries

ROOT = Path(__file__).parents[2]
BEARER = {"authorization": "Bearer sesame"}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    with (
        running_demo(folder, "sesame") as (api, metrics),
        running_prometheus(folder, metrics) as ask,
        httpx.Client(trust_env=False, timeout=30) as client,
    ):
        yield SimpleNamespace(api=api, client=client, page=client.get(f"http://{metrics}/metrics").text, ask=ask)


def has_data(stack, query):
    return any(math.isfinite(float(found["value"][1])) for found in stack.ask("query", query=query)["result"])


@pytest.mark.slow
def test_promtool_finds_nothing_wrong_with_the_metrics(stack):
    result = subprocess.run([program("promtool"), "check", "metrics"], input=stack.page, capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


@pytest.mark.slow
def test_rules_and_panels_name_only_metrics_that_exist(stack):
    text = "".join(path.read_text() for path in [DASHBOARD, *(ROOT / "deploy/prometheus").iterdir()])
    used = set(re.findall(r"(?<![:\w])(hardness_\w+?)(?:_bucket|_count)?\b", text))
    assert len(used) > 30
    assert used <= set(re.findall(r"# TYPE (\w+)", stack.page))


@pytest.mark.slow
def test_the_demo_has_a_live_queue_behind_its_token(stack):
    def waiting():
        return stack.client.get(f"http://{stack.api}/review/queue", headers=BEARER).json()["waiting"]

    assert Seat(stack.api).post("next").status_code == 401
    before = until(waiting)
    until(lambda: time.sleep(0.2) or waiting() > before)
    record = Seat(stack.api, **BEARER).record()
    assert (record["context"], record["media"][0]["own"]["kind"]) == ([], "picture")  # and no hint
    for page in ("", "status", "report"):  # the links that it prints
        stack.client.get(f"http://{stack.api}/{page}", headers=BEARER).raise_for_status()


@pytest.mark.slow
def test_every_rule_evaluates_and_records_something(stack):
    for rule in yaml.safe_load((ROOT / "deploy/prometheus/recording.yml").read_text())["groups"][0]["rules"]:
        until(lambda: time.sleep(0.1) or has_data(stack, rule["record"]))  # noqa: B023
    assert {rule["health"] for group in stack.ask("rules")["groups"] for rule in group["rules"]} == {"ok"}


@pytest.mark.slow
def test_every_dashboard_query_returns_data(stack):
    dashboard = json.loads(DASHBOARD.read_text())
    _, *variables = dashboard["templating"]["list"]
    for variable, expected in zip(variables, [["demo"], sorted(MEASURES)], strict=True):
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        match = {"match[]": selector.replace("$monitor", "demo")}
        assert until(lambda: time.sleep(0.1) or stack.ask(f"label/{label}/values", **match)) == expected  # noqa: B023
    empty = {
        query.replace("$monitor", "demo").replace("$measure", measure).replace("$__rate_interval", "1m")
        for query in queries()
        for measure in MEASURES
    }
    assert len(empty) > 40
    # The demo has no costs. tests/monitor/test_costs_and_training.py asks those queries.
    # Nor has it outcomes or segments, whose queries tests/history/test_on_kafka.py asks.
    # Nor a second version, whose queries tests/monitor/versions/test_comparison.py asks.
    # Nor cases or a firing alert, whose queries test_dashboard.py asks.
    elsewhere = "_cost_|_realised_error|_segment_|_canary_|_version_|_cases|_decisions_|^[^(]*.ALERTS"
    empty = {query for query in empty if not re.search(elsewhere, query)}
    # The headline needs labels. Then the features that moved, and the unverified estimate, need drift.
    seat = Seat(stack.api, **BEARER)
    digits = [record | {"id": None, "context": label} for record, label in Scenario.train().traffic]
    for _ in range(4):
        stack.client.post(f"http://{stack.api}/v1/score", json=digits[:1000], headers=BEARER).raise_for_status()
    until(lambda: time.sleep(0.2) or has_data(stack, 'hardness_review_queue_records{kind="audit"} > 100'))
    for _ in range(400):
        if record := seat.record():
            given = [one["text"] for one in record["context"]] or [record["neighbours"][0]["label"]]
            seat.post("label", id=record["id"], label=given[0])
    until(lambda: time.sleep(0.2) or has_data(stack, "hardness_corrected_error_ratio"))
    empty = {query for query in empty if not has_data(stack, query)}
    # The panels of incidents need a fault that harms the model, as the demo's own does.
    broken = [record | {"id": None} for record, _ in Scenario.train().broken()[:1000]]
    shifted = [record | {"id": None} for record, _ in Scenario.train().traffic[:200]]
    for record in shifted:
        record["features"]["ink_row3_col2"] += 200
    for records in [broken] * 8 + [shifted] * 30:
        stack.client.post(f"http://{stack.api}/v1/score", json=records, headers=BEARER).raise_for_status()
        time.sleep(1)
        if not (empty := {query for query in empty if not has_data(stack, query)}):
            break
    assert empty == set()
