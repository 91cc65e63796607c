"""`outcomes`: tables of true classes join the history, and can be taken back."""

from monitor.history.outcomes.file import EVERY_PREDICTION, Outcomes
from monitor.history.outcomes.joining import Imported, import_outcomes
from monitor.history.outcomes.undoing import imports, undo

__all__ = ["EVERY_PREDICTION", "Imported", "Outcomes", "import_outcomes", "imports", "undo"]
