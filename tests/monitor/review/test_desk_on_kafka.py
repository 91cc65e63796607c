from contextlib import closing

import httpx
import pytest

from harness.monitors import Process, Tap, tables
from harness.reviews import Seat, review
from harness.traffic import send
from monitor.settings import Settings
from monitor.snapshots.store import Store
from monitor.transport.kafka import KafkaTransport


@pytest.mark.slow
def test_labels_given_while_kafka_hangs_outlive_a_kill_and_count_once(private_kafka, tmp_path, loans_snapshot):
    broker = private_kafka()
    given = tables(tmp_path, broker.bootstrap_servers, broker.create_topic())
    settings = Settings(**given)
    Store(settings.snapshots).publish(loans_snapshot)
    with closing(KafkaTransport(settings.kafka)) as transport:
        tap = Tap(transport, settings.topics.review, settings.topics.labels)
        send(transport.sink(), settings.topics.review, [review("a", 0.9), review("b", 0.8), review("c", 0.7)])
        with Process(tmp_path, given, "curator") as curator:
            seat = Seat(curator.wait_ready().url("API").removeprefix("http://"))
            curator.wait(lambda: curator.metric("review_queue_records") == 3)
            seat.post("label", id="a", label="no")
            curator.wait(lambda: curator.metric("labels_total") == 1)
            broker.freeze()
            views = [seat.post("label", id=name, label="yes").json() for name in "bc"]
            assert [view["sent"] for view in views] == [False, False]
            curator.wait(lambda: curator.metric("unsent_labels") == 2)
        broker.thaw()
        with Process(tmp_path, given, "curator") as curator:
            curator.wait_ready().wait(lambda: curator.metric("review_queue_records") == 0)
            assert {one["id"]: one["label"] for one in tap[settings.topics.labels]} == {
                "a": "no",
                "b": "yes",
                "c": "yes",
            }
            assert httpx.get(f"{curator.url('API')}/history", trust_env=False).text.count('class="chip') == 3
