"""Errors, limits, options and array types: the words that every other package uses."""

from reference.core.arrays import Bools, Cells, Floats, Ints, chunks, squash
from reference.core.errors import InputError, Problem, quoted
from reference.core.files import own_file, own_folder, replacing
from reference.core.limits import MAX_CLASSES, MAX_FEATURES, MAX_NAME_LENGTH, MAX_ROWS
from reference.core.options import Choices, ColumnNames, Flag, Options, Policy, Reading, ReferenceOptions
from reference.core.schema import Feature, Schema
from reference.core.values import as_category, as_id, as_name, as_names, as_numbers, as_time, as_version, objects

__all__ = [
    "MAX_CLASSES",
    "MAX_FEATURES",
    "MAX_NAME_LENGTH",
    "MAX_ROWS",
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
    "chunks",
    "objects",
    "own_file",
    "own_folder",
    "quoted",
    "replacing",
    "squash",
]
