"""The service's door to the HTML reports. It is apart from `offline` because importing it needs matplotlib."""

from reference.analysis.reports.evaluation import evaluation_page
from reference.analysis.reports.report import report_page
from reference.analysis.reports.study import study_page
from reference.analysis.reports.timeline import timeline_page

__all__ = ["evaluation_page", "report_page", "study_page", "timeline_page"]
