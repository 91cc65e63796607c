"""Saying where a value is: a dotted path, or JMESPath with a few functions for what logs wrap in text."""

import base64
import csv
import io
import math
import re
from collections.abc import Callable, Iterator
from itertools import islice, takewhile
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter

from reference.core import limits
from reference.core.documents import parse_json
from reference.core.errors import InputError, quoted

Getter = Callable[[Any], Any]

_SYNTAX = re.compile(r"""[][(){}|&*"'`]|[=!<>]=|^@$""")  # without any of it, a text is a dotted path
_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE][+-]?\d+)?", re.ASCII)
_BUILDS = {"multi_select_dict", "multi_select_list", "function_expression", "literal"}
_VALUES_A_STEP, _CHARACTERS_A_STEP = 16, 128
_MOST_LEVELS = 2 * limits.MAX_NESTING


def getter(text: str) -> Getter:
    """Raises `ValueError` if the text is neither kind. The result raises `InputError` if a document does not suit it.

    >>> message = {"rows": [[1, 2]], "body": '{"scores": [0.1, 0.9]}'}
    >>> getter("rows.0.1")(message), getter("max(from_json(body).scores)")(message)
    (2, 0.9)
    """
    if len(text) > limits.MAX_EXPRESSION_LENGTH:
        raise ValueError(f"has {len(text):,} characters; the limit is {limits.MAX_EXPRESSION_LENGTH:,}")
    if is_dotted(text):
        return _dotted(text)
    tree = _parsed(text)

    def get(document: Any) -> Any:
        try:
            return _Interpreter(_OPTIONS).visit(tree, document)
        except JMESPathTypeError as error:  # its own text holds the value, which may be private
            raise InputError(f"{error.function_name}() cannot take {error.actual_type} in {quoted(text)}") from None
        except InputError:
            raise
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"{quoted(text)} cannot be worked out ({type(error).__name__})") from None

    return get


def is_dotted(text: str) -> bool:
    return not _SYNTAX.search(text)


def paths_in(text: str) -> list[str]:
    """The dotted paths that a text starts from.

    >>> paths_in("a.0"), paths_in("{no: out.p0, yes: exp(p1)}")
    (['a.0'], ['out.p0', 'p1'])
    """
    return [text] if is_dotted(text) else list(_paths(_parsed(text)))


def _paths(node: dict[str, Any]) -> Iterator[str]:
    children = _children(node)
    if node["type"] == "field":
        yield node["value"]
    elif node["type"] == "subexpression" and children[0]["type"] == "field":
        keys = [child["value"] for child in takewhile(lambda child: child["type"] == "field", children)]
        inner = list(_paths(children[len(keys)])) if len(keys) < len(children) else []
        yield from [".".join([*keys, path]) for path in inner] or [".".join(keys)]
    elif node["type"] != "expref":
        goes_deeper = node["type"].endswith(("subexpression", "index_expression", "projection", "pipe"))
        for child in children[:1] if goes_deeper else children:
            yield from _paths(child)


def _dotted(path: str) -> Getter:
    if path != "." and not all(path.split(".")):
        raise ValueError('must be a dotted path such as "request.inputs", "." for the whole message, or JMESPath')
    steps = [(key, int(key) if key.isdecimal() else None) for key in path.split(".") if key]

    def get(value: Any) -> Any:
        for key, index in steps:
            if type(value) is dict:
                value = value.get(key)
            elif type(value) is list and index is not None and index < len(value):
                value = value[index]
            else:
                return None
        return value

    return get


def _parsed(text: str) -> dict[str, Any]:
    too_deep = ValueError(f"is nested more than {limits.MAX_NESTING} levels deep")
    try:
        tree: dict[str, Any] = jmespath.compile(text).parsed
    except RecursionError:
        raise too_deep from None
    except (JMESPathError, ValueError, TypeError, LookupError) as error:
        where = f" at character {error.lex_position + 1}" if hasattr(error, "lex_position") else ""
        raise ValueError(f'is not JMESPath{where}. Put a key with odd characters in double quotes: "P(yes)"') from None
    level = [tree]
    for _ in range(limits.MAX_NESTING):
        for node in level:
            if node["type"] == "function_expression" and node["value"] not in _Functions.FUNCTION_TABLE:
                raise ValueError('calls an unknown function. Put a key with brackets in double quotes: "P(yes)"')
            arguments = node["children"] if node["type"] == "function_expression" else []
            if any(child["type"] == "expref" and child not in arguments for child in _children(node)):
                raise ValueError("has an & outside of a function's arguments")
        if not (level := [child for node in level for child in _children(node)]):
            return tree
    raise too_deep


def _children(node: dict[str, Any]) -> list[dict[str, Any]]:
    return [child for child in node["children"] if isinstance(child, dict)]


