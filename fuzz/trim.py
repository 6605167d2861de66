"""Smaller scenarios that one edit of the SQL gives.

Hypothesis shrinks draws, and stalls where two must change together. These edits finish its work.
"""

import re
from collections.abc import Callable, Iterator

from flushcheck.fuzz.scenario import Scenario, Step, Subscription

_SQL_FIELDS = ("workload", "subscriber_setup", "publisher_setup", "probes")
_SETTINGS_FIELDS = ("candidate_settings", "subscriber_settings", "publisher_settings")
_CREATED = re.compile(r"CREATE (?:TABLE|FUNCTION|TYPE|DOMAIN|ROLE) (\w+)")
_CONTROL = re.compile(r"BEGIN|COMMIT|ROLLBACK$|ROLLBACK PREPARED|PREPARE")


def trimmed(scenario: Scenario) -> Iterator[Scenario]:
    """Larger cuts first. Some of them are not valid, which only a server can tell."""
    for name in dict.fromkeys(_CREATED.findall("\n".join(scenario.statements))):
        yield _without(scenario, re.compile(rf"(?<!public\.)\b{name}\b").search)
    yield _without(scenario, _CONTROL.match)
    for field in _SQL_FIELDS:
        items = getattr(scenario, field)
        for number in reversed(range(len(items))):
            if not _CONTROL.match(_sql(items[number])):
                yield _with(scenario, field, items[:number] + items[number + 1 :])
    for field in _SETTINGS_FIELDS:
        if getattr(scenario, field):
            yield _with(scenario, field, {})
    if scenario.patched_publisher:
        yield _with(scenario, "patched_publisher", False)
    options = scenario.subscription.model_dump(exclude_defaults=True)
    for dropped in options:
        kept = {name: value for name, value in options.items() if name != dropped}
        yield _with(scenario, "subscription", Subscription(**kept))


def _without(scenario: Scenario, unwanted: Callable[[str], object]) -> Scenario:
    kept = {
        field: tuple(item for item in getattr(scenario, field) if not unwanted(_sql(item)))
        for field in _SQL_FIELDS
    }
    return scenario.model_copy(update=kept)


def _with(scenario: Scenario, field: str, value: object) -> Scenario:
    return scenario.model_copy(update={field: value})


def _sql(item: str | Step) -> str:
    return item if isinstance(item, str) else item.sql
