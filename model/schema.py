"""The subscriber's tables and rows, reduced to what decides the outcome of applying a change."""

from collections.abc import Hashable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Row:
    payload: Hashable
    """Opaque to the model."""
    identity: Hashable = None
    """What an UPDATE or DELETE finds the row by. Rows may share one."""
    size: int = 1
    """What the row counts towards the byte limit."""
    keys: frozenset[Hashable] = frozenset()
    """One element per unique index entry. Two rows of a relation conflict if they share any."""
    error: str | None = None
    """The label of an error that the row raises by itself, before any conflict."""
    error_on_input: bool = False
    """The error comes from converting a value, which even an UPDATE of a missing row does."""


@dataclass(frozen=True, slots=True)
class Relation:
    """An ordinary table, or a leaf partition."""

    name: str
    rows: tuple[Row, ...] = ()
    """What the subscriber holds before the first message."""
    batchable: bool = True
    observes: tuple[str, ...] = ()
    """The relations whose visible rows user code counts before each insert into this one."""
    partition_of: str | None = None
    """The partitioned table that the publisher's messages name, if this is one of its leaves."""
    error: str | None = None
    """The label of an error that opening it raises, such as a missing column or privilege."""

    @property
    def target(self) -> str:
        return self.partition_of or self.name
