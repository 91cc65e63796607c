"""A process that is replaced while clients hold connections to it."""

import contextlib
import http.client
import threading

from fastapi import FastAPI

from harness.polling import until
from monitor.settings import Listen
from monitor.web import server


def test_a_client_on_a_kept_connection_is_sent_to_the_successor_and_loses_no_request(monkeypatch):
    monkeypatch.setattr(server, "QUIET_SECONDS", 60)  # so that a pause of the machine is not taken for quiet
    monkeypatch.setattr(server, "DRAIN_SECONDS", 2)
    app, statuses = FastAPI(), []
    app.post("/v1/events")(lambda: None)

    def post_until_sent_away(port):
        """As a model's logger does, it tries nothing twice."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            while not statuses or statuses[-1] == (200, None):
                connection.request("POST", "/v1/events")
                reply = connection.getresponse()
                reply.read()
                statuses.append((reply.status, reply.getheader("connection")))

    with server.serving(app, Listen("0.0.0.0", 0), "api.listen") as address:
        client = threading.Thread(target=post_until_sent_away, args=[address.port])
        client.start()
        until(lambda: len(statuses) > 3)
    client.join()
    assert statuses[-1] == (200, "close")
