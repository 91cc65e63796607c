"""The comparison of two versions, as `report` and the curator's metrics give it."""

import re

import pytest
import yaml

from harness.histories import Remembering
from harness.monitors import InMemory
from harness.programs import ROOT, running_prometheus
from harness.recordings import Recording
from harness.traffic import as_version, split_traffic, traffic, write_reference, write_two_versions
from tests.deploy import dashboard

pytestmark = pytest.mark.slow
CANARY = {"model_version": "v2", "baseline": "v1"}


def test_outcomes_call_a_shadow_worse_and_nothing_is_said_before_they_come(tmp_path, two_snapshots):
    records, labels = traffic(1500, seed=1)
    old, new = as_version(records, "v1"), as_version(records, "v2", worse=True)
    with Remembering(tmp_path, two_snapshots[0]).running() as run:
        run.remember([one for pair in zip(old, new, strict=True) for one in pair])
        assert run.text("report", "--by", "model_version").startswith('It is too early to say how "v2" compares')
        run.take(labels)
        run.wait(lambda: run.metric("canary_verdict", verdict="worse", **CANARY))
        (found,) = run.json("report", "--by", "model_version")["comparisons"]
        assert run.metric("canary_error_difference_ratio", bound="lower", **CANARY) == found["error"]["lower"]
    errors = [sum(one["prediction"] != labels[one["id"]] for one in sent) / 1500 for sent in (new, old)]
    assert (found["verdict"], found["paired"], found["matched"], found["cost"]) == ("worse", 1500, 0, None)
    assert [found["error"]["canary"], found["error"]["baseline"]] == pytest.approx(errors)
    run.text("report", "--by", "model_version", "--html", tmp_path / "page.html")
    assert "is worse than" in (tmp_path / "page.html").read_text()
    assert run.json("report")["comparisons"] is None


def test_labels_that_were_picked_for_their_risk_give_no_result(tmp_path, two_snapshots):
    records, labels = split_traffic(3000, seed=1, share=0.5)
    with Remembering(tmp_path, two_snapshots[0], policy={"audit_rate": 0.5}).running("worker") as run:
        run.remember(records)
    run.take({one["id"]: labels[one["id"]] for one in run.read(run.topics.verdicts) if one["risk"] > 0.2})
    found = run.json("report", "--by", "model_version")
    assert (found["comparisons"][0]["verdict"], found["comparisons"][0]["matched"]) == ("too early", 0)
    assert "riskier than the others" in found["warnings"][-1]


@pytest.mark.parametrize("kind", [InMemory, Remembering])
def test_audits_give_the_result_and_the_cost_with_or_without_a_history(tmp_path, kind):
    records, labels = traffic(1200, seed=1)
    old, new = as_version(records, "v1"), as_version(records, "v2", worse=True)
    # Where both agree, the world has changed since the reference, so that accepted records break the target too.
    agreed = [one["id"] for one, other in zip(old, new, strict=True) if one["prediction"] == other["prediction"]]
    labels |= {name: {"yes": "no", "no": "yes"}[labels[name]] for name in agreed[::4]}
    path = write_two_versions(tmp_path / "both.csv", 250)
    policy = {"audit_rate": 1, "costs": {"yes": 3}, "max_error": 0.03, "audits_per_false_alarm": 1000}
    with kind(tmp_path, reference={"path": path}, policy=policy).running() as run:
        run.process(old + new)
        run.wait(lambda: run.metric("canary_verdict", verdict="too_early", **CANARY))
        run.label(labels)
        run.wait(lambda: run.metric("canary_pairs", **CANARY) == 1200 and run.metric("version_audited_error_ratio"))
        assert run.metric("canary_verdict", verdict="worse", **CANARY) == 1
        errors = [[labels[one["id"]] for one in sent if one["prediction"] != labels[one["id"]]] for sent in (new, old)]
        costs = [sum(3 if label == "yes" else 1 for label in own) / 1200 for own in errors]
        assert run.metric("canary_cost_difference", bound="observed", **CANARY) == pytest.approx(costs[0] - costs[1])
        own = {"model_version": "v2", "records": "all", "bound": "observed"}
        run.wait(lambda: run.metric("version_audited_error_ratio", **own) == len(errors[0]) / 1200)
        assert run.metric("version_error_target_broken", model_version="v2") == 1


def test_prometheus_fires_the_alert_fills_the_dashboards_row_and_answers_the_argo_gate(tmp_path):
    template = yaml.safe_load((ROOT / "deploy/argo/canary-analysis.yaml").read_text())["spec"]["metrics"][0]

    def gate(margin=0.02):
        query = template["provider"]["prometheus"]["query"]
        for name, value in {"monitor": "loans", "model-version": "v2", "margin": margin}.items():
            query = query.replace(f"{{{{args.{name}}}}}", str(value))
        return float(ask("query", query=query)["result"][0]["value"][1])

    queries = [
        one.replace("$monitor", "loans").replace("$__rate_interval", "1m")
        for one in dashboard.queries()
        if re.search("_canary_|_version_", one)
    ]
    records, labels = traffic(600, seed=1)
    old, new = as_version(records, "v1"), as_version(records, "v2", worse=True)
    reference = {"path": write_reference(tmp_path / "v1.csv", rows=300, version="v1")}
    run, recording = InMemory(tmp_path, reference=reference, policy={"audit_rate": 1}), Recording(tmp_path)
    with run.running(), running_prometheus(tmp_path, str(run.service.metrics_address)) as ask:
        assert gate() == 0
        run.process(old + new)
        run.label(dict(list(labels.items())[:60]))
        run.wait(lambda: gate(margin=0.9) == 1)
        assert gate() == 0
        run.service.pipeline.curator.refresher.start()
        run.label(dict(list(labels.items())[60:120]))
        run.wait(lambda: run.metric("version_labels_needed", model_version="v2"))
        run.label(dict(list(labels.items())[120:]))
        run.wait(lambda: gate(margin=0.9) == -1)
        for minute in range(10):
            run.process(split_traffic(20, seed=2, share=0.5, prefix=f"m{minute}-")[0])
            recording.add(run.page())
        assert len(queries) >= 8
        run.wait(lambda: all(ask("query", query=one)["result"] for one in queries))
    recording.expect_alert("CanaryWorse")
    recording.verify()
