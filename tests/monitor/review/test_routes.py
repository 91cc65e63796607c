import csv
import json
import re
import sqlite3
from datetime import date, timedelta
from itertools import product

import httpx
import numpy as np
import pytest

import reference
from harness.monitors import InMemory
from harness.reviews import Seat, enqueue, review
from harness.traffic import traffic
from monitor.labels import log
from monitor.messages.review import Review
from monitor.settings import PrivacySettings
from monitor.web.cards import card, layout_of, neighbours_of
from monitor.web.classes import with_keys


def test_an_audit_looks_like_any_other_record_and_the_models_view_does_not_name_it(run):
    enqueue(run, [review("audited", 0.01, audit=True, age=9999, prediction="no"), review("doubted", 0.9)])
    first = run.seat.record()
    second = run.seat.record("skip", id=first["id"])
    assert {first["id"], second["id"]} == {"audited", "doubted"}
    assert first | {"id": ""} == second | {"id": ""}
    view = run.seat.post("model", id="audited").json()
    assert (view["prediction"], set(view)) == ("no", {"prediction", "probabilities", "risk", "reasons", "signals"})


def test_neighbours_come_with_the_values_of_the_reference_file_and_an_erased_one_is_left_out(run):
    rows = {record["id"]: record["features"] for record in traffic(2000, 0, prefix="ref0-")[0]}
    enqueue(run, [review("a", features=traffic(1, seed=5)[0][0]["features"])])
    record = run.seat.record()
    assert (len(record["neighbours"]), len(record["features"])) == (5, 7)
    for feature in record["features"]:
        for neighbour, cell in zip(record["neighbours"], feature["neighbours"], strict=True):
            assert cell["text"] == str(rows[neighbour["id"]][feature["name"]]).removesuffix(".0")
    run.send([{"id": record["neighbours"][0]["id"], "erase": True}], run.topics.labels)
    run.wait(lambda: run.seat.record()["neighbours"] == record["neighbours"][1:])


@pytest.mark.parametrize("distance", ["euclidean", "gower", "cosine"])
def test_a_neighbours_value_is_right_or_is_not_given(distance):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 90_000, 200), rng.normal(size=200).round(3), rng.integers(0, 3, 200)])
    X[::3, 2] = np.nan
    snapshot = reference.fit(X, X[:, 1] > 0, distance=distance)
    fields = {"decision": "review", "reasons": [], "audit": False, "risk": 1, "snapshot": "", "measures": {}}
    found = neighbours_of(Review(id="a", features=X[0].tolist(), scored_at=None, **fields), snapshot)
    assert len(found) == 5
    for neighbour, values in found:
        row = [None if np.isnan(value) else value for value in X[int(neighbour.id.removeprefix("row:")) - 1]]
        assert [one.value for one in values.values()] == ([] if distance == "cosine" else row)


def test_the_card_of_a_flat_message_leaves_the_models_answer_out(tmp_path, loans_snapshot):
    (record,), _ = traffic(1, seed=1)
    with InMemory(tmp_path, loans_snapshot, input={"features": "."}, policy={"audit_rate": 1}).running() as run:
        run.process([record.pop("features") | record])
        shown = {one["name"] for one in run.wait(Seat(run.service.api_address).record)["features"]}
    assert shown & {"job", "prediction", "probabilities"} == {"job"}


def test_only_what_privacy_allows_is_shown_of_the_record_and_of_its_neighbours(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot, privacy={"features": ["x1"], "context": False}).running("curator") as run:
        enqueue(run, [review("sent before the rule", context="private")])
        record = Seat(run.service.api_address).record()
    assert [feature["name"] for feature in record["features"]] == ["x1"]
    assert (record["context"], record["withheld"]) == ([], ["features"])


@pytest.mark.parametrize(
    ("order", "status"),
    [
        ({"label": " "}, 422),
        ({"label": "x" * 257}, 422),
        ({"label": 1}, 422),
        ({"reviewer": ""}, 422),
        ({"id": "b"}, 409),
    ],
)
def test_a_bad_label_is_refused_and_not_sent(run, order, status):
    enqueue(run, [review("a")])
    assert run.seat.post("label", **{"id": "a", "label": "no"} | order).status_code == status
    assert run.read(run.topics.labels) == []


