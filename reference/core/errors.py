"""The one exception that blames the input rather than the program."""


class InputError(ValueError):
    """A table, record, setting or snapshot cannot be used. The message says what, where and what to do."""


def quoted(value: object, limit: int = 60) -> str:
    """A user's value as it may appear in a message: on one line, short, and with no control characters.

    >>> print(quoted("two\\nlines"))
    "two\\nlines"
    """
    text = str(value)
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text[:limit])
    return f'"{shown}{"..." if len(text) > limit else ""}"'
