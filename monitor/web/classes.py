"""The classes on offer, with their descriptions, and the number key of each."""

import contextlib
import logging

import msgspec

from monitor.labels.browsing import added_classes
from monitor.labels.database import Database, Transaction
from monitor.labels.errors import DatabaseUnavailable
from monitor.labels.schema import fact
from monitor.settings import Settings
from monitor.snapshots.follower import Follower
from reference.core import as_name, quoted

log = logging.getLogger(__name__)
_DIGITS = tuple("1234567890")
_LISTED = 10


class Choice(msgspec.Struct):
    name: str
    key: str | None
    description: str | None
    new: bool  # a reviewer added it, and no snapshot has it yet


class Classes:
    def __init__(self, settings: Settings, database: Database, follower: Follower) -> None:
        self._database, self._follower, self._listed = database, follower, settings.reference.classes
        self._descriptions = {as_name(name): text for name, text in settings.review.descriptions.items()}
        self._fallback = settings.cases.fallback
        self.problem: str | None = None

    def check_fallback(self) -> None:
        """The classes come with the first snapshot, and may change. So a slip is reported, and not refused."""
        problem = None
        if self._fallback and self._follower.in_use and (known := self.known()) and self._fallback not in known:
            listed = ", ".join(map(quoted, known[:_LISTED])) + ", ..." * (len(known) > _LISTED)
            problem = (
                f"cases.fallback is {quoted(self._fallback)}, which is none of the classes ({listed}), and cases "
                "without an answer are decided so. Correct it or, if it is meant, add it to reference.classes."
            )
        if problem and problem != self.problem:
            log.error("%s", problem)
        self.problem = problem

    def known(self) -> list[str]:
        """To any version of the model, whether or not it has a label yet."""
        with self._database.read() as db:
            return self._known(db)

    def _known(self, db: Transaction) -> list[str]:
        snapshots = [in_use.main, *in_use.by_version.values()] if (in_use := self._follower.in_use) else []
        fitted = (name for one in snapshots for name in (*one.manifest.classes, *one.manifest.inputs.classes))
        return list(dict.fromkeys([*fitted, *(fact(db, "first_classes") or ()), *self._listed]))

    def offered(self) -> list[Choice]:
        with self._database.read() as db:
            known, stored = self._known(db), fact(db, "class_keys") or {}
            names = list(dict.fromkeys([*known, *added_classes(db)]))
        keys = with_keys(stored, names) if self._follower.in_use else stored
        if keys != stored:
            with contextlib.suppress(DatabaseUnavailable):  # on a full disk, the same keys are worked out again
                self._database.set_facts(class_keys=keys)
        choices = [
            Choice(name, keys.get(name), self._descriptions.get(name), at >= len(known))
            for at, name in enumerate(names)
        ]
        return sorted(
            choices, key=lambda one: (_DIGITS.index(one.key) if one.key else len(_DIGITS), one.name.casefold())
        )


def with_keys(keys: dict[str, str], names: list[str]) -> dict[str, str]:
    """A class keeps its key. That of a class which has gone is given away last. A class called 0 is on the key 0.

    >>> with_keys({"no": "1", "gone": "2", "yes": "3"}, ["0", "maybe", "no", "yes"])
    {'no': '1', 'gone': '2', 'yes': '3', '0': '0', 'maybe': '4'}
    """
    if len(names) > len(_DIGITS):
        return keys
    keys = dict(keys)
    for name in sorted((name for name in names if name not in keys), key=lambda name: name not in _DIGITS):
        free = [key for key in _DIGITS if key not in keys.values()]
        keys[name] = (
            name if name in free else free[0] if free else keys.pop(next(one for one in keys if one not in names))
        )
    return keys
