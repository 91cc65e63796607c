"""Large bodies all at once, and uploads that stall."""

import http.client
import json
import logging
import socket
from contextlib import ExitStack

import pytest

from harness.monitors import InMemory
from harness.traffic import traffic
from monitor.web import bodies as intake

RECORD = json.dumps(traffic(1, seed=1)[0][0]).encode()


@pytest.fixture
def run(tmp_path, loans_snapshot):
    return InMemory(tmp_path, loans_snapshot)


def begin(stack, run, length, sent):
    address = run.service.api_address
    connection = stack.enter_context(socket.create_connection((address.host, address.port), timeout=60))
    connection.sendall(b"POST /v1/score HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n%b" % (length, sent))
    return connection


def reply(connection):
    (response := http.client.HTTPResponse(connection)).begin()
    response.read()
    return response.status, response.getheader("retry-after")


def test_large_bodies_past_the_bound_get_503_while_small_ones_and_later_ones_are_answered(run):
    body = RECORD.ljust(8_000_000)
    with run.running("worker"), ExitStack() as stack:
        uploads = [begin(stack, run, len(body), body[:-1]) for _ in range(12)]
        assert reply(begin(stack, run, len(RECORD), RECORD))[0] == 200
        for upload in uploads:
            upload.sendall(body[-1:])
        replies = list(map(reply, uploads))
        assert (set(replies), replies.count((200, None)) <= 3) == ({(200, None), (503, "1")}, True)
        assert reply(begin(stack, run, len(body), body))[0] == 200


def test_uploads_that_stall_or_break_off_time_out_with_one_line(run, monkeypatch, caplog):
    monkeypatch.setattr(intake, "SILENT_SECONDS", 0.3)
    with run.running("worker"), ExitStack() as stack:
        uploads = [begin(stack, run, 1000, b"{") for _ in range(64)]
        uploads.pop().close()
        assert {reply(upload)[0] for upload in uploads} == {408}
    (line,) = [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert ("did not arrive in time" in line.message, line.exc_info) == (True, None)


def test_stopping_does_not_wait_for_a_stalled_upload(run, monkeypatch):
    monkeypatch.setattr(intake, "SILENT_SECONDS", 3600)
    with ExitStack() as stack:
        with run.running("worker"):
            upload = begin(stack, run, 1000, b"{")
            assert reply(begin(stack, run, len(RECORD), RECORD))[0] == 200
        assert reply(upload)[0] == 503
