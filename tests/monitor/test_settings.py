import os
import pickle
import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from monitor.settings import Settings, load_settings
from reference.core.errors import InputError

MINIMAL = 'kafka.bootstrap_servers = "broker:9092"\ntopics.input = "loans"\n'
SASL = 'kafka.security_protocol = "SASL_SSL"\nkafka.sasl_mechanism = "PLAIN"\nkafka.sasl_username = "u"\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("HARDNESS_")]:
        monkeypatch.delenv(name)

    def load(text="", *, base=MINIMAL, encoding="utf-8", **variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"HARDNESS_{name}", value)
        path = tmp_path / "monitor.toml"
        path.write_text(base + text, encoding=encoding)
        return load_settings(path)

    return load


def test_everything_derives_from_the_input_topic(load):
    settings = load()
    assert (settings.name, settings.kafka.group_id) == ("loans", "hardness-monitor.loans")
    topics = settings.topics
    assert (topics.review, topics.labels, topics.dead_letter) == ("loans.review", "loans.labels", "loans.dead-letter")
    assert Path(settings.snapshots.url) == Path(".hardness-monitor/snapshots")


def test_a_name_replaces_the_input_topic_and_explicit_values_stay(load):
    settings = load('name = "v2"\ntopics.labels = "shared"\nstate.path = "/data"')
    assert (settings.topics.review, settings.topics.labels) == ("v2.review", "shared")
    assert settings.snapshots.url == "/data/snapshots"
    assert load().snapshots.url != settings.snapshots.url


def test_the_environment_overrides_single_keys_of_the_file(load):
    settings = load(
        "policy.audit_rate = 0.5\npolicy.review_rate = 0.3",
        POLICY__REVIEW_RATE="0.2",
        POLICY__MAX_MISS='{"Fraud": 0.1}',
        REFERENCE__IGNORE='["Zip"]',
        PRIVACY__FEATURES="[]",
        KAFKA__CONSUMER__SESSION_TIMEOUT_MS="7000",
        METRICS__LISTEN="0.0.0.0:0",
        API__TOKEN="12345",
        REFERENCE__MODEL_VERSION="1.10",
    )
    assert (settings.policy.audit_rate, settings.policy.review_rate) == (0.5, 0.2)
    assert settings.policy.max_miss == {"Fraud": 0.1}
    assert (settings.reference.ignore, settings.privacy.features) == (("Zip",), [])
    assert settings.kafka.consumer.session_timeout_ms == 7000
    assert (settings.metrics.listen.host, settings.metrics.listen.port) == ("0.0.0.0", 0)
    assert settings.api.token.get_secret_value() == "12345"
    assert settings.reference.model_version == "1.10"


def test_the_environment_alone_is_enough(load, monkeypatch):
    monkeypatch.setenv("HARDNESS_KAFKA__BOOTSTRAP_SERVERS", "a:1, b:2")
    monkeypatch.setenv("HARDNESS_TOPICS__INPUT", "t")
    assert load_settings(None).kafka.bootstrap_servers == "a:1,b:2"


@pytest.mark.parametrize("name", ["PRIVACY__FEATURE", "PRIVAZY__FEATURES", "KAFKA__CONSUMER__NOPE"])
def test_a_misspelt_variable_is_refused(load, name):
    with pytest.raises(InputError, match=f'"{name.split("__")[0].lower()}[a-z.]*" is not'):
        load(**{name: "[]"})


def test_empty_variables_and_those_of_kubernetes_are_ignored(load):
    plain = load()
    unknown = {
        "MONITOR_PORT": "tcp://x:1",
        "MONITOR__A_SERVICE_HOST": "x",
        "MONITOR__A_PORT_80_TCP": "x",
        "NOPE__X": "",
    }
    assert load(API__TOKEN="", **unknown) == plain


def test_settings_made_in_code_ignore_the_environment_and_are_frozen(monkeypatch):
    monkeypatch.setenv("HARDNESS_NAME", "other")
    settings = Settings(kafka={"bootstrap_servers": ["a:1", "b:2"]}, topics={"input": "t"})
    assert settings.name == "t"
    assert pickle.loads(pickle.dumps(settings)) == settings == Settings(**settings.model_dump())
    with pytest.raises(ValidationError):
        settings.policy.shadow = True


