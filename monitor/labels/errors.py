"""The two ways in which the database fails."""

from reference.core import InputError


class DatabaseUnavailable(OSError):
    """It cannot be used for now, as on a full disk, or while its server restarts."""


class DatabaseUnusable(InputError):
    """It is damaged, or cannot be opened. Scoring does not need it, and goes on."""
