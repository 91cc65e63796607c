"""Several monitors in one process, a sidecar that stays up, and who owns what."""

from contextlib import nullcontext
from pathlib import Path

import httpx
import pytest

from harness.histories import Remembering, command
from harness.monitors import InMemory, tables, total
from harness.polling import until
from harness.traffic import traffic, write_reference
from monitor.labels.database import Database
from monitor.service.service import Service
from monitor.service.together import load_together, shared_listeners
from monitor.settings import Settings, load_settings
from monitor.snapshots.owner import claim_places
from monitor.transport.base import TransportError
from monitor.transport.memory import MemoryTransport
from reference import InputError

BEHIND_A_PROXY = {"tokens": {"proxy": "p"}, "groups": {"lead": ["leads"]}, "reviewer_header": "X-User"}

HTTP = httpx.Client(trust_env=False)


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("monitor.service.runner.FIRST_PAUSE_SECONDS", 0.1)
    monkeypatch.setattr("monitor.service.runner.LONGEST_PAUSE_SECONDS", 0.2)


def metric(service, name, **labels):
    return total(HTTP.get(f"http://{service.metrics_address}/metrics").text, name, **labels)


def probe(service, path):
    reply = HTTP.get(f"http://{service.metrics_address}/{path}")
    return reply.status_code, reply.text


def score(service, prefix=""):
    return HTTP.post(f"http://{service.api_address}{prefix}/v1/score", json=traffic(1, seed=1)[0][0])


def config(name, *lines):
    Path(f"{name}.toml").write_text("\n".join([*lines, 'kafka.bootstrap_servers = "a:1"', f'topics.input = "{name}"']))
    return Path(f"{name}.toml")


@pytest.mark.slow
def test_one_with_a_broken_reference_leaves_the_others_scoring_and_comes_back_when_it_is_mended(
    tmp_path, loans_snapshot
):
    transport, path = MemoryTransport(), tmp_path / "later.csv"
    loans, cards = (InMemory(tmp_path / name, loans_snapshot, transport, topic=name) for name in ("loans", "cards"))
    broken = InMemory(tmp_path / "fraud", None, transport, topic="fraud", reference={"path": path})
    with Service([one.settings for one in (loans, cards, broken)], loans.connect) as service:
        loans.send(traffic(30, seed=1)[0])
        cards.send(traffic(20, seed=2)[0])
        until(
            lambda: metric(service, "records_total") == 50 and metric(service, "role_failures_total", monitor="fraud")
        )
        assert [metric(service, "records_total", monitor=name) for name in ("loans", "cards", "fraud")] == [30, 20, 0]
        page = HTTP.get(f"http://{service.metrics_address}/metrics").text
        assert page.count("# TYPE hardness_records_total") == page.count("\nprocess_open_fds") == 1
        assert probe(service, "readyz") == (200, "fraud: no snapshot is loaded\n")
        assert [probe(service, f"readyz/{name}")[0] for name in ("loans", "fraud", "other")] == [200, 503, 404]
        assert [score(service, prefix).status_code for prefix in ("/loans", "/cards", "/fraud", "")] == [
            200,
            200,
            503,
            404,
        ]
        until(lambda: "later.csv cannot be read" in HTTP.get(f"http://{service.api_address}/fraud/").text)
        write_reference(path, rows=200)
        until(lambda: score(service, "/fraud").status_code == 200, 120)
        assert metric(service, "role_up") == 6


