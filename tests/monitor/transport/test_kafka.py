"""What only a real broker can show: codecs, transactions, groups and outages."""

import gc
import logging
import socket
import time
import tracemalloc
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from harness.polling import after, drain, numbered, until
from monitor.settings import KafkaSettings
from monitor.transport.base import Outgoing, Partition, TransportError
from monitor.transport.kafka import KafkaTransport
from tests.chaos.relay import Relay


@pytest.fixture
def connect():
    transports, group = [], uuid.uuid4().hex

    def connect(broker, **options):
        settings = KafkaSettings(bootstrap_servers=broker.bootstrap_servers, group_id=group, **options)
        transports.append(KafkaTransport(settings))
        return transports[-1]

    connect.group = group
    yield connect
    for transport in transports:
        transport.close()


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_every_codec_is_read_as_java_writes_it_and_can_be_written(kafka_broker, connect, codec):
    recompressed, as_sent = kafka_broker.create_topic(configs={"compression.type": codec}), kafka_broker.create_topic()
    value = b"compressible " * 20_000
    transport = connect(kafka_broker)
    assert transport.sink().deliver([Outgoing(recompressed, None, value)]) == []
    large = Outgoing(as_sent, None, value * 8)  # fits the topic only when compressed
    assert connect(kafka_broker, producer={"compression_type": codec}).sink().deliver([large]) == []
    assert {m.value for m in drain(transport.source([recompressed, as_sent]), 2)} == {value, value * 8}


def test_aborted_transactions_are_not_read_and_leave_no_lag(kafka_broker, connect):
    topic = kafka_broker.create_topic()
    with KafkaProducer(bootstrap_servers=kafka_broker.bootstrap_servers, transactional_id=topic) as producer:
        producer.init_transactions()
        for value, end in ((b"aborted", producer.abort_transaction), (b"kept", producer.commit_transaction)):
            producer.begin_transaction()
            producer.send(topic, value).get(30)
            end()
    source = connect(kafka_broker).source([topic])
    [kept] = drain(source, 1)
    assert kept.value == b"kept"
    until(lambda: not source.poll(0.1) and source.lag() == {Partition(topic, 0): 0})
    assert source.take_expired() == 0
    assert kafka_broker.committed(connect.group).get(Partition(topic, 0), 0) <= kept.offset
    source.commit(after([kept]))
    until(lambda: not source.poll(0.1) and kafka_broker.committed(connect.group) == {Partition(topic, 0): 4})
    # The topic's last offset is a marker, so the newest message lies further back than it seems to.
    assert [[m.value for m in connect(kafka_broker).latest([topic], most)] for most in (1, 9)] == [[b"kept"]] * 2


def test_an_idle_topic_is_committed_past_a_transaction_that_was_aborted(kafka_broker, connect):
    topic, transport = kafka_broker.create_topic(), connect(kafka_broker)
    transport.sink().deliver(numbered(topic, 1))
    source = transport.source([topic])
    source.commit(after(drain(source, 1)))
    with KafkaProducer(bootstrap_servers=kafka_broker.bootstrap_servers, transactional_id=topic) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(topic, b"aborted").get(30)
        producer.abort_transaction()
    until(lambda: not source.poll(0.1) and kafka_broker.committed(connect.group) == {Partition(topic, 0): 3})


def test_what_lies_behind_an_open_transaction_is_no_lag_until_it_can_be_read(kafka_broker, connect):
    topic, transport = kafka_broker.create_topic(), connect(kafka_broker)
    transport.sink().deliver(numbered(topic, 1))
    with KafkaProducer(bootstrap_servers=kafka_broker.bootstrap_servers, transactional_id=topic) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(topic, b"open").get(30)
        transport.sink().deliver(numbered(topic, 5))
        source = connect(kafka_broker, consumer={"max_poll_records": 1}).source([topic])
        drain(source, 1)
        assert source.lag() == {Partition(topic, 0): 0}
        producer.commit_transaction()
    drain(source, 1)
    assert source.lag()[Partition(topic, 0)] >= 5


