"""The service's public module for work on files: reading tables, fitting, and the analyses."""

from reference.core.values import is_missing_number
from reference.data.columns.kinds import decimal_advice
from reference.data.columns.labels import labels_in
from reference.data.columns.model_outputs import plain_name, scale_of
from reference.data.columns.named import Named, overridden, require_named
from reference.data.columns.usual_names import PREDICTION_NAMES
from reference.data.logs.files import as_sent
from reference.data.nested import member
from reference.data.records import holds_records
from reference.data.roles import Roles, describe
from reference.data.rows import ROW_ID_PREFIX, Rows, labeled_rows, row_names, without_copies
from reference.data.splits import unit_hashes
from reference.data.tables.files import Part, TableFile, read_table
from reference.data.tables.sources import files_of
from reference.data.tables.table import Table, ThousandsPoints, table_of
from reference.data.times import Times
from reference.data.traffic import batch_of, named_in, outputs_in, versions_in
from reference.data.training_rows import TRAINING_ID_PREFIX
from reference.fitting.certificate import Skipped
from reference.fitting.common import SharedFit
from reference.fitting.fit import fit_rows, fit_table
from reference.fitting.normal import Traffic, rebaselined
from reference.fitting.out_of_fold import Progress, part_of
from reference.fitting.scorer import has_outputs
from reference.fitting.training import fit_training, training_from_file
from reference.fitting.unlabeled import fit_unlabeled
from reference.reports.breakdowns import MOST_VALUES, Axis, Groups, Moment, Periods, moment
from reference.reports.counts import OTHER_VALUES, Counts, Grades, make_report
from reference.reports.evaluation import evaluate_rows
from reference.reports.figures import GRADES_IN_A_NAT, LEAST_DOUBT, Peer, terms
from reference.reports.label_quality import MeasureOptions, copy_warnings, measure_rows
from reference.reports.pages.report_tables import report_tables
from reference.reports.pages.tables import Grid, evaluation_tables, segment_table, study_tables
from reference.reports.pages.timeline_text import change_tables, group_table, timeline_conclusion
from reference.reports.prices import BEFORE, Outcomes, sorted_by_harm
from reference.reports.segments import segment_results, segment_values
from reference.reports.slices.conditions import Slices
from reference.reports.slices.confirmation import find_slices
from reference.reports.study import Subject, blobs, run_study
from reference.reports.timeline import Incident, Report, Timeline
from reference.scoring.training import Training

__all__ = [
    "BEFORE",
    "GRADES_IN_A_NAT",
    "LEAST_DOUBT",
    "MOST_VALUES",
    "OTHER_VALUES",
    "PREDICTION_NAMES",
    "ROW_ID_PREFIX",
    "TRAINING_ID_PREFIX",
    "Axis",
    "Counts",
    "Grades",
    "Grid",
    "Groups",
    "Incident",
    "MeasureOptions",
    "Moment",
    "Named",
    "Outcomes",
    "Part",
    "Peer",
    "Periods",
    "Progress",
    "Report",
    "Roles",
    "Rows",
    "SharedFit",
    "Skipped",
    "Slices",
    "Subject",
    "Table",
    "TableFile",
    "ThousandsPoints",
    "Timeline",
    "Times",
    "Traffic",
    "Training",
    "as_sent",
    "batch_of",
    "blobs",
    "change_tables",
    "copy_warnings",
    "decimal_advice",
    "describe",
    "evaluate_rows",
    "evaluation_tables",
    "files_of",
    "find_slices",
    "fit_rows",
    "fit_table",
    "fit_training",
    "fit_unlabeled",
    "group_table",
    "has_outputs",
    "holds_records",
    "is_missing_number",
    "labeled_rows",
    "labels_in",
    "make_report",
    "measure_rows",
    "member",
    "moment",
    "named_in",
    "outputs_in",
    "overridden",
    "part_of",
    "plain_name",
    "read_table",
    "rebaselined",
    "report_tables",
    "require_named",
    "row_names",
    "run_study",
    "scale_of",
    "segment_results",
    "segment_table",
    "segment_values",
    "sorted_by_harm",
    "study_tables",
    "table_of",
    "terms",
    "timeline_conclusion",
    "training_from_file",
    "unit_hashes",
    "versions_in",
    "without_copies",
]
