"""What a worker remembers of its input topics, so that it knows one that was made again while it was away."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from monitor.snapshots.files import open_files

_NOTE = "topics.json"


class KnownTopics:
    """Without the note, a topic that was made again is still read, by `kafka.start_from`, but not reported."""

    def __init__(self, folder: Path, report: Callable[[str], None]) -> None:
        self._files, self._report = open_files(str(folder), {}), report
        self.identities: dict[str, str] = {}
        with suppress(OSError, msgspec.DecodeError):
            self.identities = msgspec.json.decode(self._files.read(_NOTE) or b"{}", type=dict[str, str])

    def follow(self, identities: dict[str, str], remade: set[str]) -> None:
        for topic in remade:
            self._report(topic)
        if not identities.items() <= self.identities.items():
            self.identities = self.identities | identities
            with suppress(OSError):
                self._files.write(_NOTE, msgspec.json.encode(self.identities))
