"""How a message's fields are described, for /docs and for docs/reference/messages.md."""

from msgspec import Meta


def about(description: str) -> Meta:
    return Meta(description=description)


def one_of(**meanings: str) -> Meta:
    """A field's values. They are not enforced, so that a later release's messages can still be read."""
    return Meta(extra_json_schema={"enum": list(meanings), "x-enumDescriptions": meanings})
