"""A scenario as a psql script for each node."""

import re
from collections.abc import Iterator
from itertools import pairwise

from psycopg import sql

from flushcheck.fuzz.bulk.input import copy_out
from flushcheck.fuzz.replication import (
    ENABLE,
    SET_STREAMING,
    SKIP,
    create_publication,
    create_subscription,
    needs_barrier,
    subscriber_settings,
)
from flushcheck.fuzz.scenario import AnyScenario, Scenario, Settings, SqlScenario, Statement, Step

_PLACEHOLDER = "PUBLISHER"
_INPUT_FILE = "flushcheck-input.tmp"
_EVENTS = {
    "crash": "pg_ctl restart --mode=immediate",
    "terminate": "pg_terminate_backend() on each apply worker",
    "cancel": "pg_cancel_backend() on each apply worker that is not a parallel one",
    "disconnect": "pg_terminate_backend() on its walsender",
    "restart_publisher": "pg_ctl restart --mode=immediate, on its publisher",
    "measure": "note VmPeak in /proc/PID/status of the apply worker",
}


def scripts(scenario: AnyScenario) -> dict[str, str]:
    """By the endings of their files."""
    if isinstance(scenario, SqlScenario):
        return {"psql.sql": _single_script(scenario)}
    return {
        "publisher.sql": publisher_script(scenario),
        "subscriber.sql": subscriber_script(scenario),
    }


def _single_script(scenario: SqlScenario) -> str:
    lines = [
        f"-- Run with psql on each build. The path is {scenario.path}.",
        *(f"-- {name} = {value!r}" for name, value in scenario.options.items()),
        *_settings(scenario.settings),
        *_switches(scenario),
        *map(_terminated, (*scenario.preamble, *scenario.setup)),
    ]
    session = 1
    for step in scenario.workload:
        if step.event:
            lines.append(f"-- {step.event}: {scenario.events[step.event]}")
            continue
        if step.session != session:
            session = step.session
            lines.append(f"-- In session {session}:")
        lines += _with_input(step) if step.input else [_terminated(step.sql)]
    return "\n".join(lines) + "\n"


def _with_input(step: Statement) -> list[str]:
    one_line = " ".join(step.sql.splitlines())
    reading = re.sub(r"(?i)^COPY(.*?)\bSTDIN\b", rf"\\copy\1'{_INPUT_FILE}'", one_line)
    return [f"{copy_out(step)} \\g {_INPUT_FILE}", reading]


def publisher_script(scenario: Scenario) -> str:
    build = "the candidate" if scenario.patched_publisher else "the base"
    lines = [
        f"-- Run on {build}, with wal_level = logical and max_prepared_transactions above 0.",
        *_settings(scenario.publisher_settings),
        *(_switches(scenario) if scenario.patched_publisher else ()),
        *map(_terminated, [*scenario.publisher_setup, create_publication(scenario)]),
        "",
        "-- Now run subscriber.sql on the subscriber, and then the rest of this file.",
        *_workload(scenario),
    ]
    return "\n".join(lines) + "\n"


def subscriber_script(scenario: Scenario) -> str:
    subscribe = create_subscription(scenario.subscription, _PLACEHOLDER)
    lines = [
        "-- Run with psql -v publisher=CONNINFO, with max_prepared_transactions above 0.",
        *_settings(subscriber_settings(scenario)),
        *_switches(scenario),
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
            yield "-- On the subscriber:" if step.event else _in_session(step)
            for text in _by_hand(step, scenario):
                yield from (f"--   {line}" for line in text.splitlines())
            continue
        if step.session != session:
            session = step.session
            yield f"-- In session {session}:"
        yield _terminated(step.sql)


def _in_session(step: Step) -> str:
    return f"-- On the subscriber, in session {step.session}:"


def _by_hand(step: Step, scenario: Scenario) -> Iterator[str]:
    if step.event in _EVENTS:
        yield _EVENTS[step.event]
        if step.event not in ("crash", "measure"):
            yield f"and if that disables the subscription: {ENABLE};"
        return
    if step.event == "skip":
        if scenario.subscription.streaming == "parallel":
            yield f"{SET_STREAMING.format('on')}; {ENABLE};"
            yield f"and once it has failed again: {SET_STREAMING.format('parallel')};"
        yield _terminated(SKIP.format("<the LSN after 'finished at' in the log>"))
    yield _terminated(step.statement or ENABLE)


def _switches(scenario: AnyScenario) -> Iterator[str]:
    if scenario.candidate_settings:
        yield "-- Only the candidate has these."
    yield from _settings(scenario.candidate_settings)
    for key, value in scenario.candidate_options.items():
        kind, _, name = key.partition(":")
        yield f"-- On the candidate, give each {kind} the option {name} = {value!r}."


def _settings(settings: Settings) -> Iterator[str]:
    for name, value in settings.items():
        yield f"ALTER SYSTEM SET {name} = {sql.quote(str(value))};"
    if settings:
        yield "SELECT pg_reload_conf();"


def _terminated(statement: str) -> str:
    # A semicolon on the last line could fall into a comment.
    return statement + ("\n;" if "--" in statement.splitlines()[-1] else ";")
