"""Running a scenario twice on each build: as it is written, and forced to go row by row."""

from abc import abstractmethod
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
    @abstractmethod
    def unbatch(self, server: Server, workload: tuple[Statement, ...]) -> tuple[Statement, ...]:
        """After the set-up: see to it that the workload that is returned goes row by row."""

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
        start = self.position(server)
        seen = Client(server).run(workload)
        catalog = [replace(table, subscribed=True) for table in read_catalog(cluster)]
        tables = read_tables(cluster, catalog)
        filled = [table for table in catalog if self.careful or tables[table.name].rows]
        indexes = [index for table in filled for index in table.btrees if server.has_amcheck]
        return replace(
            seen,
            tables=tables,
            damaged_indexes=damaged_indexes(cluster, indexes),
            batches=self.batches_since(server, start),
            delivery=self.path,
            actor=self.actor,
        )
