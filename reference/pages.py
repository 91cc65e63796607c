"""The service's public module for the HTML reports. It is apart from `offline`, as matplotlib is slow to import."""

from reference.reports.pages.evaluation import evaluation_page
from reference.reports.pages.page import Frame
from reference.reports.pages.study import study_page
from reference.reports.pages.timeline import report_page, timeline_page

__all__ = ["Frame", "evaluation_page", "report_page", "study_page", "timeline_page"]
