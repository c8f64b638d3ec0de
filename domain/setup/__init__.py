"""The setup language: what an import does with each row of its files."""

from domain.setup.causes import cause_of
from domain.setup.changes import changes_between
from domain.setup.drafting import draft_setup
from domain.setup.dumping import dump_setup
from domain.setup.editing import with_edits, without_edits
from domain.setup.files import assign_files, for_files
from domain.setup.findings import Finding, Severity
from domain.setup.fixes import Fix, apply_fix, column_of, offer_fixes
from domain.setup.headers import Aliases, Headers
from domain.setup.model import Setup, Source
from domain.setup.parsing import parse_setup
from domain.setup.reuse import HeaderCheck, Lessons, check_headers, lessons_of

__all__ = [
    "Aliases",
    "Finding",
    "Fix",
    "HeaderCheck",
    "Headers",
    "Lessons",
    "Setup",
    "Severity",
    "Source",
    "apply_fix",
    "assign_files",
    "cause_of",
    "changes_between",
    "check_headers",
    "column_of",
    "draft_setup",
    "dump_setup",
    "for_files",
    "lessons_of",
    "offer_fixes",
    "parse_setup",
    "with_edits",
    "without_edits",
]
