"""Errors, limits, options and array types: the words that every other package uses."""

from reference.core.arrays import Bools, Cells, Floats, Ints, chunks, squash
from reference.core.documents import check_nesting, kind, parse_json, too_large
from reference.core.errors import InputError, Problem, quoted
from reference.core.files import own_file, own_folder, replacing
from reference.core.limits import (
    MAX_CLASSES,
    MAX_FEATURES,
    MAX_MESSAGE_BYTES,
    MAX_NAME_LENGTH,
    MAX_NESTING,
    MAX_ROWS,
    MAX_ROWS_PER_MESSAGE,
)
from reference.core.options import Choices, ColumnNames, Flag, Options, Policy, Reading, ReferenceOptions
from reference.core.schema import Feature, Schema
from reference.core.values import (
    NO_CLASS,
    as_category,
    as_id,
    as_name,
    as_names,
    as_numbers,
    as_time,
    as_version,
    objects,
)

__all__ = [
    "MAX_CLASSES",
    "MAX_FEATURES",
    "MAX_MESSAGE_BYTES",
    "MAX_NAME_LENGTH",
    "MAX_NESTING",
    "MAX_ROWS",
    "MAX_ROWS_PER_MESSAGE",
    "NO_CLASS",
    "Bools",
    "Cells",
    "Choices",
    "ColumnNames",
    "Feature",
    "Flag",
    "Floats",
    "InputError",
    "Ints",
    "Options",
    "Policy",
    "Problem",
    "Reading",
    "ReferenceOptions",
    "Schema",
    "as_category",
    "as_id",
    "as_name",
    "as_names",
    "as_numbers",
    "as_time",
    "as_version",
    "check_nesting",
    "chunks",
    "kind",
    "objects",
    "own_file",
    "own_folder",
    "parse_json",
    "quoted",
    "replacing",
    "squash",
    "too_large",
]