class _Interpreter(TreeInterpreter):  # type: ignore[misc]
    """Counts its work, and the size of what it builds: a few characters of JMESPath can double a value many times."""

    _steps = 0

    def visit(self, node: dict[str, Any], value: Any) -> Any:
        kind = node["type"]
        result = getattr(self, "visit_" + kind)(node, value)
        self._spend(1 + len(result) // _VALUES_A_STEP if type(result) is list else 1)
        if kind in _BUILDS:
            self._weigh(result, _MOST_LEVELS)
        return result

    def _weigh(self, value: Any, levels: int) -> None:
        if type(value) is str:
            self._spend(1 + len(value) // _CHARACTERS_A_STEP)
        elif type(value) is dict or type(value) is list:
            if not levels:
                raise InputError(f"an expression's result is nested more than {_MOST_LEVELS} levels deep")
            members = value.values() if type(value) is dict else value
            keys = sum(map(len, value)) if type(value) is dict else 0
            self._spend(1 + len(members) // _VALUES_A_STEP + keys // _CHARACTERS_A_STEP)
            if not _SMALL.issuperset(map(type, members)):
                for member in members:
                    if type(member) not in _SMALL and (type(member) is not str or len(member) > _VALUES_A_STEP):
                        self._weigh(member, levels - 1)
        elif type(value) not in _SMALL:
            raise InputError("an expression's result is not JSON")

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.MAX_EXPRESSION_STEPS:
            raise InputError(f"an expression takes more than {limits.MAX_EXPRESSION_STEPS:,} steps, the limit")


_SMALL = {int, float, bool, type(None)}


def _takes(*types: list[str]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    decorator: Callable[[Callable[..., Any]], Callable[..., Any]] = signature(*({"types": own} for own in types))
    return decorator


class _Functions(Functions):  # type: ignore[misc]
    """What is not text passes through the decoders, since another export may have decoded it already."""

    @_takes([])
    def _func_from_json(self, text: Any) -> Any:
        return parse_json(text.encode()) if type(text) is str else text

    @_takes([])
    def _func_from_base64(self, text: Any) -> Any:
        try:
            return base64.b64decode("".join(text.split()), validate=True).decode() if type(text) is str else text
        except ValueError:
            raise InputError("a value is not UTF-8 text in base64") from None

    @_takes([])
    def _func_from_csv(self, text: Any) -> Any:
        return _csv_rows(text) if type(text) is str else text

    @_takes([])
    def _func_from_text(self, text: Any) -> Any:
        """JSON, JSON Lines or CSV."""
        if type(text) is not str or not text.lstrip().startswith(("{", "[")):
            return self._func_from_csv(text)
        try:
            return parse_json(text.encode())
        except InputError:
            return [parse_json(line.encode()) for line in _at_most(filter(str.strip, io.StringIO(text)))]

    @_takes(["array"], ["array"])
    def _func_to_object(self, keys: list[Any], values: list[Any]) -> dict[str, Any]:
        if len(keys) != len(values):
            raise InputError(f"to_object() has {len(keys):,} names for {len(values):,} values")
        return dict(zip(map(str, keys), values, strict=True))

    @_takes(["number", "null"])
    def _func_exp(self, number: float | None) -> float | None:
        return None if number is None else math.exp(number)

    @_takes(["string"], ["array-string"])
    def _func_join(self, separator: str, texts: list[str]) -> str:
        if len(separator) * len(texts) > limits.MAX_MESSAGE_BYTES:
            raise InputError(f"join() would give more than {limits.MAX_MESSAGE_BYTES:,} characters, the limit")
        return separator.join(texts)


_OPTIONS = Options(custom_functions=_Functions())


def _csv_rows(text: str) -> list[list[Any]]:
    if text.count(",") > limits.MAX_EXPRESSION_STEPS:
        raise InputError(f"a value has more than {limits.MAX_EXPRESSION_STEPS:,} cells of CSV, the limit")
    try:
        rows = _at_most(filter(None, csv.reader(io.StringIO(text, newline=""), skipinitialspace=True, strict=True)))
    except csv.Error:
        raise InputError("a value is not CSV: look for a quote that is not closed, or a very long cell") from None
    return [[_cell(cell.strip()) for cell in row] for row in rows]


def _cell(text: str) -> Any:
    if found := _JSON_NUMBER.fullmatch(text):
        return float(text) if found[2] or found[3] else int(text)
    return text or None


def _at_most(lines: Iterator[Any]) -> list[Any]:
    if len(found := list(islice(lines, limits.MAX_ROWS_PER_MESSAGE + 1))) > limits.MAX_ROWS_PER_MESSAGE:
        raise InputError(f"a value has more than {limits.MAX_ROWS_PER_MESSAGE:,} lines, the limit for a message")
    return found