def test_the_proxys_header_names_the_reviewer_and_is_required(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot, api={"reviewer_header": "X-User"}).running("curator") as run:
        enqueue(run, [review("a")])
        address = run.service.api_address
        assert Seat(address).post("label", id="a", label="no").status_code == 403
        assert httpx.get(f"http://{address}/", headers=[("X-User", "own"), ("X-User", "proxy")]).status_code == 403
        assert 'required value="&lt;b&gt;"' in httpx.get(f"http://{address}/", headers={"X-User": "<b>"}).text
        Seat(address, **{"X-User": "prüfer-7".encode()}).record("label", id="a", label="no", reviewer="typed")
        assert [label["reviewer"] for label in run.read(run.topics.labels)] == ["prüfer-7"]


def card_of(snapshot, features, **fields):
    stored = Review.read(json.dumps(review("a", features=features, **fields)).encode())
    return card(stored, neighbours_of(stored, snapshot), PrivacySettings(), layout_of(snapshot))


@pytest.mark.slow
def test_a_wide_record_starts_with_what_is_broken_and_what_tells_the_classes_apart_and_is_not_rounded():
    X = np.random.default_rng(0).normal(size=(400, 40))
    snapshot = reference.fit(X, X[:, 31] + X[:, 17] > 0)
    rows = card_of(snapshot, {f"x{at}": one for at, one in enumerate(X[0].tolist())}, suspect_features=["x5"])[
        "features"
    ]
    assert (rows[0]["name"], {row["name"] for row in rows[1:3]}) == ("x5", {"x17", "x31"})
    assert sorted(float(row["text"]) for row in rows) == sorted(X[0])


@pytest.mark.slow
def test_an_embedding_is_one_line_even_if_it_came_as_columns():
    X = np.random.default_rng(0).normal(size=(200, 48))
    snapshot = reference.fit(X, X[:, 0] > 0, distance="cosine")
    (row,) = card_of(snapshot, {f"x{at}": one for at, one in enumerate(X[0].tolist())})["features"]
    assert (row["kind"], row["text"]) == ("vector", "an embedding of 48 numbers")


def test_a_key_is_given_away_only_when_its_class_has_gone_and_no_other_is_free():
    nine = with_keys({}, list("abcdefghi"))
    assert with_keys(nine, [*"bcdefghi", "new"]) == nine | {"new": "0"}
    assert with_keys(nine, [*"bcdefghi", "new", "newer"])["newer"] == nine["a"]
    assert with_keys(nine, list("abcdefghijkl")) == nine


def get(run, path, **query):
    return httpx.get(f"http://{run.service.api_address}/{path}", params=query or None, trust_env=False)


def listed(reply):
    return re.findall(r'class="id" href="record[^"]*">([^<]*)', reply.text)


def test_the_labels_page_is_filtered_and_paged_without_a_gap_among_labels_of_one_instant(run):
    first = date.today() - timedelta(9)

    def label(at):
        day = f"{first + timedelta(at // 60)}T23:30:00Z"
        return {"id": f"r{at:03}", "label": ["no", "yes"][at % 2], "reviewer": f"reviewer-{at % 3}", "labeled_at": day}

    run.send([label(at) for at in range(120)], run.topics.labels)
    run.wait(lambda: run.metric("labels_total") == 120)
    seen, address = [], "history"
    while address:
        seen += listed(reply := get(run, address))
        address = (older := re.search(r'href="([^"]*)" rel="next"', reply.text)) and older[1].replace("&amp;", "&")
    assert seen == [f"r{at:03}" for at in reversed(range(120))]
    both = listed(get(run, "history", reviewer="reviewer-1", label="no", until=str(first)))
    assert both == [f"r{at:03}" for at in range(58, 0, -6)]
    assert listed(get(run, "history", until=str(first), zone=60)) == []
    assert listed(get(run, "history", id="r11")) == [f"r11{at}" for at in range(10)]
    assert listed(get(run, "history", id="r%")) == []
    wrong = [{"since": "soon"}, {"before": "x"}, {"zone": "99999"}, {"until": "9999-12-31"}]
    assert {get(run, "history", **query).status_code for query in wrong} == {422}
    assert get(run, "explain", id="nobody").status_code == 404


