"""Files that only the leading curator may change."""

from collections.abc import Callable
from typing import Any, cast

from monitor.snapshots.files import Files

Fence = Callable[[], None]  # it raises OSError if this process may no longer write


class _Fenced:
    def __init__(self, files: Files, fence: Fence) -> None:
        self._files, self._fence = files, fence

    def __str__(self) -> str:
        return str(self._files)

    def __getattr__(self, name: str) -> Any:
        if name in ("write", "put", "remove"):
            self._fence()
        return getattr(self._files, name)


def fenced(files: Files, fence: Fence | None) -> Files:
    return cast(Files, _Fenced(files, fence)) if fence else files
