"""Pictures, sound and PDFs: from where a browser may load each. The server itself fetches none."""

import logging
import mimetypes
import time
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec

from monitor.messages.record import Record, numbered, redacted
from monitor.settings import Settings
from monitor.snapshots.refresh.refit import media_columns
from monitor.web.pages import policy
from reference.core import InputError, Schema, as_id, as_names, objects
from reference.offline import Table, files_of, named_in, read_table, row_names

log = logging.getLogger(__name__)

LINK_SECONDS = 600
Kind = Literal["picture", "sound", "pdf"]
_KINDS: dict[str, Kind] = {"image": "picture", "audio": "sound", "application/pdf": "pdf"}


class Item(msgspec.Struct):
    address: str | None = None  # as the record gives it, unless it holds the file itself
    source: str | None = None  # for the browser
    kind: Kind | None = None  # None if the address does not say
    problem: str | None = None


class Media:
    def __init__(self, settings: Settings) -> None:
        self._settings, self.names = settings, settings.review.media
        self._places = [one.rstrip("/") + "/" for one in settings.review.media_origins]
        self._of_reference: dict[str, dict[str, Any]] = {}
        self._read_from: object = None
        self._sign = lru_cache(4_096)(self._sign_afresh)

    @property
    def is_fetched(self) -> bool:
        """Whether any comes from another server."""
        return bool(self.names and self._places)

    def policy(self) -> str:
        """For a page that shows them."""
        if not self.names:
            return policy()
        links = [urlsplit(link) for place in self._places if (link := self.item(f"{place}any").source)]
        sources = ["data:", *dict.fromkeys(f"{link.scheme}://{link.netloc}" for link in links)]
        return policy(img=sources, media=sources, connect=sources, frame=["blob:"], object=["blob:"])

    def values_in(self, record: Record) -> dict[str, Any]:
        """By the names in the settings, as far as `privacy` allows."""
        privacy = self._settings.privacy
        context = record.context if privacy.context and isinstance(record.context, dict) else {}
        features = numbered(redacted(numbered(record.features), privacy))
        given = {name.casefold(): one for name, one in (context | features).items()}
        return {name: given[name.casefold()] for name in self.names if name.casefold() in given}

    def values_in_reference(self, row: str) -> dict[str, Any]:
        return self._of_reference.get(row, {})

    def item(self, value: Any) -> Item:
        if not isinstance(value, str) or not (address := value.strip()):
            return Item(problem="It is missing." if value in (None, "") else "It is not an address.")
        if address[:5].lower() == "data:":
            kind = _kind(address[5:100].partition(",")[0].partition(";")[0].lower())
            return Item(None, address, kind) if kind else Item(problem="It is no picture, sound or PDF.")
        shown, kind = address[:2_000], _kind(mimetypes.guess_type(Path(address.partition("?")[0]).name)[0] or "")
        if not address.startswith(tuple(self._places)):
            return Item(shown, problem="It is not loaded, since its address is not under review.media_origins.")
        try:
            # The same link for a while, so that what was fetched ahead is used.
            is_signed = address.startswith("s3://")
            return Item(shown, self._sign(address, time.time() // (LINK_SECONDS / 2)) if is_signed else address, kind)
        except Exception as error:  # the client has exceptions of its own
            return Item(shown, problem=f"A link to it cannot be signed: {error}.")

    def read_reference(self, schema: Schema) -> None:
        """A snapshot holds no media, so those of its rows are taken from the file whenever that changes."""
        reference = self._settings.reference
        if not (self.names and reference.path):
            return
        try:
            state = [(part, part.stat().st_mtime_ns) for part in files_of(reference.path)]
            if state != self._read_from:
                self._read_from = state
                self._of_reference = _by_row(read_table(reference.path, **reference.reading), schema, self.names)
        except (InputError, OSError) as error:  # the refresh reports it
            log.debug("The reference's media cannot be read: %s", error)

    def _sign_afresh(self, address: str, _period: float) -> str:
        import fsspec

        store = self._settings.snapshots
        options = store.storage_options if store.url.startswith("s3://") or "://" not in store.url else {}
        options = options | {"config_kwargs": {"signature_version": "s3v4"} | options.get("config_kwargs", {})}
        return str(fsspec.filesystem("s3", **options).sign(address, expiration=LINK_SECONDS))


def _by_row(table: Table, schema: Schema, names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Rows that share an id are left out, since none may be shown with another's picture."""
    columns, column = media_columns(table, names), named_in(table, schema).id
    rows = row_names(as_names(table.columns[column], as_id) if column else objects([None] * len(table))).tolist()
    counts = Counter(rows)
    return {
        row: {name: table.columns[one][at] for name, one in columns.items()}
        for at, row in enumerate(rows)
        if counts[row] == 1
    }


def _kind(content_type: str) -> Kind | None:
    return _KINDS.get(content_type) or _KINDS.get(content_type.partition("/")[0])
