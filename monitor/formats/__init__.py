"""Turning the input topic's bytes into records, one module a format."""

from monitor.formats.base import Format
from monitor.formats.json import JsonFormat
from monitor.formats.pairs import JsonPairs
from monitor.formats.paths import Paths, to_record
from monitor.settings import Settings
from monitor.transport.base import Transport
from reference.core import InputError

__all__ = ["Format", "Paths", "make_format", "to_record"]


def make_format(settings: Settings, transport: Transport) -> Format:
    if settings.input.is_paired:
        from monitor.formats.oip import OipFormat  # only it needs protobuf

        requests, responses = settings.topics.input, settings.topics.consumed[-1]
        counts = transport.partition_count(requests), transport.partition_count(responses)
        if counts[0] != counts[1]:
            raise InputError(
                f"{requests} has {counts[0]} partitions and {responses} has {counts[1]}. "
                "Workers share the two by partition number, so give them the same count."
            )
        paired = OipFormat if settings.input.is_a_servers else JsonPairs
        return paired(settings.input, requests, responses, counts[0])
    if settings.input.registry_url:
        try:
            from monitor.formats.registry import RegistryFormat
        except ModuleNotFoundError as error:
            raise InputError(
                f'A schema registry needs the extra `registry`: pip install ".[registry]" in a clone ({error})'
            ) from None
        return RegistryFormat(settings.input)
    return JsonFormat(settings.input)