def test_no_page_tells_an_audit_from_another_record_or_gives_the_prediction(run):
    enqueue(run, [review(name, audit=name == "r1", prediction="its guess") for name in ("r1", "r2")])
    for _ in range(2):
        run.seat.post("label", id=run.seat.record()["id"], label="no")

    def plain(reply):
        assert "its guess" not in reply.text
        return re.sub(r'r[12]|<time.*?</time>|data-seen="\d+"', "", reply.raise_for_status().text)

    for path in ("record", "history", "review/card"):
        assert plain(get(run, path, id="r1")) == plain(get(run, path, id="r2"))
    assert "audit" not in (plain(get(run, "history")) + plain(get(run, "team"))).lower()


def test_the_export_has_the_label_that_counts_with_its_note(run):
    enqueue(run, [review("a")])
    run.seat.post("label", id="a", label="yes", note="first thought")
    run.seat.post("correct", id="a", label="no", note="=second thought", seen=1, reviewer="lead").raise_for_status()
    run.wait(lambda: run.metric("labels_total") == 2)
    (row,) = csv.DictReader(get(run, "export").text.splitlines())
    assert (row["label"], row["reviewer"], row["label_note"], row["job"]) == ("no", "lead", "'=second thought", "nurse")


def test_on_a_full_disk_an_answer_is_refused_and_the_record_stays_with_its_reviewer(run, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    enqueue(run, [review("a", 0.9), review("b")])
    run.seat.record()
    with monkeypatch.context() as patch:
        patch.setattr(log, "append", full)
        reply = run.seat.post("label", id="a", label="no")
    assert (reply.status_code, "disk is full" in reply.text) == (503, True)
    assert (run.seat.record()["id"], run.read(run.topics.labels)) == ("a", [])


@pytest.mark.parametrize("alone", [0.25, [0.25]])
def test_a_probability_without_a_class_is_shown_and_exported(run, alone):
    enqueue(run, [review("a", prediction="no", probabilities=alone)])
    assert run.seat.post("model", id="a").json()["probabilities"] == [["yes", 0.25]]
    run.label({"a": "no"})
    assert get(run, "export", format="jsonl").json()["probabilities"] == 0.25


def test_a_feature_in_other_letters_stands_beside_its_neighbours_values(loans_snapshot):
    (row,) = (one for one in card_of(loans_snapshot, {"JOB": "nurse"})["features"] if one["name"].lower() == "job")
    assert (row["text"], row["neighbours"][0]["text"]) == ("nurse", "nurse")


@pytest.mark.slow
def test_odd_text_in_any_field_is_no_server_error(run):
    enqueue(run, [review("a")])
    url, usual = f"http://{run.service.api_address}/review", {"seat": "s", "reviewer": "r", "id": "a", "label": "no"}
    with httpx.Client(trust_env=False) as client:
        for action in ("next", "keep", "model", "label", "undo", "correct", "skip"):
            for field, odd in product([*usual, "note", "key"], ["\ud800", "\x00'%", "x" * 5_000, ""]):
                assert client.post(f"{url}/{action}", content=json.dumps(usual | {field: odd})).status_code < 500


def test_a_feature_named_like_an_output_does_not_replace_it_in_the_export(run):
    enqueue(run, [review("a", features={"x0": 0.1, "proba_yes": 7, "proba_no": 0.4})])
    run.label({"a": "no"})
    row = get(run, "export", format="jsonl").json()
    assert (row["proba_yes"], row["features.proba_yes"], "features.proba_no" in row) == (0.6, 7, False)
