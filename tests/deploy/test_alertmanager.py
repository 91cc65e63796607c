"""From a monitor through a real Prometheus and a real Alertmanager, with the shipped files, to a chat's webhook."""

import contextlib
import json
import re
import time
from types import SimpleNamespace

import httpx
import pytest
import yaml

from harness.monitors import InMemory
from harness.polling import until
from harness.programs import ROOT, running_alertmanager, running_prometheus
from harness.stand_ins import stand_in
from tests.deploy.test_alerts import ALERTS


@pytest.fixture
def pager(tmp_path):
    messages = []

    def take(request, body):
        messages.append(SimpleNamespace(to=request.path, **json.loads(body)["attachments"][0]))
        return 200, b"ok"

    with (
        stand_in(take) as chat,
        running_alertmanager(tmp_path, chat) as address,
        httpx.Client(base_url=f"http://{address}/api/v2", trust_env=False, timeout=30, follow_redirects=True) as client,
    ):
        yield SimpleNamespace(address=address, client=client, messages=messages)


def alert(name, monitor, summary=""):
    labels = {"alertname": f"Hardness{name}", "monitor": monitor} | ALERTS[f"Hardness{name}"]["labels"]
    return {"labels": labels, "annotations": {"summary": summary}}


def named(message):
    return re.findall(r"\*Hardness(\w+)\*", message.text)


@pytest.mark.slow
def test_one_outage_gives_one_page_whose_links_open(pager, tmp_path, loans_snapshot):
    def edit(text):
        """A minute of waiting lasts half a second. The target has a label `role`, as a model's pod may."""
        text = re.sub(r"for: (\d+)m", lambda found: f"for: {int(found[1]) * 500}ms", text)
        text = text.replace('["monitor:9464"]', '["monitor:9464"]\n        labels: {role: model}')
        return text.replace("alertmanager:9093", pager.address)

    def states():
        time.sleep(0.2)
        return {one["labels"]["alertname"]: one["status"]["state"] for one in pager.client.get("alerts").json()}

    run = InMemory(tmp_path, loans_snapshot)
    with contextlib.ExitStack() as alive:
        alive.enter_context(run.running())
        with running_prometheus(tmp_path, str(run.service.metrics_address), edit) as ask:
            run.wait(lambda: ask("query", query='hardness_role_up{role="worker"} == 1')["result"])
            alive.close()
            until(lambda: states().get("HardnessNoCurator") == "suppressed" and pager.messages, 120)
            # Had the curator a message of its own, it would come with this one at the latest.
            pager.client.post("alerts", json=[alert("UnknownClass", "another")]).raise_for_status()
            until(lambda: len(pager.messages) > 1)
            page, other = pager.messages
            assert [(one.to, named(one)) for one in (page, other)] == [
                ("/critical", ["NoWorker"]),
                ("/warning", ["UnknownClass"]),
            ]
            assert (page.title, "No worker of loans is running" in page.text) == ("Critical: loans", True)
            links = {name: url for url, name in re.findall(r"<([^|]+)\|([^>]+)>", page.text)}
            assert "### HardnessNoWorker" in pager.client.get(links["What to do"]).text
            assert [pager.client.get(url).status_code for url in (links["Graph"], page.title_link)] == [200, 200]
            assert links["Dashboard"].endswith("?var-monitor=loans")
            assert links["Status"].endswith("/status")


@pytest.mark.slow
def test_a_broker_that_monitors_share_is_one_page_and_a_records_text_is_no_mention(pager):
    outage = [alert(name, monitor) for name in ("BrokerUnreachable", "NoCurator") for monitor in ("loans", "cards")]
    pager.client.post("alerts", json=[*outage, alert("ColumnFault", "loans", "<!channel> is 0")]).raise_for_status()
    until(lambda: len(pager.messages) > 1)
    page, warning = sorted(pager.messages, key=lambda message: message.to)
    assert (page.title, named(page)) == ("Critical: several monitors", ["BrokerUnreachable"] * 2)
    assert (named(warning), "&lt;!channel&gt; is 0" in warning.text) == (["ColumnFault"], True)


def test_inhibitions_name_alerts_that_exist_and_no_warning_silences_one():
    for rule in yaml.safe_load((ROOT / "deploy/alertmanager/alertmanager.yml").read_text())["inhibit_rules"]:
        sources, targets = (
            {f"Hardness{name}" for name in re.search(r"Hardness\(?([\w|]+)", rule[side][0])[1].split("|")}
            for side in ("source_matchers", "target_matchers")
        )
        assert targets <= ALERTS.keys() - sources
        assert {ALERTS[name]["labels"]["severity"] for name in sources} == {"critical"}
