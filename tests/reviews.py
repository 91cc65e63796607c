"""Review messages made to order, and a client that asks as the review page does."""

from datetime import UTC, datetime, timedelta

import httpx


def review(name, risk=0.5, audit=False, age=0, **fields):
    return {
        "id": name,
        "decision": "accept" if audit else "review",
        "reasons": [] if audit else ["low_confidence"],
        "audit": audit,
        "risk": risk,
        "snapshot": "earlier",
        "scored_at": (datetime.now(UTC) - timedelta(seconds=age)).isoformat(),
        "measures": {},
        "features": {"x0": 0.1, "x1": 0.2, "job": "nurse"},
        "prediction": "yes",
        "probabilities": {"yes": 0.6, "no": 0.4},
    } | fields


def enqueue(run, reviews):
    run.send(reviews, run.topics.review)
    run.wait(lambda: run.service.pipeline.database.query("SELECT 1 FROM records WHERE id = ?", reviews[-1]["id"]))


class Seat:
    def __init__(self, address, name="first", **headers):
        self._url, self._name, self._headers = f"http://{address}/review", name, headers

    def post(self, action, **order):
        order = {"seat": self._name, "reviewer": self._name} | order
        return _HTTP.post(f"{self._url}/{action}", json=order, headers=self._headers)

    def record(self, action="next", **order):
        return self.post(action, **order).raise_for_status().json()["record"]


_HTTP = httpx.Client(timeout=30, trust_env=False)
