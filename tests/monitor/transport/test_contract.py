"""One suite for Apache Kafka and for its in-memory twin."""

import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from kafka import TopicPartition
from kafka.admin import ConfigResource

from harness.polling import after, drain, numbered, until
from monitor.settings import KafkaSettings
from monitor.transport.base import Outgoing, Partition, TransportError
from monitor.transport.kafka import KafkaTransport
from monitor.transport.memory import MemoryTransport


@pytest.fixture(params=["memory", pytest.param("kafka", marks=pytest.mark.kafka)])
def bus(request):
    if request.param == "memory":
        transport = MemoryTransport()
        create = transport.create_topic

        def keep_last(topic, count):
            transport._log(Partition(topic, 0)).keep_last(count)
    else:
        broker = request.getfixturevalue("kafka_broker")
        settings = KafkaSettings(
            bootstrap_servers=broker.bootstrap_servers,
            group_id=uuid.uuid4().hex,
            consumer={"heartbeat_interval_ms": 200},
            producer={"max_block_ms": 500},
        )
        transport = KafkaTransport(settings)
        create = broker.create_topic

        def keep_last(topic, count):
            end = transport.offset_ranges(topic)[topic, 0].stop
            with broker.admin() as admin:
                admin.delete_records({TopicPartition(topic, 0): end - count})

    def topic(partitions=1):
        name = uuid.uuid4().hex
        create(name, partitions)
        return name

    yield SimpleNamespace(transport=transport, topic=topic, deliver=transport.sink().deliver, keep_last=keep_last)
    transport.close()


def test_a_message_arrives_as_it_was_sent(bus):
    topic = bus.topic(2)
    sent = [Outgoing(topic, b"k", b"\xff\x00", (("h", b"1"),), partition=1), Outgoing(topic, b"k", None, partition=1)]
    assert bus.deliver(sent) == []
    first, tombstone = drain(bus.transport.source([topic]), 2)
    assert (first.topic, first.partition, first.offset, first.key, first.value) == (topic, 1, 0, b"k", b"\xff\x00")
    assert list(first.headers) == [("h", b"1")]
    assert first.timestamp == pytest.approx(time.time() * 1000, abs=600_000)
    assert (tombstone.offset, tombstone.value) == (1, None)


def test_messages_with_one_key_keep_their_order(bus):
    topic = bus.topic(3)
    assert bus.deliver([Outgoing(topic, b"%d" % (n % 10), b"%0200d" % n) for n in range(5_000)]) == []
    messages = drain(bus.transport.source([topic]), 5_000)
    assert len({message.partition for message in messages}) > 1
    for key in range(10):
        assert [int(m.value) for m in messages if int(m.key) == key] == list(range(key, 5_000, 10))


def test_a_backlog_comes_in_large_but_bounded_batches(bus):
    topic = bus.topic()
    bus.deliver(numbered(topic, 9_000))
    source = bus.transport.source([topic])
    assert len(until(lambda: source.poll(0.1))) == 4_000
    assert source.lag() == {Partition(topic, 0): 5_000}
    drain(source, 5_000)
    assert source.lag() == {Partition(topic, 0): 0}


def test_a_waiting_poll_returns_what_arrives(bus):
    topic = bus.topic()
    source = bus.transport.source([topic])
    threading.Timer(0.3, bus.deliver, [numbered(topic, 1)]).start()
    assert len(source.poll(60)) == 1


def test_only_committed_messages_are_not_read_again(bus):
    topic = bus.topic()
    bus.deliver(numbered(topic, 10))
    source = bus.transport.source([topic])
    drain(source, 10)
    assert source.commit({Partition(topic, 0): 2})
    assert source.commit({Partition(topic, 0): 4})
    source.close()
    assert [message.offset for message in drain(bus.transport.source([topic]), 6)] == [4, 5, 6, 7, 8, 9]


