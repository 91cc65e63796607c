"""What managed services ask for: OAuth tokens, MSK's signed ones, and Event Hubs' timeouts."""

import base64
import logging
import os
import re
import time
import tomllib
import uuid
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote_plus, urlsplit

import pytest
from pydantic import ValidationError

from harness.polling import drain, numbered, until
from harness.programs import ROOT
from harness.stand_ins import stand_in
from monitor.settings import KafkaSettings
from monitor.transport.base import TransportError
from monitor.transport.kafka import KafkaTransport, tokens
from monitor.transport.kafka.connection import connection_options

SECRET = "hunter2+/:= é"
MSK = {"security_protocol": "SASL_SSL", "sasl_mechanism": "AWS_MSK_IAM", "aws_region": "eu-west-1"}


@pytest.fixture
def issuer(kafka_security, caplog):
    """A token endpoint. The scope that a client asks for becomes its token's audience."""
    caplog.set_level(logging.INFO)
    state = SimpleNamespace(seconds=600, fault=None, issued=[])

    def answer(request, body):
        basic = base64.b64decode(request.headers["Authorization"].removeprefix("Basic ")).decode()
        (user, secret), form = map(unquote_plus, basic.split(":")), parse_qs(body.decode())
        if state.fault:
            return state.fault
        if secret != SECRET or form["grant_type"] != ["client_credentials"]:
            return 401, {"error": "invalid_client", "error_description": f"{secret} is wrong"}
        state.issued.append(kafka_security.signer.token(user, form["scope"][0], state.seconds))
        return 200, {"access_token": state.issued[-1], "expires_in": str(state.seconds)}

    with stand_in(answer) as url:
        state.options = {
            "security_protocol": "SASL_SSL",
            "ssl_cafile": kafka_security.authority,
            "sasl_mechanism": "OAUTHBEARER",
            "sasl_username": "client",
            "sasl_password": SECRET,
            "oauth_token_url": url,
            "oauth_scope": "kafka",
        }
        yield state
    logged = " ".join(entry.getMessage() for entry in caplog.get_records("call"))
    assert not any(secret in logged for secret in ["hunter2", *state.issued])


