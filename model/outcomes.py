"""What applying a stream leads to."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from flushcheck.model.rules import Action
from flushcheck.model.schema import Row


class ErrorKind(StrEnum):
    CONFLICT = "conflict"
    """The row shares a unique key with another."""
    INVALID = "invalid"
    """The row's own error."""
    DENIED = "denied"
    """The relation's own error."""
    INVISIBLE_TUPLE = "invisible tuple"
    """What a conflict within a batch becomes without the rule AdvanceCommandCounter."""


@dataclass(frozen=True, slots=True)
class ApplyError:
    kind: ErrorKind
    lsn: int
    """The change that failed: `messages[lsn - 1]`."""
    relation: str
    row: Row | None = None
    """The new row of an INSERT or UPDATE."""
    label: str | None = None
    """The `error` of the row or relation."""


@dataclass(frozen=True, slots=True)
class Observation:
    """How many rows a relation's user code saw just before `row` was inserted."""

    lsn: int
    relation: str
    row: Row
    count: int


@dataclass(frozen=True, slots=True)
class Batch:
    """One flush, whether or not its transaction went on to commit."""

    lsns: tuple[int, ...]
    reason: Action
    failed: bool


@dataclass(frozen=True, slots=True)
class Prediction:
    rows: Mapping[str, tuple[Row, ...]]
    """Each relation's committed rows, oldest first."""
    error: ApplyError | None
    observations: tuple[Observation, ...]
    """Those of committed inserts, by LSN."""
    prepared: frozenset[int]
    """The transactions left prepared. Their rows are not in `rows`."""
    origin: int
    """The LSN of the last commit, prepare or end of a prepared transaction that was applied."""
    batches: tuple[Batch, ...]


class OutOfScope(Exception):
    """A change would wait for another transaction's lock, so the outcome depends on timing."""
