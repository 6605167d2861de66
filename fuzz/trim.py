"""Smaller scenarios that one edit of the SQL gives.

Hypothesis shrinks draws, and stalls where two must change together. These edits finish its work.
"""

import re
from collections.abc import Callable, Iterator
from typing import TypeVar, cast

from flushcheck.fuzz.scenario import (
    AnyScenario,
    Scenario,
    SqlScenario,
    Statement,
    Step,
    Subscription,
)

S = TypeVar("S", bound=AnyScenario)
_SQL_FIELDS = ("workload", "setup", "subscriber_setup", "publisher_setup", "probes")
_SETTINGS_FIELDS = ("subscriber_settings", "publisher_settings")
_CREATED = re.compile(r"CREATE (?:(?:FOREIGN )?TABLE|FUNCTION|TYPE|DOMAIN|ROLE|VIEW) (\w+)")
_ENDING = re.compile(r"COMMIT|ROLLBACK(?! TO)")
_TRANSACTION = re.compile(rf"BEGIN|PREPARE|{_ENDING.pattern}")
_SAVEPOINT = re.compile(r"SAVEPOINT|RELEASE|ROLLBACK TO")


def trimmed(scenario: AnyScenario) -> Iterator[AnyScenario]:
    """Larger cuts first. Some of them are not valid, which only a server can tell."""
    for field in ("candidate_settings", "candidate_options"):
        yield from _one_fewer(scenario, field)
    yield from _plainer_options(scenario) if isinstance(scenario, Scenario) else _plainer(scenario)
    for name in dict.fromkeys(_CREATED.findall("\n".join(scenario.statements))):
        yield _without(scenario, re.compile(rf"(?<!public\.)\b{name}\b").search)
    yield _without(scenario, _SAVEPOINT.match)
    yield _with(scenario, "workload", tuple(step for step in scenario.workload if _is_main(step)))
    yield from _shorter_workloads(scenario)
    yield _without(scenario, _TRANSACTION.match)
    for field in _sql_fields(scenario):
        items = getattr(scenario, field)
        for number in reversed(range(len(items))):
            if not _TRANSACTION.match(_sql(items[number])):
                yield _with(scenario, field, items[:number] + items[number + 1 :])


def _sql_fields(scenario: AnyScenario) -> list[str]:
    return [field for field in _SQL_FIELDS if hasattr(scenario, field)]


def _is_main(step: Step | Statement) -> bool:
    """As opposed to an event, or what happens on a subscriber."""
    return step.node == "publisher" if isinstance(step, Step) else not step.event


def _plainer(scenario: SqlScenario) -> Iterator[SqlScenario]:
    for name in scenario.options:
        if not (field := type(scenario).model_fields[name]).is_required():
            yield _with(scenario, name, field.default)
    yield from _one_fewer(scenario, "settings")


def _one_fewer(scenario: S, field: str) -> Iterator[S]:
    for dropped in (chosen := getattr(scenario, field)):
        yield _with(scenario, field, {name: chosen[name] for name in chosen if name != dropped})


def _plainer_options(scenario: Scenario) -> Iterator[Scenario]:
    options = scenario.subscription.model_dump(exclude_defaults=True)
    for dropped in options:
        kept = {name: value for name, value in options.items() if name != dropped}
        yield _with(scenario, "subscription", Subscription(**kept))
    for field in _SETTINGS_FIELDS:
        if getattr(scenario, field):
            yield _with(scenario, field, {})
    for field in ("patched_publisher", "publication", "cascade", "standby"):
        if getattr(scenario, field) != (plain := Scenario.model_fields[field].default):
            yield _with(scenario, field, plain)


def _shorter_workloads(scenario: AnyScenario) -> Iterator[AnyScenario]:
    """Without one whole transaction, and then without a half or a quarter of the changes."""
    steps: tuple[Step | Statement, ...] = scenario.workload
    begins: dict[int, int] = {}
    for number, step in enumerate(steps):
        if step.sql == "BEGIN" and _is_main(step):
            begins[step.session] = number
        elif _ENDING.match(step.sql) and step.session in begins:
            yield _with(scenario, "workload", steps[: begins[step.session]] + steps[number + 1 :])
    for size in (len(steps) // 2, len(steps) // 4):
        for start in range(0, len(steps), size) if size > 1 else ():
            frame = [step for step in steps[start : start + size] if _TRANSACTION.match(step.sql)]
            yield _with(scenario, "workload", (*steps[:start], *frame, *steps[start + size :]))


def _without(scenario: AnyScenario, unwanted: Callable[[str], object]) -> AnyScenario:
    kept = {
        field: tuple(item for item in getattr(scenario, field) if not unwanted(_sql(item)))
        for field in _sql_fields(scenario)
    }
    return scenario.model_copy(update=kept)


def _with(scenario: S, field: str, value: object) -> S:
    return cast(S, scenario.model_copy(update={field: value}))


def _sql(item: str | Step | Statement) -> str:
    return item if isinstance(item, str) else item.statement
