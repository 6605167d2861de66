"""Driving a subscriber through a scenario."""

import re

from flushcheck.fuzz.node import Node
from flushcheck.fuzz.replication import THROUGH_FILE, create_subscription
from flushcheck.fuzz.scenario import Scenario
from flushcheck.postgres import log
from flushcheck.postgres.cluster import Settings
from flushcheck.postgres.scratch import Installation, Scratch
from flushcheck.postgres.waiting import wait_until

_SETTINGS: Settings = {
    "wal_retrieve_retry_interval": "5ms",
    "max_logical_replication_workers": 10,
    "max_parallel_apply_workers_per_subscription": 8,
    "track_commit_timestamp": "on",
    "log_min_messages": "notice",
    # A leader reads one message of its parallel worker per signal, and signals merge. With
    # warnings ahead of it, an error could stay unread until the transaction ends.
    "client_min_messages": "error",
    "deadlock_timeout": "50ms",
    "statement_timeout": "120s",
}
# The leader notes a keepalive's position only after every earlier message. A parallel worker is
# through its messages when it waits for the stream lock, which the leader holds between blocks.
_CAUGHT_UP = """
SELECT NOT subenabled OR (
    EXISTS (SELECT FROM pg_stat_get_subscription(oid) WHERE latest_end_lsn >= %s::pg_lsn)
    AND NOT EXISTS (
        SELECT FROM pg_lock_status() WHERE locktype = 'applytransaction' AND objsubid = 0
        GROUP BY transactionid::text HAVING bool_and(granted)))
FROM pg_subscription
"""
# A worker writes out its statistics after leaving the first list, and before leaving the second.
_WORKERS = """
SELECT 'worker ' || worker_type FROM pg_stat_get_subscription(NULL)
UNION ALL
SELECT backend_type || coalesce(', waiting for ' || wait_event, ', running')
FROM pg_stat_get_activity(NULL) WHERE backend_type LIKE 'logical replication %% worker'
"""


class Subscriber(Node):
    def __init__(self, name: str, installation: Installation, scratch: Scratch) -> None:
        super().__init__(name, installation, scratch, _SETTINGS)
        self.has_amcheck = False
        self.first_xid = 0
        self._through_file = False

    def _initialise(self) -> None:
        available = "SELECT true FROM pg_available_extensions WHERE name = 'amcheck'"
        self.has_amcheck = bool(self.cluster.value(available))
        if self.has_amcheck:
            self.cluster.execute("CREATE EXTENSION amcheck SCHEMA pg_catalog")

    def _drop_everything(self) -> None:
        if self.cluster.value("SELECT true FROM pg_subscription"):
            # Without a slot's name, dropping needs no connection to the publisher.
            self.cluster.execute(
                "ALTER SUBSCRIPTION flushcheck SET (slot_name = NONE); DROP SUBSCRIPTION flushcheck"
            )
        super()._drop_everything()

    def set_up(self, scenario: Scenario, is_candidate: bool) -> None:
        own = {
            name: value
            for name, value in scenario.candidate_settings.items()
            if is_candidate and self.cluster.value("SELECT current_setting(%s, true)", name)
        }
        self._configure("subscriber_settings", scenario.subscriber_settings | own)
        self._through_file = THROUGH_FILE.items() <= scenario.subscriber_settings.items()
        self._set_up("subscriber_setup", scenario.subscriber_setup)

    def subscribe(self, scenario: Scenario, conninfo: str, slot: str) -> None:
        statement = create_subscription(
            scenario.subscription, conninfo, create_slot=False, slot_name=slot
        )
        self._run("subscriber_setup", statement)
        self.first_xid = self.cluster.value("SELECT xmin::text::bigint FROM pg_subscription")

    def catch_up(self, mark: str, seconds: float) -> bool:
        """Wait until everything before the mark is applied, or an error has stopped apply."""

        def caught_up() -> bool:
            # A parallel worker looks for its file once a second, unless a signal wakes it.
            if self._through_file:
                self.cluster.value("SELECT pg_reload_conf()")
            return bool(self.cluster.value(_CAUGHT_UP, mark))

        return wait_until(caught_up, seconds)

    def run(self, number: int, statement: str) -> None:
        self._run(f"workload[{number}]", statement)
        self._require_idle(f"workload[{number}]", session=0)

    def recover(self) -> None:
        self.cluster.start()
        # Redo gives every row the same cmin, so those from before say nothing about batches.
        last_xid = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint - 1"
        self.first_xid = self.cluster.value(last_xid)

    def failed_at(self) -> str | None:
        """The finish LSN that the log gives for the last transaction that failed."""
        errors = [entry for entry in log.parse(self.cluster.log()) if entry.severity == "ERROR"]
        found = errors and re.search(r"finished at ([0-9A-F]+/[0-9A-F]+)", errors[-1].context)
        return found[1] if found else None

    def stop_workers(self, seconds: float) -> bool:
        self.cluster.execute("ALTER SUBSCRIPTION flushcheck DISABLE")
        return wait_until(lambda: not self.cluster.rows(_WORKERS), seconds)

    def activity(self) -> str:
        workers = [text for (text,) in self.cluster.rows(_WORKERS) if text.startswith("logical")]
        return "; ".join(workers) or "no worker is running"
