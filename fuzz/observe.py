"""Reading an observation from a subscriber whose workers have stopped."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import psycopg
from psycopg import sql

from flushcheck.fuzz.node import StatementError, connection_lost
from flushcheck.fuzz.normalise import Timeline, normalised
from flushcheck.fuzz.observation import Observation, Row, Table
from flushcheck.fuzz.scenario import Scenario
from flushcheck.fuzz.subscriber import Subscriber
from flushcheck.postgres import log
from flushcheck.postgres.cluster import Cluster

_TABLES = """
SELECT c.oid::regclass::text,
       ARRAY(SELECT attname::text FROM pg_attribute
             WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
       EXISTS (SELECT FROM pg_subscription_rel
               WHERE srrelid = c.oid OR srrelid IN (SELECT pg_partition_ancestors(c.oid)))
FROM pg_class c WHERE c.oid >= 16384 AND relkind = 'r' AND relpersistence <> 't'
"""
_BTREES = """
SELECT oid::regclass::text FROM pg_class
WHERE oid >= 16384 AND relkind = 'i' AND relnamespace <> 'pg_toast'::regnamespace
  AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree')
"""
_STATISTICS = """
SELECT to_jsonb(s) - 'subid' - 'stats_reset'
FROM pg_subscription, pg_stat_get_subscription_stats(oid) s
"""
_PROGRESS = "SELECT remote_lsn FROM pg_replication_origin_status WHERE remote_lsn > '0/0'"
# Rows written by one command share a cmin; a row that was ever deleted or locked has lost its own.
_BATCHES = (
    "SELECT {what} FROM ONLY {table} WHERE xmax = 0 AND {rows}"
    " GROUP BY xmin::text, cmin::text HAVING count(*) > 1"
)
_FAILURES = ("ERROR", "FATAL", "PANIC")
_TERMINATED = "57P01"


def observe(subscriber: Subscriber, scenario: Scenario, timeline: Timeline) -> Observation:
    cluster = subscriber.cluster
    logged = from_log(cluster, timeline)
    progress = cluster.value(_PROGRESS)
    prepared = _commit_prepared(cluster, timeline)
    catalog = cluster.rows(_TABLES)
    return replace(
        logged,
        tables={name: _table(cluster, name, *rest) for name, *rest in catalog},
        probes={q: _probe(cluster, f"probes[{n}]", q) for n, q in enumerate(scenario.probes)},
        broken_rules=frozenset(
            rule
            for rule, query in scenario.flush_checks.items()
            if _probe(cluster, f"flush_checks.{rule}", query)
        ),
        damaged_indexes=_damaged_indexes(cluster) if subscriber.has_amcheck else {},
        statistics=cluster.value(_STATISTICS),
        progress=progress and timeline.position(progress),
        prepared=prepared,
        batches=sum(len(batches(subscriber, name)) for name, _, applied in catalog if applied),
    )


def from_log(cluster: Cluster, timeline: Timeline) -> Observation:
    entries = [
        normalised(entry, timeline)
        for entry in log.parse(cluster.log())
        if re.fullmatch(r"logical replication .*worker", entry.process)
        # A leader that leaves terminates its parallel workers.
        and (entry.sqlstate, entry.process) != (_TERMINATED, "logical replication parallel worker")
    ]
    # A parallel worker logs its error before its leader logs having lost it.
    error = next((entry for entry in entries if entry.severity in _FAILURES), None)
    return Observation(error=error, notices=Counter(filter(_is_notice, entries)))


def _is_notice(entry: log.Entry) -> bool:
    if entry.severity == "LOG":
        return entry.message.startswith("conflict detected")
    return entry.severity not in _FAILURES


def _commit_prepared(cluster: Cluster, timeline: Timeline) -> tuple[str, ...]:
    """An error can strand a prepared transaction. Committing it shows its rows and frees locks."""
    names = []
    for (gid,) in cluster.rows("SELECT gid FROM pg_prepared_xacts ORDER BY prepared"):
        cluster.execute(sql.SQL("COMMIT PREPARED {}").format(gid))
        names.append(re.sub(r"^pg_gid_\d+_(\d+)$", lambda xid: timeline.transaction(xid[1]), gid))
    return tuple(names)


def _table(cluster: Cluster, name: str, columns: list[str], subscribed: bool) -> Table:
    return Table(tuple(columns), _text_rows(cluster, f"TABLE ONLY {name}"), subscribed)


def _text_rows(cluster: Cluster, query: str) -> Counter[Row]:
    """Values stay as the server prints them, so that no conversion can hide a difference."""
    result = cluster.execute(query).pgresult
    assert result is not None
    cells = ((result.get_value(r, c) for c in range(result.nfields)) for r in range(result.ntuples))
    return Counter(
        tuple(None if cell is None else cell.decode(errors="backslashreplace") for cell in row)
        for row in cells
    )


def _probe(cluster: Cluster, field: str, query: str) -> Counter[Row]:
    try:
        with cluster.session().transaction(force_rollback=True):
            cluster.execute("SET LOCAL enable_seqscan = off")
            return _text_rows(cluster, query)
    except psycopg.Error as error:
        if connection_lost(error):
            raise
        raise StatementError(f"{field}: the {cluster.name} says: {error}") from error


def _damaged_indexes(cluster: Cluster) -> dict[str, str]:
    damaged = {}
    for (index,) in cluster.rows(_BTREES):
        try:
            cluster.rows("SELECT bt_index_parent_check(%s::regclass, true)", index)
        except psycopg.Error as error:
            if connection_lost(error):
                raise
            damaged[index] = error.diag.message_primary or str(error)
    return damaged


def batches(subscriber: Subscriber, table: str, what: str = "count(*)") -> list[Any]:
    """An aggregate for each batch that apply wrote to the table."""
    applied = f"xmin::text::bigint > {subscriber.first_xid}"
    query = _BATCHES.format(what=what, table=table, rows=applied)
    return [value for (value,) in subscriber.cluster.execute(query)]
