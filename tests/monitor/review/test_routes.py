import httpx
import numpy as np
import pytest

import reference
from monitor.messages.review import Review
from monitor.review.neighbours import neighbours_of
from tests.monitors import InMemory
from tests.reviews import Seat, enqueue, review
from tests.traffic import traffic


@pytest.fixture
def run(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot).running("curator") as run:
        run.seat = Seat(run.service.api_address)
        yield run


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
        assert 'value="&lt;b&gt;" disabled' in httpx.get(f"http://{address}/", headers={"X-User": "<b>"}).text
        Seat(address, **{"X-User": "prüfer-7".encode()}).record("label", id="a", label="no", reviewer="typed")
        assert [label["reviewer"] for label in run.read(run.topics.labels)] == ["prüfer-7"]
