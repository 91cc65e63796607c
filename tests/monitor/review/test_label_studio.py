"""The bridge, against Label Studio itself."""

import json
import os
import socket
import subprocess
import time
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from harness.monitors import InMemory, sql
from harness.polling import until
from harness.programs import unavailable
from harness.reviews import enqueue, review
from monitor.snapshots.follower import InUse
from monitor.web import site
from monitor.web.cards import CardBuilder
from monitor.web.classes import Classes
from monitor.web.label_studio.bridge import Bridge, retire
from monitor.web.label_studio.client import LabelStudio, StudioError

pytestmark = pytest.mark.slow
USER, PASSWORD, TOKEN = "reviewer-1@example.com", "password-1", "sesame-sesame"
OFFLINE = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false", "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not (program := os.environ.get("HARDNESS_TEST_LABEL_STUDIO")):
        unavailable("set HARDNESS_TEST_LABEL_STUDIO to label-studio, from tests/label-studio-requirements.txt")
    folder = tmp_path_factory.mktemp("label-studio")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", str(port)]
    command += ["--username", USER, "--password", PASSWORD, "--user-token", TOKEN, "--enable-legacy-api-token"]
    environment = OFFLINE | {"HOME": str(folder), "PATH": os.defpath, "PYTHONUNBUFFERED": "1"}
    with (log := folder / "log").open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, env=environment, cwd=folder)

    def is_up():
        time.sleep(0.2)
        assert process.poll() is None, log.read_text()
        return "Quit the server" in log.read_text()

    try:
        until(is_up, 300)
        headers = {"authorization": f"Token {TOKEN}"}
        with httpx.Client(base_url=f"http://127.0.0.1:{port}/api/", headers=headers, timeout=60) as client:
            yield client
    finally:
        process.kill()
        process.wait()


class Project:
    """An empty project, and what an annotator does in it."""

    def __init__(self, client):
        self.client, self.id = client, client.post("projects/", json={"title": "loans"}).json()["id"]
        self.url = str(client.base_url).removesuffix("/api/")

    def settings(self, **more):
        return {"second_opinion_rate": 0, "label_studio": {"url": self.url, "project": self.id, "token": TOKEN} | more}

    def tasks(self):
        return self.client.get("tasks/", params={"project": self.id, "page_size": 200}).json()["tasks"]

    def records(self):
        return sorted(task["data"]["record_id"] for task in self.tasks())

    def number(self, record):
        return next(task["id"] for task in self.tasks() if task["data"]["record_id"] == record)

    def annotate(self, record, choice=None, control="label", **fields):
        body = {"result": result(choice, control) if choice else []} | fields
        return self.client.post(f"tasks/{self.number(record)}/annotations/", json=body).raise_for_status().json()["id"]


def result(choice, control="label"):
    return [{"from_name": control, "to_name": "record", "type": "choices", "value": {"choices": [choice]}}]


@pytest.fixture
def project(server):
    return Project(server)


@pytest.fixture
def bridged(room_with, project, loans_snapshot):
    def opened(policy=(), **studio):
        room = room_with(review=project.settings(**studio), policy=dict(policy))
        follower = SimpleNamespace(in_use=InUse.of(loans_snapshot), for_version=lambda _: loans_snapshot)

        def rounds(count=2, **faults):
            """Of a new bridge, as after a restart. `faults` replace methods of its client."""
            room.now = time.time()
            room.restart()
            with closing(LabelStudio(room.settings.review.label_studio)) as client:
                vars(client).update({name: partial(fault, client) for name, fault in faults.items()})
                parts = (
                    CardBuilder(room.database, follower, room.settings),
                    Classes(room.settings, room.database, follower),
                )
                bridge = Bridge(room.settings, client, room.desk, *parts, room.metrics)
                for _ in range(count):
                    bridge.step()
            return bridge.problem

        room.rounds, room.now = rounds, time.time()
        return room

    return opened


def test_tasks_go_out_once_and_labels_come_back_once_whatever_is_lost_on_the_way(bridged, project):
    def unsent(client, tasks):
        raise StudioError("the request was lost")

    def unanswered(client, tasks):
        LabelStudio.add(client, tasks)
        raise StudioError("the reply was lost")

    room = bridged(open_tasks=3)
    room.arrive(*(review(name, risk) for name, risk in zip("abcde", (0.9, 0.8, 0.7, 0.6, 0.5), strict=True)))
    assert "request was lost" in room.rounds(1, add=unsent)
    assert (project.records(), room.metric("label_studio_up")) == ([], 0)
    assert "reply was lost" in room.rounds(1, add=unanswered)
    assert (room.rounds(), project.records(), room.metric("label_studio_up")) == (None, ["a", "b", "c"], 1)
    assert room.take("on the page") == "d"
    project.annotate("a", "no", lead_time=4.5)
    room.rounds()
    room.rounds()
    assert project.records() == ["a", "b", "c", "e"]
    assert [(one["id"], one["label"], one["reviewer"]) for one in room.sent()] == [("a", "no", USER)]

    retire(room.database)  # switched off, and on again
    assert room.take("other") == "b"
    room.rounds()
    assert (project.records(), len(room.sent())) == (["a", "b", "c", "e"], 1)


