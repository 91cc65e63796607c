"""An expression and a message, on a line each."""

import msgspec

from reference import InputError
from reference.core import parse_json
from reference.data.logs.expressions import getter, paths_in

MESSAGE = '{"a": [1, 2.5, "x", null], "b": {"c": "MSwy", "d": "[{\\"e\\": 1}]"}, "f": "g,h\\n1,2"}'
EXPRESSIONS = [
    "b.c",
    "a.0",
    "from_csv(from_base64(b.c))",
    "from_text(f) | to_object([0], [1])",
    "{x: from_json(b.d)[?e > `0`].e | map(&exp(@), @), y: join('-', keys(b))}",
    "a[::-1] | [sort_by([:0], &@), max([2:]), to_string(@), !b.* || merge(`{}`, {a: ceil([2])})]",
]


def seeds():
    return [f"{text}\n{MESSAGE}".encode() for text in EXPRESSIONS]


def run(data):
    line, _, message = data.partition(b"\n")
    try:
        get = getter(text := line.decode())
    except ValueError as error:
        raise InputError(str(error)) from None
    paths_in(text)
    msgspec.json.encode(get(parse_json(message)))
