"""How a batched load may differ from the same load row by row. docs/bulk.md gives the sources."""

import math
import re
from dataclasses import replace

from flushcheck.acceptance import Acceptance
from flushcheck.fuzz.compare import Kind, first_difference
from flushcheck.fuzz.observation import Observation
from flushcheck.postgres.log import Entry

_ERROR = "within the contract: which of several bad rows is reported, and how its place is given"
_ORDER = "within the contract: the order of triggers on different tables, or before an error"
# For a candidate that keeps the contract in another way than the base does.
FREEDOMS = (
    *(
        Acceptance(kind=kind, summary="*", reason=_ERROR)
        for kind in (Kind.WRONG_ERROR, Kind.ERROR_DETAIL, Kind.ERROR_CONTEXT)
    ),
    Acceptance(kind=Kind.STREAM_DIFFERS, summary="*", reason=_ORDER),
)
# Raised as a row is written or indexed: a unique or exclusion conflict, or too large a value.
_AT_THE_WRITE = ("23505", "23P01", "54000")
# Foreign keys, and deferred constraints.
_IN_AFTER_TRIGGERS = ("23503", "23505", "23P01")
_CAUSED_BY_A_ROW = ("22", "23", "44", "54", "P0")
_LINE = re.compile(r"^COPY .*?, line (\d+)", re.MULTILINE)


def breach(singly: Observation, batched: Observation) -> str:
    """How the two differ beyond the contract, if they do."""
    if singly.error and batched.error and _may_replace(singly.error, batched.error):
        batched = replace(batched, error=singly.error)
    found = first_difference(_promised(singly), _promised(batched))
    return found.summary if found else ""


def _promised(seen: Observation) -> Observation:
    """Notices keep their order within a table. Those of a statement that failed do not count."""
    streams = {
        name: tuple(sorted(notices, key=lambda notice: notice.partition("]")[0]))
        for name, notices in seen.streams.items()
        if seen.answers[name]
    }
    return replace(seen, streams=streams)


def _may_replace(first: Entry, reported: Entry) -> bool:
    """Whether batching may turn the first error into the reported one."""
    is_remote = "remote SQL command" in first.context
    if replace(first, context="") == replace(reported, context=""):
        return is_remote or (first.sqlstate in _AT_THE_WRITE and _line(first) == _line(reported))
    if not reported.sqlstate.startswith(_CAUSED_BY_A_ROW):
        return False
    if is_remote:
        return True
    if _line(first) == _line(reported) == math.inf:
        return first.sqlstate == reported.sqlstate and first.sqlstate in _IN_AFTER_TRIGGERS
    return first.sqlstate in _AT_THE_WRITE and _line(reported) > _line(first)


def _line(error: Entry) -> float:
    """An error without one comes after the last."""
    found = _LINE.search(error.context)
    return int(found[1]) if found else math.inf
