"""Running a scenario twice on each build: as it is written, and forced to go row by row."""

import re
from abc import abstractmethod
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import ClassVar, TypeVar

from flushcheck.fuzz.bulk import contract
from flushcheck.fuzz.bulk.running import Client
from flushcheck.fuzz.observation import Observation, Outcome
from flushcheck.fuzz.observe import damaged_indexes, read_catalog, read_tables
from flushcheck.fuzz.scenario import SqlScenario, Statement
from flushcheck.fuzz.sql_rig import Server, SqlRig

ROW_BY_ROW = "row-by-row run"
_COPY_FROM = re.compile(r"COPY\s+[^(\s].*?\sFROM\s(.*)", re.IGNORECASE | re.DOTALL)


def row_by_row(statement: str) -> str:
    """CopyFrom does not batch if its WHERE clause is volatile."""
    if not (copy := _COPY_FROM.match(statement)):
        return statement
    joint = "AND" if re.search(r"\bWHERE\b", copy[1], re.IGNORECASE) else "WHERE"
    return f"{statement.removesuffix(';')}\n{joint} pg_catalog.random() < 2"


def next_xid(server: Server) -> str:
    return str(server.cluster.value("SELECT pg_snapshot_xmax(pg_current_snapshot())"))


class BulkScenario(SqlScenario):
    features: ClassVar[dict[str, str]] = {
        "partitions": r"PARTITION BY",
        "a trigger": r"CREATE TRIGGER",
        "a generated column": r"GENERATED ALWAYS AS \(",
        "a savepoint": r"SAVEPOINT",
    }

    # False for a scenario that depends on what the contract leaves open.
    row_by_row: bool = True


S = TypeVar("S", bound=BulkScenario)


class BulkRig(SqlRig[S]):
    def unbatch(self, server: Server, workload: tuple[Statement, ...]) -> tuple[Statement, ...]:
        """After the set-up: see to it that the workload that is returned goes row by row."""
        return tuple(step.model_copy(update={"sql": row_by_row(step.sql)}) for step in workload)

    @abstractmethod
    def position(self, server: Server) -> str:
        """A point in time, for `batches_since`."""

    @abstractmethod
    def batches_since(self, server: Server, position: str) -> int: ...

    def outcome(self, scenario: S) -> Outcome:
        outcome = self.on_both(partial(self._observe, scenario))
        keeps_contract = outcome.candidate.downstream and not outcome.candidate.breach
        return replace(outcome, accepted=contract.FREEDOMS if keeps_contract else ())

    def _observe(self, scenario: S, server: Server) -> Observation:
        batched = self._load(scenario, server, singly=False)
        if not scenario.row_by_row:
            return batched
        singly = self._load(scenario, server, singly=True)
        return replace(
            batched,
            downstream={ROW_BY_ROW: singly},
            breach=contract.breach(singly, batched),
            # What looks like a batch in both runs is none, or was not forced apart.
            batches=max(batched.batches - singly.batches, 0),
        )

    def _load(self, scenario: S, server: Server, singly: bool) -> Observation:
        cluster = server.cluster
        server.reset(self.backtrace)
        server.set_up(scenario)
        workload = self.unbatch(server, scenario.workload) if singly else scenario.workload
        start, xid = self.position(server), next_xid(server)
        seen = Client(server).run(workload)
        catalog = [replace(table, subscribed=True) for table in read_catalog(cluster)]
        tables = read_tables(cluster, catalog)
        filled = [table for table in catalog if self.careful or tables[table.name].rows]
        indexes = [index for table in filled for index in table.btrees if server.has_amcheck]
        rows = sum(table.rows.total() for table in tables.values())
        return replace(
            seen,
            tally=Counter({"tables": len(tables), "rows": rows} if next_xid(server) != xid else {}),
            tables=tables,
            damaged_indexes=damaged_indexes(cluster, indexes),
            batches=self.batches_since(server, start),
            delivery=self.path,
            actor=self.actor,
        )
