"""Confluent's serializers and a real schema registry, Apicurio, through its Confluent-compatible API."""

import json
import subprocess
import tarfile

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext

from harness.pairs import half
from harness.programs import ROOT, program
from harness.protobufs import LOAN, LOAN_AS_READ
from harness.servers import running, said
from monitor.formats import make_format
from monitor.settings import Settings
from monitor.transport.memory import MemoryTransport

VERSION = "2.6.13.Final"
FIELDS = {"id": "string", "features": {"type": "map", "values": "double"}}
AVRO = {"type": "record", "name": "Loan", "fields": [{"name": name, "type": kind} for name, kind in FIELDS.items()]}
JSON = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"}


@pytest.fixture
def apicurio(tmp_path):
    archive = ROOT / f".cache/apicurio-registry-app-{VERSION}-all.tar.gz"
    if not archive.exists():
        artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
        fetch = [program("mvn"), "-q", "-B", "dependency:copy", artifact, f"-DoutputDirectory={archive.parent}"]
        subprocess.run(fetch, cwd=tmp_path, check=True)
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    java = [program("java"), "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    java += ["-Dquarkus.http.host=127.0.0.1", "-Dquarkus.http.port=0", "-Dquarkus.oidc.tenant-enabled=false"]
    with running([*java, "-jar", *tmp_path.glob("*runner.jar")], tmp_path, "log") as server:
        yield said(server, tmp_path / "log", r"Listening on: (\S+)\s")[1] + "/apis/ccompat/v7"


@pytest.mark.slow
def test_what_confluents_serializers_register_and_write_is_read(apicurio):
    client, naming = SchemaRegistryClient({"url": apicurio}), {"subject.name.strategy": topic_subject_name_strategy}
    record = {"id": "a", "features": {"age": 41.0}}
    values = [
        AvroSerializer(client, json.dumps(AVRO), conf=naming)(record, SerializationContext("avro", "value")),
        client.register_schema("json-value", Schema(json.dumps(JSON), "JSON")).to_bytes(5)
        + json.dumps(record).encode(),
        ProtobufSerializer(type(LOAN), client, naming)(LOAN, SerializationContext("protobuf", "value")),
        (99).to_bytes(5) + b"unknown",
        b"\0\xff\0\0\1 junk",
        b"\1 junk that is long enough for a GUID",
    ]
    options = {"format": "registry", "registry_url": apicurio}
    settings = Settings(kafka={"bootstrap_servers": "x:1"}, topics={"input": "in"}, input=options)
    decoded = make_format(settings, MemoryTransport()).decode(
        [half("in", value, at) for at, value in enumerate(values)]
    )
    assert [letter.message.offset for letter in decoded.unreadable] == [3, 4, 5], decoded.unreadable
    assert [each.features for each in decoded.records] == [{"age": 41}, {"age": 41}, LOAN_AS_READ["features"]]
