"""Where an input message lies in Kafka."""

import msgspec

from monitor.transport.base import Message
from reference.core import MAX_NAME_LENGTH

REPLAYED_ID_HEADER = "hardness-id"


class Position(msgspec.Struct):
    """The `source` of a review message or a dead letter."""

    topic: str
    partition: int
    offset: int
    timestamp: int

    @classmethod
    def of(cls, message: Message) -> "Position":
        return cls(message.topic, message.partition, message.offset, message.timestamp)

    def __str__(self) -> str:
        return f"{self.topic}:{self.partition}:{self.offset}"


def default_id(message: Message) -> str:
    """The id of a record that has none: its position, or the position that it had before a replay."""
    for name, value in message.headers:
        if name == REPLAYED_ID_HEADER and value and len(value) <= 2 * MAX_NAME_LENGTH:
            return value.decode(errors="replace")
    return f"{message.topic}:{message.partition}:{message.offset}"
