"""A model server's requests and responses, as messages."""

import json

import numpy as np
from google.protobuf.internal.encoder import _VarintBytes as varint

from monitor.formats import make_format
from monitor.settings import Settings
from monitor.transport.memory import MemoryMessage, MemoryTransport

TYPE = "org.kubeflow.serving.inference."


def oip(partitions=(2, 2), responses="out", **options):
    transport = MemoryTransport()
    transport.create_topic("in", partitions[0])
    transport.create_topic("out", partitions[1])
    topics = {"input": "in", "responses": responses}
    options = {"format": "oip-v2", "classes": ["no", "yes"], "join_seconds": 10} | options
    return make_format(Settings(kafka={"bootstrap_servers": "x:1"}, topics=topics, input=options), transport)


def tensor(name, shape, data, datatype="FP64"):
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


def half(topic, body, offset=0, seconds=0, key=None, headers=(), partition=0):
    value = body if isinstance(body, bytes) else json.dumps(body).encode()
    return MemoryMessage(topic, partition, offset, seconds * 1000, key, value, headers)


def request(identity, offset=0, inputs=None, **rest):
    return half("in", {"id": identity, "inputs": inputs or [tensor("x", [1, 2], [1, 2])]}, offset, **rest)


def response(identity, offset=0, outputs=None, topic="out", **rest):
    body = {"id": identity, "model_version": "v1", "outputs": outputs or [tensor("predict", [1, 1], ["yes"])]}
    return half(topic, body, offset, **rest)


def joined(request, response, **options):
    """What two bodies under one key give."""
    return oip(**options).decode([half("in", request, key=b"a"), half("out", response, key=b"a")])


def field(number, content):
    """A protobuf field that holds text, bytes or a message."""
    content = content.encode() if isinstance(content, str) else content
    return varint(number << 3 | 2) + varint(len(content)) + content


def proto_tensor(name, datatype, shape, contents=b""):
    head = field(1, name) + field(2, datatype) + field(3, b"".join(map(varint, shape)))
    return field(5, head + (field(5, contents) if contents else b""))


def packed(values, kind):
    return np.array(values, kind).tobytes()


def binary_body(key, name, datatype, shape, raw):
    """With the protocol's binary extension."""
    described = {"name": name, "datatype": datatype, "shape": shape, "parameters": {"binary_data_size": len(raw)}}
    return json.dumps({key: [described]}).encode() + raw
