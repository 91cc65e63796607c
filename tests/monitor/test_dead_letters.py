import base64
import json

import pytest

from monitor.messages.dead_letter import Unreadable, dead_letter
from monitor.settings import Settings
from monitor.transport.memory import MemoryMessage
from reference.core import Problem

POINTER_FIELDS = {"version", "id", "decision", "error", "reason", "source"}


def write(value=b"{", *, error="not JSON", got=None, identity=None, privacy="full", headers=(), **options):
    settings = Settings(kafka={"bootstrap_servers": "x:1"}, topics={"input": "in"}, privacy={"dead_letters": privacy})
    message = MemoryMessage("in", 2, 7, 1234, b"k", value, headers)
    return dead_letter(Unreadable(message, Problem(error, got), "invalid", identity), settings, **options)


def test_a_letter_holds_the_cause_the_position_and_the_original():
    letter = write(headers=[("trace", b"t"), ("empty", None)])
    assert (letter.topic, letter.key) == ("in.dead-letter", b"in:2:7")
    assert json.loads(letter.value) == {
        "version": 1,
        "id": "in:2:7",
        "decision": "invalid",
        "error": "not JSON",
        "reason": "invalid",
        "source": {"topic": "in", "partition": 2, "offset": 7, "timestamp": 1234},
        "encoding": "utf-8",
        "key": "k",
        "headers": [["trace", "t"], ["empty", None]],
        "value": "{",
    }


def test_no_credential_in_a_header_is_copied():
    names = ["Authorization", "proxy-authorization", "Cookie", "X-Api-Key", "ce_authtoken", "client_secret", "author"]
    assert json.loads(write(headers=[(name, b"value") for name in names]).value)["headers"] == [["author", "value"]]


@pytest.mark.parametrize("privacy", [{"features": []}, {"context": False}])
def test_once_privacy_hides_anything_a_letter_is_a_pointer(privacy):
    settings = Settings(kafka={"bootstrap_servers": "x:1"}, topics={"input": "in"}, privacy=privacy)
    unreadable = Unreadable(MemoryMessage("in", 2, 7, 1234, b"k", b"Ada"), Problem("not JSON", '"Ada"'))
    assert b"Ada" not in dead_letter(unreadable, settings).value


def test_a_letter_is_keyed_by_the_records_own_id():
    assert write(identity="é1").key == "é1".encode()


def test_bytes_that_are_not_text_are_base64():
    letter = json.loads(write(b"\xff\x00").value)
    assert letter["encoding"] == "base64"
    assert (base64.b64decode(letter["key"]), base64.b64decode(letter["value"])) == (b"k", b"\xff\x00")


def test_a_private_letter_holds_no_value_even_in_its_error():
    letter = json.loads(write(b"Ada", error='"a: got b" is not a number', got='"Ada"', privacy="pointer").value)
    assert set(letter) == POINTER_FIELDS
    assert letter["error"] == '"a: got b" is not a number'


@pytest.mark.parametrize(
    "options",
    [
        {"value": b"x" * 1_048_000},
        {"value": b"\x01" * 200_000},  # six bytes each in JSON
        {"value": b"\xff" * 800_000},
        {"headers": [("big", b"x" * 1_000_000)]},
        {"pointer_only": True, "error": "\ud800" + "long " * 100_000},
    ],
)
def test_an_original_that_does_not_fit_is_left_out(options):
    letter = write(**options)
    assert set(json.loads(letter.value)) == POINTER_FIELDS
    assert len(letter.value) < 2_000
