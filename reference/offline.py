"""The service's door to work on files: reading tables, fitting, and the analyses."""

from reference.analysis.evaluation import evaluate_rows
from reference.analysis.label_quality import MeasureOptions, copy_warnings, measure_rows
from reference.analysis.reports.tables import Grid, evaluation_tables, study_tables
from reference.analysis.study import Subject, blobs, run_study
from reference.data.column_types import decimal_advice, refuse_thousands_points
from reference.data.roles import batch_of
from reference.data.rows import ROW_ID_PREFIX, Rows, labeled_rows, row_names
from reference.data.splits import unit_hashes
from reference.data.training_rows import TRAINING_ID_PREFIX
from reference.fitting.calibration import Skipped
from reference.fitting.fit import fit_rows, fit_table
from reference.fitting.normal import Traffic, rebaselined
from reference.fitting.out_of_fold import Progress, part_of
from reference.fitting.scorer import has_outputs
from reference.fitting.training import fit_training, training_from_file
from reference.tables.files import read_table
from reference.tables.table import Table

__all__ = [
    "ROW_ID_PREFIX",
    "TRAINING_ID_PREFIX",
    "Grid",
    "MeasureOptions",
    "Progress",
    "Rows",
    "Skipped",
    "Subject",
    "Table",
    "Traffic",
    "batch_of",
    "blobs",
    "copy_warnings",
    "decimal_advice",
    "evaluate_rows",
    "evaluation_tables",
    "fit_rows",
    "fit_table",
    "fit_training",
    "has_outputs",
    "labeled_rows",
    "measure_rows",
    "part_of",
    "read_table",
    "rebaselined",
    "refuse_thousands_points",
    "row_names",
    "run_study",
    "study_tables",
    "training_from_file",
    "unit_hashes",
]
