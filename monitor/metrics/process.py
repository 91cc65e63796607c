"""What a process says of itself, before it has a snapshot or any traffic."""

from collections.abc import Sequence
from importlib.metadata import version

from monitor.health import Health
from monitor.metrics import Registry


def export_process(registry: Registry, roles: Sequence[str], health: Health) -> None:
    info = registry.readings("role_info", "A role that this process plays, and its release.", ["role", "version"])
    info.set({(role, version("hardness-monitor")): 1 for role in roles})
    registry.gauge("broker_up", "1 if Kafka answered the latest probe.").set_function(lambda: health.broker_up)