def test_a_paused_partition_waits_shows_its_lag_and_loses_nothing(bus):
    topic = bus.topic(2)
    source = bus.transport.source([topic])
    until(lambda: not source.poll(0.05) and len(source.lag()) == 2)
    source.pause_only([Partition(topic, 0), Partition("not-assigned", 0)])
    bus.deliver(numbered(topic, 3, partition=0) + numbered(topic, 3, partition=1))
    assert {message.partition for message in drain(source, 3)} == {1}
    assert source.poll(0.2) == []
    until(lambda: source.pause_only([Partition(topic, 0)]) or source.lag()[Partition(topic, 0)] == 3)
    source.pause_only([])
    assert [(message.partition, message.offset) for message in drain(source, 3)] == [(0, 0), (0, 1), (0, 2)]


def test_members_share_topics_by_partition_number_and_hand_over_at_the_commit(bus):
    topics = [bus.topic(2), bus.topic(2)]
    everything = {Partition(topic, number) for topic in topics for number in (0, 1)}
    bus.deliver([message for key in everything for message in numbered(key.topic, 3, partition=key.partition)])
    first = bus.transport.source(topics)
    drain(first, 12)
    first.commit(dict.fromkeys(everything, 1))
    first.commit(dict.fromkeys(everything, 2))

    second = bus.transport.source(topics)
    with ThreadPoolExecutor() as pool:
        taken_over = pool.submit(drain, second, 2)
        while not taken_over.done():
            assert first.poll(0.05) == []  # the partitions that it keeps are not read again
    moved = set(after(taken_over.result()))
    assert [message.offset for message in taken_over.result()] == [2, 2]
    assert len({key.partition for key in moved}) == 1
    assert until(lambda: first.poll(0.05) or first.take_revoked()) == moved
    assert first.take_revoked() == set()

    first.commit(dict.fromkeys(moved, 3))  # no longer its to commit
    second.close()
    assert after(drain(first, 2)) == dict.fromkeys(moved, 3)


def test_one_member_gets_every_partition_once_any_asks_for_that(bus):
    topic = bus.topic(2)
    sources = [bus.transport.source([topic]) for _ in range(2)]

    def settle(shares):
        def poll(source):
            until(lambda: source.poll(0.05) or sorted(len(each.lag()) for each in sources) == shares)

        with ThreadPoolExecutor() as pool:
            list(pool.map(poll, sources))

    settle([1, 1])
    sources[1].keep_together()
    settle([0, 2])


def test_a_reader_starts_where_it_is_told_and_leaves_the_group_alone(bus):
    topic = bus.topic(2)
    bus.deliver(numbered(topic, 3, partition=0) + numbered(topic, 3, partition=1))
    reader = bus.transport.reader([topic], {Partition(topic, 1): 2})
    messages = drain(reader, 4)
    assert sorted((m.partition, m.offset) for m in messages) == [(0, 0), (0, 1), (0, 2), (1, 2)]
    assert reader.positions() == after(messages)
    reader.commit(after(messages))
    reader.seek(Partition(topic, 0), 1)
    assert [message.offset for message in drain(reader, 2)] == [1, 2]
    assert len(drain(bus.transport.source([topic]), 6)) == 6


def test_records_deleted_before_they_were_read_are_counted_and_logged(bus, caplog):
    topic = bus.topic()
    bus.deliver(numbered(topic, 10))
    source = bus.transport.source([topic])
    drain(source, 10)
    source.commit({Partition(topic, 0): 2})
    source.close()
    bus.keep_last(topic, 3)
    assert bus.transport.offset_ranges(topic) == {Partition(topic, 0): range(7, 10)}

    source = bus.transport.source([topic])
    assert [message.offset for message in drain(source, 3)] == [7, 8, 9]
    assert (source.take_expired(), source.take_expired()) == (5, 0)
    assert any(entry.levelname == "ERROR" and topic in entry.getMessage() for entry in caplog.records)


def test_an_offset_past_the_end_restarts_the_partition(bus, caplog):
    topic = bus.topic()
    bus.deliver(numbered(topic, 2))
    reader = bus.transport.reader([topic], {Partition(topic, 0): 50})
    assert [message.offset for message in drain(reader, 2)] == [0, 1]
    assert reader.take_expired() == 0
    assert any(entry.levelname == "ERROR" and topic in entry.getMessage() for entry in caplog.records)


