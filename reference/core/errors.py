"""The one exception that blames the input rather than the program."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """What is wrong with a record. A value from the record is kept apart, so that it can be left out for privacy.

    >>> problem = Problem("age must be a number", got='"old"')
    >>> str(problem), problem.cause
    ('age must be a number: got "old"', 'age must be a number')
    """

    cause: str
    got: str | None = None
    feature: str | None = None  # that is to blame

    def __str__(self) -> str:
        return self.cause if self.got is None else f"{self.cause}: got {self.got}"


class InputError(ValueError):
    """A table, record, setting or snapshot cannot be used. The message says what, where and what to do."""

    def __init__(self, cause: str = "", *, got: str | None = None) -> None:
        self.problem = Problem(cause, got)
        super().__init__(str(self.problem))


def quoted(value: object, limit: int = 60) -> str:
    """A user's value as it may appear in a message: on one line, short, and with no control characters.

    >>> print(quoted("two\\nlines"))
    "two\\nlines"
    """
    text = str(value)
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text[:limit])
    return f'"{shown}{"..." if len(text) > limit else ""}"'