def test_edits_deletions_skips_and_erasures_are_followed_on_both_sides(bridged, project):
    room, names = bridged(), ["edited", "retracted", "unsure", "skipped", "deleted", "erased", "elsewhere"]
    room.arrive(*(review(name, audit=name in ("unsure", "skipped")) for name in names))
    room.rounds()
    edited, retracted, _ = (project.annotate(name, "yes") for name in ("edited", "retracted", "erased"))
    project.annotate("unsure", "Cannot tell", "cannot_tell")
    project.annotate("skipped", was_cancelled=True)
    room.rounds()
    assert room.labels() == {"edited": "yes", "retracted": "yes", "erased": "yes"}
    project.client.patch(f"annotations/{edited}/", json={"result": result("no")}).raise_for_status()
    project.client.delete(f"annotations/{retracted}/").raise_for_status()
    project.client.delete(f"tasks/{project.number('deleted')}/").raise_for_status()
    room.label_elsewhere(id="erased", erase=True)
    room.label_elsewhere(id="elsewhere", label="no")
    room.rounds()
    assert room.labels() == {"edited": "no", "retracted": None, "elsewhere": "no"}
    assert (room.rounds(), project.records()) == (None, ["edited", "retracted", "skipped", "unsure"])
    assert sql(room.database, "SELECT id FROM records WHERE asked ORDER BY id") == [("skipped",), ("unsure",)]
    assert sorted(room.work_through("on the page")) == ["deleted", "retracted", "skipped"]


def test_the_bridge_and_the_page_share_the_days_capacity(bridged, project):
    room = bridged({"reviews_per_day": 4}, open_tasks=2)
    room.arrive(*(review(f"r{at}", 1 - at / 10) for at in range(9)))
    room.rounds()
    room.say("on the page", room.take("on the page"))
    for name in ("r0", "r1"):
        project.annotate(name, "no")
    room.rounds()
    assert (project.records(), room.take("on the page")) == (["r0", "r1", "r3"], None)


def test_an_audits_task_is_like_any_other_and_more_than_a_page_of_tasks_is_followed(bridged, project):
    room = bridged(open_tasks=110)
    room.arrive(*(review(f"r{at:03}", audit=at % 2 == 0, prediction="its guess") for at in range(110)))
    room.rounds()
    alike = {json.dumps(task["data"]).replace(task["data"]["record_id"], "") for task in project.tasks()}
    assert (len(alike), "its guess" in alike.pop(), len(project.tasks())) == (1, False, 110)
    assert sql(room.database, "SELECT count(task) FROM tasks WHERE open") == [(110,)]


@pytest.mark.parametrize(
    ("wrong", "problem"),
    [({"token": "wrong"}, "check review.label_studio.token"), ({"project": 999}, "url and project"), ({}, "<Choices")],
)
def test_a_wrong_setting_is_named_and_a_layout_of_ones_own_is_left_alone(bridged, project, wrong, problem):
    own = '<View><Text name="t" value="$record_id"/><TextArea name="words" toName="t"/></View>'
    project.client.patch(f"projects/{project.id}/", json={"label_config": own}).raise_for_status()
    room = bridged(**wrong)
    room.arrive(review("a"))
    assert problem in room.rounds(1)
    assert (project.client.get(f"projects/{project.id}/").json()["label_config"], room.take("first")) == (own, "a")


@pytest.mark.parametrize("screen", ["laptop"], indirect=True)
def test_an_annotator_labels_in_label_studios_own_page(screen, project, tmp_path, loans_snapshot, monkeypatch):
    monkeypatch.setattr(site, "ROUND_SECONDS", 0.5)
    project.client.post("jwt/settings", json={"api_tokens_enabled": True, "legacy_api_tokens_enabled": True})
    personal = project.client.post("token/").raise_for_status().json()["token"]
    markup = "<img src=x onerror=alert(1)>"
    with (
        InMemory(tmp_path, loans_snapshot, review=project.settings(token=personal)).running("curator") as run,
        screen.page.context.new_page() as page,  # its errors are not ours
    ):
        enqueue(run, [review("a", context={"remark": markup})])
        run.wait(project.tasks)
        page.route(lambda url: not url.startswith((project.url, "blob:")), lambda route: route.abort())
        page.goto(f"{project.url}/user/login/?next=/projects/{project.id}/data?task={project.number('a')}")
        page.locator("#email").fill(USER)
        page.locator("#password").fill(PASSWORD)
        page.keyboard.press("Enter")
        expect(page.locator(".lsf-richtext").first).to_contain_text(markup)
        page.get_by_role("checkbox", name="yes").check()
        page.get_by_placeholder("Note").fill("Plain enough.")
        page.get_by_role("button", name="Submit").click()
        (label,) = run.wait(lambda: page.wait_for_timeout(50) or run.read(run.topics.labels))
    assert (label["id"], label["label"], label["reviewer"], label["note"]) == ("a", "yes", USER, "Plain enough.")
