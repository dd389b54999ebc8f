"""What a daemon leaves in its state folder: the journal of triggers, and recorded runs."""

from cellcue.journal.runs import RecordedRun, Repeat, is_recorded_run, recorded_runs
from cellcue.journal.triggers import Entry, is_journal, read_journal

__all__ = [
    "Entry",
    "RecordedRun",
    "Repeat",
    "is_journal",
    "is_recorded_run",
    "read_journal",
    "recorded_runs",
]
