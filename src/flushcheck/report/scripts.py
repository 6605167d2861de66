"""A scenario as a psql script for each node."""

from collections.abc import Iterator
from itertools import pairwise

from psycopg import sql

from flushcheck.fuzz.replication import CREATE_PUBLICATION, create_subscription, needs_barrier
from flushcheck.fuzz.scenario import Scenario, Settings

_PLACEHOLDER = "PUBLISHER"


def publisher_script(scenario: Scenario) -> str:
    build = "the candidate" if scenario.patched_publisher else "the base"
    lines = [
        f"-- Run on {build}, with wal_level = logical and max_prepared_transactions above 0.",
        *_settings(scenario.publisher_settings),
        *map(_terminated, [*scenario.publisher_setup, CREATE_PUBLICATION]),
        "",
        "-- Now run subscriber.sql on the subscriber, and then the rest of this file.",
        *_workload(scenario),
    ]
    return "\n".join(lines) + "\n"


def subscriber_script(scenario: Scenario) -> str:
    subscribe = create_subscription(scenario.subscription, _PLACEHOLDER)
    lines = [
        "-- Run with psql -v publisher=CONNINFO, with max_prepared_transactions above 0.",
        *_settings(scenario.subscriber_settings | scenario.candidate_settings),
        *map(_terminated, scenario.subscriber_setup),
        _terminated(subscribe.replace(sql.quote(_PLACEHOLDER), ":'publisher'")),
    ]
    if scenario.probes:
        lines += ["", "-- Once the workload is applied:", "SET enable_seqscan = off;"]
        lines += map(_terminated, scenario.probes)
    return "\n".join(lines) + "\n"


def _workload(scenario: Scenario) -> Iterator[str]:
    for previous, step in pairwise(scenario.workload[:1] + scenario.workload):
        if needs_barrier(previous, step):
            yield "-- Wait here until the subscriber has caught up."
        if step.session != previous.session:
            yield f"-- In session {step.session}:"
        yield _terminated(step.sql)


def _settings(settings: Settings) -> Iterator[str]:
    for name, value in settings.items():
        yield f"ALTER SYSTEM SET {name} = {sql.quote(str(value))};"
    if settings:
        yield "SELECT pg_reload_conf();"


def _terminated(statement: str) -> str:
    # A semicolon on the last line could fall into a comment.
    return statement + ("\n;" if "--" in statement.splitlines()[-1] else ";")
