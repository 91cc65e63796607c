"""Turning the input topic's bytes into records, one module a format."""

from monitor.formats.base import Format
from monitor.formats.json import JsonFormat
from monitor.formats.oip import OipFormat
from monitor.formats.paths import to_record
from monitor.settings import Settings
from monitor.transport.base import Transport
from reference.core import InputError

__all__ = ["Format", "make_format", "to_record"]


def make_format(settings: Settings, transport: Transport) -> Format:
    if settings.input.format == "oip-v2":
        requests, responses = settings.topics.consumed
        counts = transport.partition_count(requests), transport.partition_count(responses)
        if counts[0] != counts[1]:
            raise InputError(
                f"{requests} has {counts[0]} partitions and {responses} has {counts[1]}. "
                "A request meets its response only if both topics are partitioned alike."
            )
        return OipFormat(settings.input, requests, responses)
    if settings.input.format == "avro":
        try:
            from monitor.formats.avro import AvroFormat
        except ModuleNotFoundError as error:
            raise InputError(
                f'input.format = "avro" needs the extra `avro`: pip install ".[avro]" in a clone ({error})'
            ) from None
        return AvroFormat(settings.input)
    return JsonFormat(settings.input)
