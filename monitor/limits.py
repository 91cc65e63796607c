"""How large a message or a request may be. docs/limits.md states these for users."""

MAX_MESSAGE_BYTES = 8 * 2**20  # a Kafka value, or an HTTP body
MAX_NESTING = 32
MAX_ROWS_PER_MESSAGE = 1_000  # also of one HTTP request