def test_a_busy_worker_commits_less_often_than_event_hubs_allows(kafka_broker, connect, monkeypatch):
    topic, transport, sent = kafka_broker.create_topic(), connect(kafka_broker), []
    sink, source, commit = transport.sink(), transport.source([topic]), KafkaConsumer.commit_async
    monkeypatch.setattr(KafkaConsumer, "commit_async", lambda *given: sent.append(time.monotonic()) or commit(*given))
    while len(sent) < 6:
        sink.deliver(numbered(topic, 1))
        source.commit(after(drain(source, 1)))
    assert sent[5] - sent[1] > 1


class CountingRelay(Relay):
    dialed = 0

    def _serve(self, client):
        self.dialed += 1
        super()._serve(client)


@pytest.mark.slow
def test_probing_keeps_one_connection_and_finds_another_server_when_that_goes_silent(kafka_broker):
    port = int(kafka_broker.bootstrap_servers.rpartition(":")[2])
    with closing(CountingRelay(port)) as first, closing(CountingRelay(port)) as second:
        settings = KafkaSettings(bootstrap_servers=[f"127.0.0.1:{relay.port}" for relay in (first, second)])
        with closing(KafkaTransport(settings)) as transport:
            for _ in range(30):
                until(transport.reachable)
            assert first.dialed + second.dialed < 12  # four, unless a loaded machine misses a deadline
            for silent in (first, second):
                silent.whole.clear()
                until(transport.reachable)
                silent.whole.set()


def test_a_small_topic_refuses_only_what_is_too_large_for_it(kafka_broker, connect):
    topic = kafka_broker.create_topic(configs={"max.message.bytes": "2000"})
    transport = connect(kafka_broker)
    messages = [Outgoing(topic, b"%d" % n, bytes(3_000 if n % 20 == 7 else 500)) for n in range(60)]
    assert [(f.position, f.too_large) for f in transport.sink().deliver(messages)] == [
        (7, True),
        (27, True),
        (47, True),
    ]
    assert [int(m.key) for m in drain(transport.source([topic]), 57)] == [n for n in range(60) if n % 20 != 7]


def test_a_commit_reaches_the_broker_without_a_close_and_nothing_else_does(kafka_broker, connect):
    topic, transport = kafka_broker.create_topic(), connect(kafka_broker)
    transport.sink().deliver(numbered(topic, 10))
    source = transport.source([topic])
    drain(source, 10)
    for offset in (1, 2, 3):
        source.commit({Partition(topic, 0): offset})
    until(lambda: not source.poll(0.1) and kafka_broker.committed(connect.group) == {Partition(topic, 0): 3})
    source.close()
    assert kafka_broker.committed(connect.group) == {Partition(topic, 0): 3}


def test_latest_skips_the_past_once_and_never_again(kafka_broker, connect):
    topic, transport = kafka_broker.create_topic(), connect(kafka_broker, start_from="latest")
    sink = transport.sink()
    sink.deliver(numbered(topic, 3))
    source = transport.source([topic])
    assert until(lambda: source.poll(0.1) or source.lag()) == {Partition(topic, 0): 0}
    source.close()
    sink.deliver(numbered(topic, 3))
    with kafka_broker.admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): 4})
    source = transport.source([topic])
    assert [message.offset for message in drain(source, 2)] == [4, 5]
    assert source.take_expired() == 1


def test_members_that_poll_briefly_and_pause_still_get_partitions(kafka_broker, connect):
    topic, transport = kafka_broker.create_topic(partitions=2), connect(kafka_broker)
    sources = [transport.source([topic]), transport.source([topic])]

    def dawdle(source):
        until(lambda: source.poll(0) or time.sleep(0.2) or [len(each.lag()) for each in sources] == [1, 1])

    with ThreadPoolExecutor() as pool:
        list(pool.map(dawdle, sources))
    assert sources[0].lag().keys() != sources[1].lag().keys()


