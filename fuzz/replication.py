"""The statements that connect a subscriber to a publisher, shared by the harness and reports."""

import re

from psycopg import sql

from flushcheck.fuzz.scenario import Scenario, Settings, Step, Subscription

# Makes a leader hand changes to its parallel workers through a file.
THROUGH_FILE: Settings = {"debug_logical_replication_streaming": "immediate"}
ENABLE = "ALTER SUBSCRIPTION flushcheck ENABLE"
# Without the lock, it could collide with a worker that is disabling the subscription itself.
DISABLE = "LOCK pg_subscription IN EXCLUSIVE MODE; ALTER SUBSCRIPTION flushcheck DISABLE"
REFRESH = "ALTER SUBSCRIPTION flushcheck REFRESH PUBLICATION"
SKIP = "ALTER SUBSCRIPTION flushcheck SKIP (lsn = '{}')"
SET_STREAMING = "ALTER SUBSCRIPTION flushcheck SET (streaming = {})"
_ROLLBACK = re.compile(r"\b(ROLLBACK|ABORT)\b", re.IGNORECASE)


def create_publication(scenario: Scenario) -> str:
    return f"CREATE PUBLICATION flushcheck {scenario.publication}"


def subscriber_settings(scenario: Scenario) -> Settings:
    """The scenario's own, and those that its downstream servers need."""
    needed: Settings = {"wal_level": "logical"} if scenario.cascade else {}
    if scenario.standby:
        needed |= {"wal_consistency_checking": "all", "wal_keep_size": "1GB"}
    return needed | scenario.subscriber_settings


def create_subscription(options: Subscription, conninfo: str, **more: str | bool) -> str:
    # disable_on_error keeps the first error the only one.
    chosen = options.model_dump() | {"disable_on_error": True} | more
    pairs = ", ".join(f"{name} = {sql.quote(value)}" for name, value in chosen.items())
    return (
        f"CREATE SUBSCRIPTION flushcheck CONNECTION {sql.quote(conninfo)}"
        f" PUBLICATION flushcheck WITH ({pairs})"
    )


def overflow(kilobytes: int) -> str:
    """A statement that fills logical_decoding_work_mem, and so sends a block of its transaction."""
    return f"SELECT pg_logical_emit_message(true, 'overflow', repeat('x', {kilobytes * 1024}))"


def needs_barrier(previous: Step, step: Step) -> bool:
    """Whether the subscribers must catch up first, for the outcome not to depend on timing.

    Rows are streamed only if the walsender reads them before it learns of their rollback, and
    parallel workers race with whatever another session commits.
    """
    if "subscriber" in (previous.node, step.node):
        return True
    return step.session != previous.session or bool(_ROLLBACK.search(step.sql))
