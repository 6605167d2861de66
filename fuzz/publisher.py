"""Driving a publisher through a scenario."""

from collections.abc import Sequence
from itertools import count

from flushcheck.errors import ScenarioError
from flushcheck.fuzz.node import Node
from flushcheck.fuzz.normalise import Timeline, lsn
from flushcheck.fuzz.replication import CREATE_PUBLICATION
from flushcheck.fuzz.scenario import Scenario, Step
from flushcheck.postgres.cluster import Settings
from flushcheck.postgres.scratch import Installation, Scratch
from flushcheck.postgres.waiting import wait_until

_SETTINGS: Settings = {
    "wal_level": "logical",
    "max_replication_slots": 16,
    "max_wal_senders": 16,
    # A session that waits for another of the same scenario would wait for ever.
    "lock_timeout": "20s",
    "statement_timeout": "120s",
}


class Publisher(Node):
    def __init__(self, name: str, installation: Installation, scratch: Scratch) -> None:
        super().__init__(name, installation, scratch, _SETTINGS)
        self._slot_numbers = count()
        self._first_xid = 0
        self._step_ends: list[int] = []

    def _initialise(self) -> None:
        self.cluster.execute(CREATE_PUBLICATION)

    def _drop_everything(self) -> None:
        # A walsender that is still leaving keeps its slot until a later case.
        self.cluster.rows(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE NOT active"
        )
        super()._drop_everything()

    def set_up(self, scenario: Scenario) -> None:
        self._configure("publisher_settings", scenario.publisher_settings)
        self._set_up("publisher_setup", scenario.publisher_setup)
        xid = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint"
        self._first_xid = self.cluster.value(xid)
        self._step_ends = []

    def create_slot(self, two_phase: bool) -> str:
        name = f"slot_{next(self._slot_numbers)}"
        create = "SELECT pg_create_logical_replication_slot(%s, 'pgoutput', false, %s)"
        self.cluster.rows(create, name, two_phase)
        return name

    def run(self, number: int, step: Step) -> None:
        if step.node == "publisher":
            self._run(f"workload[{number}]", step.sql, step.session)
        self._step_ends.append(lsn(self.cluster.value("SELECT pg_current_wal_insert_lsn()")))

    def await_release(self, slot: str, seconds: float) -> bool:
        """A worker that starts before the last one's walsender has left logs an error."""
        active = "SELECT active FROM pg_replication_slots WHERE slot_name = %s"
        return wait_until(lambda: not self.cluster.value(active, slot), seconds)

    def require_finished(self, steps: Sequence[Step]) -> None:
        for session in {step.session for step in steps}:
            self._require_idle("workload", session)
        if gid := self.cluster.value("SELECT gid FROM pg_prepared_xacts"):
            raise ScenarioError(f"workload: transaction {gid!r} is left prepared")

    def timeline(self, shared: bool) -> Timeline:
        return Timeline(self._first_xid, tuple(self._step_ends), exact=shared)

    def streamed_share(self, slot: str) -> float:
        """The share of transactions that went out while still in progress."""
        share = "SELECT stream_txns::float / greatest(total_txns, 1) FROM pg_stat_replication_slots"
        return float(self.cluster.value(f"{share} WHERE slot_name = %s", slot) or 0)
