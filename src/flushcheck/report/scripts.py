"""A scenario as a psql script for each node."""

from collections.abc import Iterator
from itertools import pairwise

from psycopg import sql

from flushcheck.fuzz.replication import (
    CREATE_PUBLICATION,
    ENABLE,
    SET_STREAMING,
    SKIP,
    create_subscription,
    needs_barrier,
)
from flushcheck.fuzz.scenario import Scenario, Settings, Step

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
    for rule, query in scenario.flush_checks.items():
        lines += [
            "",
            f"-- At the end, a row here is a batch that breaks {rule}:",
            _terminated(query),
        ]
    return "\n".join(lines) + "\n"


def _workload(scenario: Scenario) -> Iterator[str]:
    session = scenario.workload[0].session if scenario.workload else 1
    for previous, step in pairwise(scenario.workload[:1] + scenario.workload):
        if needs_barrier(previous, step):
            yield "-- Wait here until the subscriber has caught up."
        if step.node == "subscriber":
            yield "-- On the subscriber:"
            for text in _by_hand(step, scenario):
                yield from (f"--   {line}" for line in text.splitlines())
            continue
        if step.session != session:
            session = step.session
            yield f"-- In session {session}:"
        yield _terminated(step.sql)


def _by_hand(step: Step, scenario: Scenario) -> Iterator[str]:
    if step.event == "crash":
        yield "pg_ctl restart --mode=immediate"
        return
    if step.event == "skip":
        if scenario.subscription.streaming == "parallel":
            yield f"{SET_STREAMING.format('on')}; {ENABLE};"
            yield f"and once it has failed again: {SET_STREAMING.format('parallel')};"
        yield _terminated(SKIP.format("<the LSN after 'finished at' in the log>"))
    yield _terminated(step.sql or ENABLE)


def _settings(settings: Settings) -> Iterator[str]:
    for name, value in settings.items():
        yield f"ALTER SYSTEM SET {name} = {sql.quote(str(value))};"
    if settings:
        yield "SELECT pg_reload_conf();"


def _terminated(statement: str) -> str:
    # A semicolon on the last line could fall into a comment.
    return statement + ("\n;" if "--" in statement.splitlines()[-1] else ";")