def test_a_sidecar_stays_up_and_ready_through_any_fault_says_so_and_loses_nothing(
    tmp_path, loans_snapshot, monkeypatch
):
    run, away = InMemory(tmp_path, loans_snapshot), [True]

    def connect(_):
        if away:
            raise TransportError("No broker answers.")
        return nullcontext(run.transport)

    with Service([run.settings.model_copy(update={"sidecar": True})], connect, "worker") as service:
        until(lambda: metric(service, "role_failures_total") > 1)
        assert (probe(service, "readyz")[0], probe(service, "healthz")[0], metric(service, "role_up")) == (200, 200, 0)
        assert "the worker is down" in probe(service, "readyz")[1]
        assert (score(service).status_code, "No broker answers" in score(service).text) == (503, True)
        with monkeypatch.context() as patch:
            patch.setattr("monitor.worker.judge.Judge.decide_all", lambda *_: 1 / 0)
            run.send(traffic(20, seed=1)[0])
            away.clear()
            until(lambda: "ZeroDivisionError" in (service.monitors[0].runners[0].problem or ""))
        until(lambda: metric(service, "records_total") == 20)
        assert (metric(service, "role_up"), probe(service, "readyz")) == (1, (200, "ok\n"))


@pytest.mark.parametrize(
    ("role", "shared", "setting"),
    [
        (None, "state", "state.path"),
        ("worker", "state", "state.path"),
        ("worker", "snapshots", "snapshots.url"),
        (None, "history", "history.url"),
    ],
)
def test_what_is_another_monitors_is_refused_with_the_remedy(tmp_path, loans_snapshot, role, shared, setting):
    first = Remembering(tmp_path, loans_snapshot)
    claim_places(first.settings, writes_store=True)
    place = {"path": str(tmp_path / "state")} if shared == "state" else {"url": str(tmp_path / "state" / shared)}
    (tmp_path / "second").mkdir()
    second = Remembering(tmp_path / "second", topic="cards", **{shared: place})
    said = f'belongs to the monitor "loans", and this one is "cards". Give this one its own {setting}'
    with pytest.raises(InputError, match=said), second.running(role):
        pass
    with pytest.raises(InputError, match=said):
        command(second.config, "snapshots", "list")
    assert not (tmp_path / "second" / "state" / "monitor.json").exists()


def test_monitors_that_name_no_state_path_get_one_each_which_their_commands_find_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [config("loans"), config("cards"), config("fraud")]
    Database(Path(".hardness-monitor")).close()
    with pytest.raises(InputError, match="does not say whose"):
        load_together(paths)
    claim_places(load_settings(paths[0]), writes_store=True)
    together = load_together(paths)
    assert [one.state.path.name for one in together] == [".hardness-monitor", "cards", "fraud"]
    assert [load_settings(path).snapshots.url for path in paths] == [one.snapshots.url for one in together]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"topics": {"input": "loans"}}, 'Two monitors are called "loans"'),
        ({"topics": {"input": "static"}}, "a page of the site itself"),
        ({"topics": {"review": "loans.review"}}, "the same topics.review"),
        ({"state": {"path": "a/state"}}, "the same state.path"),
        ({"api": {"token": "other"}}, "the same api.token"),
        ({"api": BEHIND_A_PROXY | {"token": "one"}}, "each of them api.reviewer_header"),
    ],
)
def test_monitors_that_would_get_in_each_others_way_are_refused(changes, said):
    first = Settings(**tables(Path("a"), api={"token": "one"}))
    with pytest.raises(InputError, match=said):
        shared_listeners([first, Settings(**tables(Path("b"), topic="cards", **changes))])


def test_a_token_of_any_monitor_guards_them_all():
    guarded = Settings(**tables(Path("b"), topic="cards", api={"token": "sesame"}))
    assert shared_listeners([Settings(**tables(Path("a"))), guarded])[1].token.get_secret_value() == "sesame"


def test_the_tokens_of_a_later_monitor_count_for_all(tmp_path):
    first = Settings(**tables(tmp_path / "a"))
    second = Settings(**tables(tmp_path / "b", topic="cards", api={"token": "one", "events_token": "logger"}))
    assert shared_listeners([first, second])[1].events_token == second.api.events_token
    service = Service([first, second], connect=None)
    assert service.pipeline._settings.api.token == second.api.token