@pytest.mark.parametrize("megabytes", [2, 20])
def test_a_message_that_is_too_large_fails_alone(bus, megabytes):
    topic = bus.topic()
    messages = numbered(topic, 5)
    messages[2] = Outgoing(topic, b"2", bytes(megabytes * 2**20))
    assert [(failure.position, failure.too_large) for failure in bus.deliver(messages)] == [(2, True)]
    assert [message.key for message in drain(bus.transport.source([topic]), 4)] == [b"0", b"1", b"3", b"4"]


def test_messages_for_a_missing_topic_fail_alone_and_do_not_create_it(bus):
    topic, missing = bus.topic(), uuid.uuid4().hex
    failures = bus.deliver(numbered(missing, 500) + numbered(topic, 1))
    assert [failure.position for failure in failures] == list(range(500))
    assert all(missing in failure.cause and not failure.too_large for failure in failures)
    for use in (bus.transport.partition_count, lambda name: bus.transport.source([name])):
        with pytest.raises(TransportError, match=missing):
            use(missing)


def test_topics_are_created_only_when_asked(bus):
    old, new = bus.topic(3), uuid.uuid4().hex
    with pytest.raises(TransportError, match=new):
        bus.transport.ensure_topics([old, new], create=False)
    bus.transport.ensure_topics([old, new], create=True)
    assert (bus.transport.partition_count(old), bus.transport.partition_count(new)) == (3, 1)
    assert bus.deliver(numbered(new, 1)) == []
    assert bus.transport.reachable()


def test_a_shared_topic_has_room_for_several_workers_or_matches_its_partner(bus):
    requests, responses, alone = bus.topic(2), uuid.uuid4().hex, uuid.uuid4().hex
    bus.transport.ensure_topics([requests, responses], create=True, shared=True)
    bus.transport.ensure_topics([alone], create=True, shared=True)
    assert [bus.transport.partition_count(topic) for topic in (requests, responses, alone)] == [2, 2, 6]


def test_the_latest_messages_come_from_every_partition_and_leave_the_group_alone(bus):
    topic, other, empty = bus.topic(3), bus.topic(), bus.topic(2)
    bus.deliver(numbered(topic, 2, 0) + numbered(topic, 50, 1) + numbered(topic, 90, 2) + numbered(other, 3))
    assert [(m.topic, m.partition, m.offset) for m in bus.transport.latest([topic, empty, other], 8)] == [
        *((topic, 0, offset) for offset in (0, 1)),
        *((topic, 1, offset) for offset in (47, 48, 49)),
        *((topic, 2, offset) for offset in (87, 88, 89)),
        *((other, 0, offset) for offset in (0, 1, 2)),
    ]
    assert len(drain(bus.transport.source([other]), 3)) == 3
    with pytest.raises(TransportError, match="No such topic: absent"):
        bus.transport.latest([topic, "absent"], 8)


def test_the_latest_messages_are_bounded_in_bytes(bus, monkeypatch):
    monkeypatch.setattr("monitor.transport.latest.MAX_BYTES", 10_000)
    topic = bus.topic()
    bus.deliver([Outgoing(topic, None, bytes(1_000))] * 50)
    assert len(bus.transport.latest([topic], 40)) == 10


def test_threads_can_share_a_sink(bus):
    topic = bus.topic(2)
    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(bus.deliver, [numbered(topic, 25)] * 40))
    assert sum(map(len, bus.transport.offset_ranges(topic).values())) == 1_000


def test_memory_keeps_only_its_retention():
    transport = MemoryTransport(retention=3)
    transport.create_topic("t")
    transport.sink().deliver(numbered("t", 10))
    assert [message.offset for message in transport.messages("t")] == [7, 8, 9]


@pytest.mark.kafka
def test_a_lasting_topic_keeps_its_messages(kafka_broker):
    lasting, usual = uuid.uuid4().hex, uuid.uuid4().hex
    with closing(KafkaTransport(KafkaSettings(bootstrap_servers=kafka_broker.bootstrap_servers))) as transport:
        transport.ensure_topics([lasting], create=True, lasting=True)
        transport.ensure_topics([usual], create=True)
    with kafka_broker.admin() as admin:
        found = admin.describe_configs(
            [ConfigResource("TOPIC", name) for name in (lasting, usual)], config_filter="all"
        )
    assert [found["topic"][name]["retention.ms"]["value"] == "-1" for name in (lasting, usual)] == [True, False]