@pytest.fixture
def aws(monkeypatch):
    """Made-up credentials, and nowhere else to look for any."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    made_up = {"ACCESS_KEY_ID": "made-up", "SECRET_ACCESS_KEY": "hunter2", "EC2_METADATA_DISABLED": "true"}
    for name, value in (made_up | {"CONFIG_FILE": os.devnull, "SHARED_CREDENTIALS_FILE": os.devnull}).items():
        monkeypatch.setenv(f"AWS_{name}", value)


def provider(**options):
    return connection_options(KafkaSettings(bootstrap_servers="unused:1", **options))["sasl_oauth_token_provider"]


@pytest.mark.slow
def test_oauth_clients_outlive_their_tokens_and_an_outage_of_the_issuer(kafka_broker, issuer):
    topic, issuer.seconds = kafka_broker.create_topic(), 3
    kafka_broker.allow("client", ("READ", "TOPIC", topic), ("WRITE", "TOPIC", topic), ("READ", "GROUP", topic))
    options = issuer.options | {"group_id": topic, "oauth_extensions": {"logicalCluster": "lkc-1"}}
    with closing(KafkaTransport(KafkaSettings(bootstrap_servers=kafka_broker.address("SASL_SSL"), **options))) as bus:
        sink, source, offsets = bus.sink(), bus.source([topic]), []

        def one_more():
            until(lambda: not sink.deliver(numbered(topic, 1)))
            offsets.extend(message.offset for message in drain(source, 1))
            time.sleep(0.1)

        until(lambda: one_more() or len(issuer.issued) >= 3)
        issuer.fault = (503, b"")
        until(lambda: source.poll(0.1) == [] and not bus.reachable())
        expired = time.monotonic() + 2  # by then the broker has dropped every connection
        until(lambda: source.poll(0.1) == [] and time.monotonic() > expired)
        issuer.fault = None
        one_more()
        assert offsets == list(range(len(offsets)))


def test_a_token_that_the_broker_refuses_is_named(kafka_broker, issuer, aws):
    for options in (issuer.options | {"oauth_scope": "other"}, MSK | {"ssl_cafile": issuer.options["ssl_cafile"]}):
        with pytest.raises(TransportError, match="the broker refuses the token"):
            KafkaTransport(KafkaSettings(bootstrap_servers=kafka_broker.address("SASL_SSL"), **options))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (None, "HTTP 401, invalid_client. Check kafka.sasl_username"),
        ((502, b"<html>"), "HTTP 502"),
        ((200, b"<html>"), "not JSON with an access_token"),
        ((200, {"access_token": None}), "not JSON with an access_token"),
    ],
)
def test_a_token_that_cannot_be_had_is_named_without_the_secret(issuer, fault, cause):
    issuer.fault = fault
    with pytest.raises(TransportError, match=cause) as caught:
        provider(**issuer.options | {"sasl_password": "hunter2"}).current()
    assert "hunter2" not in str(caught.value)


def test_a_token_is_shared_renewed_halfway_and_kept_while_the_issuer_is_away(issuer, monkeypatch):
    clock = SimpleNamespace(now=1_000)
    monkeypatch.setattr(tokens, "time", SimpleNamespace(monotonic=lambda: clock.now))
    source = provider(**issuer.options)

    def issued_by(now):
        clock.now = 1_000 + now
        assert source.current() == issuer.issued[-1]
        return len(issuer.issued)

    assert [issued_by(now) for now in (0, 299, 301)] == [1, 1, 2]
    issuer.fault = (503, b"")
    assert issued_by(900) == 2
    with pytest.raises(TransportError, match="HTTP 503"):
        issued_by(903)
    issuer.fault = None
    assert issued_by(906) == 3


def test_msk_gets_a_request_signed_for_its_region(aws, monkeypatch):
    url = urlsplit(base64.urlsafe_b64decode(provider(**MSK).current() + "==").decode())
    query = parse_qs(url.query)
    assert (url.netloc, query["Action"]) == ("kafka.eu-west-1.amazonaws.com", ["kafka-cluster:Connect"])
    assert re.fullmatch(r"made-up/\d{8}/eu-west-1/kafka-cluster/aws4_request", query["X-Amz-Credential"][0])
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(TransportError, match="no AWS credentials"):
        provider(**MSK).current()


def test_event_hubs_gets_its_own_defaults_which_yield_to_the_users():
    hubs = "loans.servicebus.windows.net:9093"
    settings = KafkaSettings(bootstrap_servers=hubs, consumer={"session_timeout_ms": 45_000})
    for client in (settings.consumer, settings.producer):
        assert 20_000 < client.request_timeout_ms < client.connections_max_idle_ms < 240_000
    assert (settings.producer.max_request_size, settings.consumer.session_timeout_ms) == (1_000_000, 45_000)
    quick = KafkaSettings(bootstrap_servers=hubs, producer={"delivery_timeout_ms": 9_000}).producer
    assert (quick.delivery_timeout_ms, quick.request_timeout_ms) == (9_000, 8_000)
    assert KafkaSettings(bootstrap_servers="kafka:9093").consumer.request_timeout_ms == 8_000


def test_event_hubs_defaults_work_on_apache_kafka(kafka_broker):
    suited = KafkaSettings(bootstrap_servers="loans.servicebus.windows.net:9093", group_id=uuid.uuid4().hex)
    topic, here = kafka_broker.create_topic(), {"bootstrap_servers": kafka_broker.bootstrap_servers}
    with closing(KafkaTransport(suited.model_copy(update=here))) as bus:
        assert bus.sink().deliver(numbered(topic, 3)) == []
        assert len(drain(bus.source([topic]), 3)) == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (MSK | {"aws_region": None}, "aws_region go together"),
        (MSK | {"sasl_username": "u"}, "takes no user name"),
        ({"oauth_token_url": "https://issuer/token"}, "oauth_token_url go together"),
        ({"oauth_scope": "kafka"}, "need oauth_token_url"),
        ({"oauth_extensions": {"a": "b\x01"}}, "oauth_extensions"),
    ],
)
def test_settings_that_cannot_work_are_refused(options, cause):
    with pytest.raises(ValidationError, match=cause):
        KafkaSettings(bootstrap_servers="unused:1", **options)


def test_the_manuals_settings_for_managed_services_load():
    section = (ROOT / "docs/guides/access.md").read_text().partition("## Managed Kafka")[2].partition("\n## ")[0]
    examples = [tomllib.loads(text)["kafka"] for text in re.findall(r"(?s)```toml\n(.*?)```", section)]
    for keys in examples:
        secret = {"sasl_password": "secret"} if keys.pop("sasl_password_file", None) else {}
        KafkaSettings(**keys | secret)
    assert {keys["sasl_mechanism"] for keys in examples} == {"PLAIN", "OAUTHBEARER", "AWS_MSK_IAM"}
