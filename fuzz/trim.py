"""Smaller scenarios that one edit of the SQL gives.

Hypothesis shrinks draws, and stalls where two must change together. These edits finish its work.
"""

import re
from collections.abc import Callable, Iterator

from flushcheck.fuzz.scenario import Scenario, Step, Subscription

_SQL_FIELDS = ("workload", "subscriber_setup", "publisher_setup", "probes")
_SETTINGS_FIELDS = ("candidate_settings", "subscriber_settings", "publisher_settings")
_CREATED = re.compile(r"CREATE (?:TABLE|FUNCTION|TYPE|DOMAIN|ROLE) (\w+)")
_ENDING = re.compile(r"COMMIT|ROLLBACK(?! TO)")
_TRANSACTION = re.compile(rf"BEGIN|PREPARE|{_ENDING.pattern}")
_SAVEPOINT = re.compile(r"SAVEPOINT|RELEASE|ROLLBACK TO")


def trimmed(scenario: Scenario) -> Iterator[Scenario]:
    """Larger cuts first. Some of them are not valid, which only a server can tell."""
    yield from _plainer_options(scenario)
    for name in dict.fromkeys(_CREATED.findall("\n".join(scenario.statements))):
        yield _without(scenario, re.compile(rf"(?<!public\.)\b{name}\b").search)
    yield _without(scenario, _SAVEPOINT.match)
    yield _with(scenario, "workload", tuple(s for s in scenario.workload if s.node == "publisher"))
    yield from _shorter_workloads(scenario)
    yield _without(scenario, _TRANSACTION.match)
    for field in _SQL_FIELDS:
        items = getattr(scenario, field)
        for number in reversed(range(len(items))):
            if not _TRANSACTION.match(_sql(items[number])):
                yield _with(scenario, field, items[:number] + items[number + 1 :])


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


def _shorter_workloads(scenario: Scenario) -> Iterator[Scenario]:
    """Without one whole transaction, and then without a half or a quarter of the changes."""
    steps = scenario.workload
    begins: dict[int, int] = {}
    for number, step in enumerate(steps):
        if step.sql == "BEGIN" and step.node == "publisher":
            begins[step.session] = number
        elif _ENDING.match(step.sql) and step.session in begins:
            yield _with(scenario, "workload", steps[: begins[step.session]] + steps[number + 1 :])
    for size in (len(steps) // 2, len(steps) // 4):
        for start in range(0, len(steps), size) if size > 1 else ():
            frame = [step for step in steps[start : start + size] if _TRANSACTION.match(step.sql)]
            yield _with(scenario, "workload", (*steps[:start], *frame, *steps[start + size :]))


def _without(scenario: Scenario, unwanted: Callable[[str], object]) -> Scenario:
    kept = {
        field: tuple(item for item in getattr(scenario, field) if not unwanted(_sql(item)))
        for field in _SQL_FIELDS
    }
    return scenario.model_copy(update=kept)


def _with(scenario: Scenario, field: str, value: object) -> Scenario:
    return scenario.model_copy(update={field: value})


def _sql(item: str | Step) -> str:
    return item if isinstance(item, str) else item.statement
