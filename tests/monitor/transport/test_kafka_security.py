import logging
import uuid

import pytest

from harness.polling import after, drain, numbered, until
from monitor.settings import KafkaSettings
from monitor.transport.base import Partition, TransportError
from monitor.transport.kafka import KafkaTransport


@pytest.fixture
def connect(kafka_broker, kafka_security, caplog):
    caplog.set_level(logging.INFO)
    transports = []

    def connect(listener, user=None, **options):
        base = {"group_id": uuid.uuid4().hex, "security_protocol": "SSL", "ssl_cafile": kafka_security.authority}
        if user:
            base |= {"security_protocol": "SASL_SSL", "sasl_mechanism": "SCRAM-SHA-512", "sasl_username": user}
            base["sasl_password"] = kafka_security.passwords[user]
        transports.append(
            KafkaTransport(KafkaSettings(bootstrap_servers=kafka_broker.address(listener), **base | options))
        )
        return transports[-1]

    yield connect
    for transport in transports:
        transport.close()
    logged = " ".join(entry.getMessage() for entry in caplog.get_records("call"))
    assert not any(
        secret in logged for secret in [*kafka_security.passwords.values(), kafka_security.key_password, "hunter2"]
    )


def round_trip(transport, topic):
    assert transport.sink().deliver(numbered(topic, 3)) == []
    assert after(drain(transport.source([topic]), 3)) == {Partition(topic, 0): 3}
    assert transport.reachable()


def test_tls(kafka_broker, connect):
    round_trip(connect("TLS"), kafka_broker.create_topic())


def test_mutual_tls_with_an_encrypted_key(kafka_broker, kafka_security, connect):
    identity = {"ssl_certfile": kafka_security.client_certificate, "ssl_keyfile": kafka_security.client_key}
    round_trip(connect("MTLS", **identity, ssl_password=kafka_security.key_password), kafka_broker.create_topic())
    for password in ("hunter2", None):
        with pytest.raises(TransportError, match="ssl_password") as caught:
            connect("MTLS", **identity, ssl_password=password)
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_sasl_takes_the_right_password_only(kafka_broker, connect, mechanism):
    topic = kafka_broker.create_topic()
    kafka_broker.allow("worker", ("READ", "TOPIC", topic), ("WRITE", "TOPIC", topic), ("READ", "GROUP", topic))
    round_trip(connect("SASL_SSL", "worker", sasl_mechanism=mechanism, group_id=topic), topic)
    with pytest.raises(TransportError, match="authentication failed") as caught:
        connect("SASL_SSL", "worker", sasl_mechanism=mechanism, sasl_password="hunter2")
    assert "hunter2" not in str(caught.value)


def test_a_wrong_certificate_or_protocol_is_named(kafka_security, connect):
    for listener, options, cause in [
        ("TLS", {"ssl_cafile": kafka_security.outsider}, "not trusted"),
        ("TLS", {"ssl_cafile": None}, "not trusted"),
        ("TLS", {"ssl_cafile": kafka_security.client_key}, "not a readable PEM certificate"),
        ("MTLS", {}, "ssl_certfile"),
        ("MTLS", {"ssl_certfile": kafka_security.outsider}, "ssl_certfile"),
        ("TLS", {"security_protocol": "PLAINTEXT", "ssl_cafile": None}, "security_protocol"),
        ("PLAINTEXT", {}, "security_protocol"),
        ("SASL_SSL", {}, "security_protocol"),
    ]:
        with pytest.raises(TransportError, match=cause):
            connect(listener, **options)


def test_the_documented_acls_are_enough_for_each_role(kafka_broker, connect):
    records, review, labels = kafka_broker.create_topic(), uuid.uuid4().hex, kafka_broker.create_topic()
    reading = [("READ", "TOPIC", records), ("READ", "GROUP", records)]
    kafka_broker.allow("worker", *reading, ("WRITE", "TOPIC", review), ("CREATE", "TOPIC", review))
    kafka_broker.allow("curator", ("READ", "TOPIC", review), ("READ", "TOPIC", labels), ("WRITE", "TOPIC", labels))
    connect("TLS").sink().deliver(numbered(records, 2))

    worker = connect("SASL_SSL", "worker", group_id=records)
    worker.ensure_topics([review], create=True)
    source = worker.source([records])
    drain(source, 2)
    assert worker.sink().deliver(numbered(review, 1)) == []
    source.commit({Partition(records, 0): 1})
    source.close()
    assert [message.offset for message in drain(worker.source([records]), 1)] == [1]

    curator = connect("SASL_SSL", "curator")
    assert curator.sink().deliver(numbered(labels, 1)) == []
    assert len(drain(curator.reader([review, labels], {}), 2)) == 2


def test_each_missing_acl_is_named_and_writing_recovers_when_it_is_granted(kafka_broker, connect):
    topic, absent = kafka_broker.create_topic(), uuid.uuid4().hex
    stranger = connect("SASL_SSL", "stranger", group_id=topic)
    with pytest.raises(TransportError, match=f"denies access to the topic {topic}"):
        stranger.source([topic])
    sink = stranger.sink()
    assert ["TopicAuthorizationFailed" in f.cause for f in sink.deliver(numbered(topic, 100))] == [True] * 100

    kafka_broker.allow("stranger", ("DESCRIBE", "TOPIC", topic), ("DESCRIBE", "TOPIC", absent))
    with pytest.raises(TransportError, match=f"{absent} does not exist and cannot be created"):
        stranger.ensure_topics([absent], create=True)
    with pytest.raises(TransportError, match="GroupAuthorizationFailed"):
        drain(stranger.source([topic]), 1)
    with pytest.raises(TransportError, match="TopicAuthorizationFailed"):
        drain(stranger.reader([topic], {}), 1)
    assert "TopicAuthorizationFailed" in sink.deliver(numbered(topic, 1))[0].cause

    kafka_broker.allow("stranger", ("WRITE", "TOPIC", topic))
    until(lambda: sink.deliver(numbered(topic, 1)) == [])