def test_a_byte_order_mark_changes_nothing(load):
    assert load(encoding="utf-8-sig") == load()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("policy.reveiw_rate = 0.1", '"policy.reveiw_rate" is not a setting; did you mean review_rate?'),
        ("[polcy]", "did you mean policy?"),
        ('_env_file = "x"', '"_env_file" is not a setting'),
        ("policy = 3", "policy must be a table"),
        ("policy.review_rate = 10", "policy.review_rate: Input should be less than or equal to 1"),
        ("policy.audit_rate = nan", "policy.audit_rate"),
        ("policy.max_miss.fraud = 2", "policy.max_miss.fraud"),
        ('topics.review = "loans"', "topics.input and topics.review"),
        ('topics.verdicts = "loans.labels"', "topics.labels and topics.verdicts"),
        ('name = "my model"', "topics.review, which derives from name"),
        ('topics.responses = "r"', "go together"),
        ('input.format = "oip-v2"', "topics.responses"),
        ('input.format = "registry"', "registry_url"),
        ('input.features = "a..b"', "input.features: must be a dotted path"),
        ('input.classes = [1, "1"]', "a class twice"),
        ('api.listen = "0.0.0.0:8464"', "set token"),
        ('api.listen = "[::]:8464"', "set token"),
        ('api.token = ""', "api.token"),
        ("metrics.listen = 9464", "metrics.listen: must be host:port"),
        ('metrics.listen = "localhost:70000"', "metrics.listen: must be host:port"),
        ("kafka.consumer.enable_auto_commit = true", "safe to change"),
        ('kafka.consumer.value_deserializer = "x"', "safe to change"),
        ("kafka.producer.acks = 0", "safe to change"),
        ("kafka.producer.delivery_timeout_ms = 5", "at least request_timeout_ms"),
        ('kafka.sasl_username = "u"', "need security_protocol"),
        (SASL, "needs sasl_mechanism, sasl_username and sasl_password"),
        ('kafka.ssl_cafile = "absent.pem"', "kafka.ssl_cafile"),
        (f"kafka.ssl_cafile = '{__file__}'", "need security_protocol"),
        ("= 1", "not valid TOML"),
    ],
)
def test_a_mistake_is_refused_by_name(load, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(text)


def test_missing_keys_are_named_with_their_variables(load):
    with pytest.raises(InputError, match=r"(?s)HARDNESS_KAFKA__BOOTSTRAP_SERVERS.*HARDNESS_TOPICS__INPUT"):
        load(base="")


def test_a_list_variable_that_is_not_json_is_refused_by_name(load):
    with pytest.raises(InputError, match=r"reference\.ignore.*JSON"):
        load(REFERENCE__IGNORE="a,b")


def test_an_unreadable_file_is_refused(load, tmp_path):
    with pytest.raises(InputError, match=r"absent\.toml cannot be read"):
        load_settings(tmp_path / "absent.toml")
    with pytest.raises(InputError, match="not UTF-8"):
        load(encoding="utf-16")


def test_a_secret_is_read_from_its_file_without_the_last_newline(load, tmp_path):
    (tmp_path / "secret").write_text(" hunter2\n")
    settings = load(f"{SASL}kafka.sasl_password_file = '{tmp_path}/secret'\napi.token_file = '{tmp_path}/secret'")
    assert settings.kafka.sasl_password.get_secret_value() == settings.api.token.get_secret_value() == " hunter2"
    with pytest.raises(InputError, match="not both"):
        load(f"api.token = 'other'\napi.token_file = '{tmp_path}/secret'")


def test_secrets_are_not_shown(load):
    settings = load(f'{SASL}kafka.sasl_password = "hunter2"\nsnapshots.storage_options.secret = "hunter2"')
    assert settings.snapshots.storage_options == {"secret": "hunter2"}
    assert "hunter2" not in f"{settings} {settings!r} {settings.model_dump()} {settings.model_dump_json()}"


@pytest.mark.parametrize(
    "text",
    [
        'kafka.sasl_password = "hunter2"',
        'kafka.sasl_pasword = "hunter2"',
        'api.token = ["hunter2"]',
        'api.token_file = "hunter2"',
        "api.token = hunter2",
        'snapshots.storage_options = "hunter2"',
        'input.format = "registry"\ninput.registry_url = "https://u:hunter2@registry"',
    ],
)
def test_errors_do_not_show_secrets(load, text):
    with pytest.raises(InputError) as caught:
        load(text)
    assert "hunter2" not in str(caught.value)
    assert caught.value.__cause__ is None
