"""How large a reference may be. docs/limits.md states these for users."""

MAX_ROWS = 1_000_000
MAX_FEATURES = 4_096  # an embedding counts once for each of its numbers
MAX_CLASSES = 1_000
MAX_CELLS = 100_000_000  # rows × columns, of a table and of its encoded form
MAX_NAME_LENGTH = 256  # of an id or a class
