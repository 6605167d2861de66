"""A switch: a setting or an option of the candidate's, behind which a patch can hide its work."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from flushcheck.fuzz.scenario import AnyScenario, Scenario
from flushcheck.fuzz.swarm import Swarm

S = TypeVar("S", bound=AnyScenario)
OFF = ("off", "false", "no", "none", "never", "disabled", "0", "-1", "")
# The subscriber passes some of its options on, and only a patched publisher knows them.
_INVOLVE_THE_PUBLISHER = ("subscription:", "publication:")


@dataclass(frozen=True)
class Switch:
    # Of an option, KIND:NAME.
    name: str
    # The first is the likeliest to turn it on.
    values: tuple[str, ...]
    # Values that the base takes too, and that it must then have as well.
    shared: frozenset[str] = frozenset()
    # Whether a run that leaves it alone may miss what it does.
    starts_off: bool = False
    # The user has asked for its values, so every case has one.
    given: bool = False

    @property
    def is_wanted(self) -> bool:
        return self.starts_off or self.given

    def was_on(self, flipped: Collection[tuple[str, str]]) -> bool:
        on = (name == self.name and value.lower() not in OFF for name, value in flipped)
        return not self.starts_off or any(on)


Flips = tuple[tuple[Switch, str], ...]


def all_on(switches: Sequence[Switch]) -> Flips:
    wanted = (each for each in switches if each.values and each.is_wanted)
    return tuple((switch, switch.values[0]) for switch in wanted)


def only_given(switches: Sequence[Switch]) -> Flips:
    return all_on([switch for switch in switches if switch.given])


def drawn(switches: Sequence[Switch], swarm: Swarm) -> Iterator[Flips]:
    """Some patches need several switches at once, so every third round has them all on."""
    while True:
        for together in (True, False, False):
            on = dict(all_on(switches) if together else ())
            for switch in (each for each in switches if each.values):
                chance = 0.5 if switch.starts_off else 0.2
                if switch.given or (switch not in on and swarm.has(chance)):
                    on[switch] = swarm.deal(switch.name, switch.values)
            yield tuple(on.items())


def flipped(scenario: S, flips: Flips) -> S:
    """What the scenario sets itself stays as it is."""
    fields: dict[str, dict[str, Any]] = {}
    is_apply, more = isinstance(scenario, Scenario), {}
    for switch, value in flips:
        if ":" in switch.name:
            places = ["candidate_options"]
        elif value not in switch.shared:
            places = ["candidate_settings"]
        else:
            places = ["publisher_settings", "subscriber_settings"] if is_apply else ["settings"]
        for field in places:
            fields.setdefault(field, dict(getattr(scenario, field))).setdefault(switch.name, value)
        if switch.name.startswith(_INVOLVE_THE_PUBLISHER):
            more["patched_publisher"] = True
    return cast(S, scenario.model_copy(update=fields | more)) if flips else scenario


def without(scenario: S, names: Collection[str]) -> S:
    kept = {
        field: {
            name: value for name, value in getattr(scenario, field).items() if name not in names
        }
        for field in ("candidate_settings", "candidate_options")
    }
    return cast(S, scenario.model_copy(update=kept))
