"""A POST to /v1/events: header lines, an empty line and the body. What it gives is then read as a worker would."""

import json

from harness.pairs import TYPE, half
from monitor.formats.cloudevents import from_http, from_kafka
from monitor.formats.oip import OipFormat
from monitor.settings import InputSettings
from tests.fuzz._json_values import mutate  # noqa: F401

SETTINGS = InputSettings(format="kserve")


def seeds():
    asked = {"specversion": "1.0", "id": "a", "type": f"{TYPE}request", "n": 1, "data": {"instances": [[1, 2]]}}
    answered = asked | {"type": f"{TYPE}response", "data": '{"predictions": [1]}'}
    encoded = asked | {"requestid": "b", "data": None, "data_base64": "eyJpbnN0YW5jZXMiOiBbMV19"}
    yield f'content-type:application/json\nce-id:a%20b\nce-type:{TYPE}request\n\n{{"instances": [1]}}'.encode()
    for event in (asked, answered, encoded):
        yield f"content-type:application/cloudevents+json\n\n{json.dumps(event)}".encode()
    yield f"content-type:application/cloudevents-batch+json\n\n{json.dumps([asked, answered])}".encode()


def run(data):
    head, _, body = data.partition(b"\n\n")
    lines = [line.partition(b":")[::2] for line in head.split(b"\n")]
    reader = OipFormat(SETTINGS, "in", "in", 1)
    reader.decode([half("in", body, headers=[(name.decode(errors="replace"), value) for name, value in lines])])
    events = from_http({name.decode("latin-1").lower(): value.decode("latin-1") for name, value in lines}, body)
    for offset, event in enumerate(events, 1):
        message = half("in", event.data, offset, key=event.id.encode(), headers=event.kafka_headers())
        read = from_kafka(message.headers, message.value)
        assert (read.id, read.side) == (event.id, event.side)
        reader.decode([message])
    reader.finished_offsets()
