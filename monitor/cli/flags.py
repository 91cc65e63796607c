"""Arguments and flags that several commands share. Those of a fit are made from the fields that declare them."""

import functools
import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from reference.core import Choices, ColumnNames, Flag, InputError, Reading, quoted
from reference.offline import Table, files_of, read_table

FILE = tuple(Reading.model_fields)  # the options of every command that reads a table
NAMES = tuple(ColumnNames.model_fields)
READING = (*FILE, *NAMES, "ignore", "categorical", "text", "distance", "seed")  # and of those that read a reference
TABLE = 'CSV, JSON Lines, Parquet or .xlsx: a file, a folder or pattern of parts, or "-" for standard input.'
Reference = Annotated[list[Path], typer.Argument(metavar="REFERENCE", help=f"Labeled rows. {TABLE}")]
Training = Annotated[Path | None, typer.Option(metavar="FILE", help="The model's training rows: features and labels.")]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A TOML file of settings. HARDNESS_* variables override it.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]
Since = Annotated[str | None, typer.Option(metavar="TIME", help="Such as 2026-03-02, 2026-03-02T14:05Z or 7d.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a self-contained report.")]


def read(path: Path | list[Path], reading: Reading) -> Table:
    return read_table(path, **dict(reading))


def files_in(*paths: Path | None) -> list[Path]:
    """Those that an output must not overwrite."""
    return [file for path in paths if path for file in files_of(path)]


Command = Callable[..., None]


def with_options(names: Collection[str], **defaults: Any) -> Callable[[Command], Command]:
    """Gives a command a flag for each of these fields, and passes them on in those of its arguments that hold them."""

    def decorate(command: Command) -> Command:
        parameters = dict(inspect.signature(command).parameters)
        kinds = {name: parameters.pop(name).annotation for name, own in [*parameters.items()] if _holds_choices(own)}
        fields = {
            argument: {name: field for name, field in kind.model_fields.items() if name in names}
            for argument, kind in kinds.items()
        }

        @functools.wraps(command)
        def run(**given: Any) -> None:
            for argument, kind in kinds.items():
                chosen = {name: _value(name, field, given.pop(name)) for name, field in fields[argument].items()}
                given[argument] = kind.of(**chosen)
            command(**given)

        each = (item for own in fields.values() for item in own.items())
        flags = [_parameter(name, field, defaults.get(name, field.default)) for name, field in each]
        own = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters.values()]
        run.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *flags)}
        return run

    return decorate


def _holds_choices(parameter: inspect.Parameter) -> bool:
    return inspect.isclass(parameter.annotation) and Choices in parameter.annotation.__mro__


def _flag(name: str, field: FieldInfo) -> Flag:
    flag = next(part for part in field.metadata if isinstance(part, Flag))
    return flag._replace(name=f"--{flag.name or name.replace('_', '-')}")


def _parameter(name: str, field: FieldInfo, default: Any) -> inspect.Parameter:
    flag, kind = _flag(name, field), _plain(field.annotation)
    if get_origin(kind) is Literal:  # checked by `Options`, whose error lists the choices
        flag, kind = flag._replace(help=f"{flag.help} One of: {', '.join(get_args(kind))}."), str
    elif get_origin(kind) in (tuple, dict):
        flag, kind, default = flag._replace(help=f"{flag.help} Repeatable."), list[str], None
    option = typer.Option(flag.name, help=flag.help, metavar=flag.metavar)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])


def _plain(kind: Any) -> Any:
    """Without `| None` and constraints."""
    is_wrapped = type(None) in get_args(kind) or get_origin(kind) is Annotated
    return _plain(get_args(kind)[0]) if is_wrapped else kind


def _value(name: str, field: FieldInfo, given: Any) -> Any:
    """A dict comes as KEY=VALUE. The key may itself hold an equals sign, as in <=50K=0.1."""
    if get_origin(field.annotation) is not dict:
        return given
    for pair in given or ():
        if not pair.rpartition("=")[0]:
            flag = _flag(name, field)
            raise InputError(f"{flag.name} takes {flag.metavar}; got {quoted(pair)}.")
    return {key: value for key, _, value in (pair.rpartition("=") for pair in given or ())}
