"""Which labeled records may be fitted. A broken value would teach the snapshot that it is sound."""

from collections.abc import Sequence

from monitor.messages.record import Record
from monitor.store.changes import SILENT_SECONDS, Known


class Soundness:
    def __init__(self, known: Sequence[Known] = ()) -> None:
        self._harmful = [one for one in known if one.is_incident or one.expected]

    def allows(self, suspects: Sequence[str], record: Record | None, time: float) -> bool:
        """Only an incident keeps a record out, and not once it is said to be meant."""
        features = record.features if record and isinstance(record.features, dict) else {}
        return not any(self._is_broken(name, features.get(name) in (None, ""), time) for name in suspects)

    def _is_broken(self, feature: str, is_gap: bool, time: float) -> bool:
        """A gap is suspect by itself. Any other value is so only in an incident, whether or not that was noted."""
        begun = (one for one in reversed(self._harmful) if one.start.timestamp() <= time + SILENT_SECONDS)
        if (latest := next((one for one in begun if feature in one.last.columns), None)) is None:
            return not is_gap
        return latest.is_incident and (not is_gap or latest.is_open or time <= latest.last.last_seen.timestamp())
