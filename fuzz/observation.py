"""What one subscriber did with a scenario."""

from collections import Counter
from dataclasses import dataclass, field

from flushcheck.acceptance import Acceptance
from flushcheck.postgres.log import Entry

Row = tuple[str | None, ...]


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    rows: Counter[Row]
    # False for tables that only the subscriber's own triggers and functions write.
    subscribed: bool = True


@dataclass(frozen=True)
class Observation:
    """Log entries are normalised: they hold nothing that two correct servers may differ in."""

    crash: str | None = None
    hang: str | None = None
    error: Entry | None = None
    notices: Counter[Entry] = field(default_factory=Counter)
    tables: dict[str, Table] = field(default_factory=dict)
    probes: dict[str, Counter[Row]] = field(default_factory=dict)
    damaged_indexes: dict[str, str] = field(default_factory=dict)
    statistics: dict[str, int] = field(default_factory=dict)
    progress: str | None = None
    prepared: tuple[str, ...] = ()
    # The rules whose flush_checks found rows.
    broken_rules: frozenset[str] = frozenset()
    # What was logged before each restart. `error` and `notices` are from after the last.
    earlier: tuple["Observation", ...] = ()
    # For each `query` step, its rows or its error.
    answers: dict[str, Counter[Row]] = field(default_factory=dict)
    # At each `measure` event, the most memory that a worker has had, in bytes.
    memory: tuple[int, ...] = ()
    # What its cascaded subscriber and its standby ended with.
    downstream: dict[str, "Observation"] = field(default_factory=dict)
    # The rest is for the verdict and the reader, and is not compared.
    batches: int = 0
    delivery: str = "plain"
    backtrace: str = ""
    synchronised: bool = False

    @property
    def received_changes(self) -> bool:
        errors = [seen.error for seen in (self, *self.earlier)]
        return any((self.progress, self.synchronised, self.crash, *errors))


@dataclass(frozen=True)
class Outcome:
    base: Observation
    candidate: Observation
    accepted: tuple[Acceptance, ...] = ()