def test_a_member_that_was_dropped_reads_again_from_its_commit(kafka_broker, connect):
    topic = kafka_broker.create_topic()
    transport = connect(kafka_broker, consumer={"max_poll_interval_ms": 1_000, "heartbeat_interval_ms": 100})
    transport.sink().deliver(numbered(topic, 5))
    source = transport.source([topic])
    drain(source, 5)
    source.commit({Partition(topic, 0): 2})
    with kafka_broker.admin() as admin:
        until(lambda: time.sleep(0.1) or not admin.describe_groups([connect.group])[connect.group]["members"])
    source.commit({Partition(topic, 0): 5})
    assert [message.offset for message in drain(source, 3)] == [2, 3, 4]
    assert source.take_revoked() == {Partition(topic, 0)}


def test_two_workers_with_one_instance_id_are_told(kafka_broker, connect):
    topic, transport = kafka_broker.create_topic(), connect(kafka_broker, group_instance_id="pod-0")
    transport.sink().deliver(numbered(topic, 1))
    first = transport.source([topic])
    drain(first, 1)
    second = transport.source([topic])
    drain(second, 1)
    with pytest.raises(TransportError, match="group_instance_id"):
        until(lambda: first.commit({Partition(topic, 0): 1}) and first.poll(0.1))


def test_a_reader_finds_partitions_added_later(kafka_broker, connect):
    topic, transport = kafka_broker.create_topic(), connect(kafka_broker, consumer={"metadata_max_age_ms": 300})
    reader = transport.reader([topic], {})
    until(lambda: reader.poll(0.1) or reader.positions())
    with kafka_broker.admin() as admin:
        admin.create_partitions({topic: 2})
    until(lambda: transport.partition_count(topic) == 2)
    assert transport.sink().deliver(numbered(topic, 1, partition=1)) == []
    assert after(drain(reader, 1)) == {Partition(topic, 1): 1}


def test_an_address_where_nothing_listens_is_an_error_at_once():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(TransportError, match=f"{address}.*bootstrap_servers"):
            KafkaTransport(KafkaSettings(bootstrap_servers=address))


def test_one_live_bootstrap_server_is_enough(kafka_broker):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        servers = f"127.0.0.1:{reserved.getsockname()[1]},{kafka_broker.bootstrap_servers}"
        transport = KafkaTransport(KafkaSettings(bootstrap_servers=servers))
        assert transport.partition_count(kafka_broker.create_topic()) == 1


@pytest.mark.slow
def test_a_frozen_and_a_restarted_broker_lose_nothing_and_retries_do_not_pile_up(private_kafka, connect, caplog):
    caplog.set_level(logging.CRITICAL, "kafka")  # captured log records would hold on to the batches
    broker = private_kafka()
    topic = broker.create_topic(partitions=2)
    transport = connect(broker, producer={"request_timeout_ms": 400, "delivery_timeout_ms": 500})
    sink, source = transport.sink(), transport.source([topic])
    until(lambda: not sink.deliver(numbered(topic, 1)))
    drain(source, 1)

    for name, begin, end in ((b"frozen", broker.freeze, broker.thaw), (b"stopped", broker.stop, broker.start)):
        begin()
        assert not transport.reachable()
        source.poll(0.1)
        tracemalloc.start()
        for _ in range(6):
            failures = sink.deliver([Outgoing(topic, b"%d" % n, bytes(100_000)) for n in range(20)])
            assert [failure.too_large for failure in failures] == [False] * 20
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert held < 4_000_000  # of the 12 MB sent
        end()

        until(transport.reachable)
        until(lambda name=name: not sink.deliver([Outgoing(topic, name, b"", partition=0)]))
        [mark, *_] = until(lambda name=name: [message for message in source.poll(0.1) if message.key == name])

        def stored(mark=mark):
            source.poll(0.1)
            source.commit(after([mark]))
            return broker.committed(connect.group).get(Partition(topic, 0)) == mark.offset + 1

        until(stored)
