"""Timing the fuzzer's harness against a naive one, on the same cases."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from flushcheck.events import Listener, Progress
from flushcheck.fuzz.abilities import probe
from flushcheck.fuzz.compare import base_fault
from flushcheck.fuzz.generate.rounds import Draw, Rounds
from flushcheck.fuzz.observation import Observation
from flushcheck.fuzz.scenario import Scenario
from flushcheck.fuzz.swarm import Swarm
from flushcheck.fuzz.testbed import Testbed, start_testbed
from flushcheck.postgres.subject import Builds

# The harnesses take turns, so that a drifting machine slows both alike.
_TURN = 200


@dataclass
class Clock:
    seconds: float = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.seconds += time.monotonic() - start


@dataclass
class Race:
    cases: int = 0
    drawing: Clock = field(default_factory=Clock)
    standing: Clock = field(default_factory=Clock)
    naive: Clock = field(default_factory=Clock)
    # Cases that the base ended differently on the two: one case has affected the next.
    disagreements: list[str] = field(default_factory=list)


def time_harnesses(builds: Builds, cases: int, seed: int, listener: Listener) -> Race:
    """The naive one makes a subscription, and only the tables that a case uses, for each case."""
    race = Race(cases)
    with start_testbed(builds) as real, start_testbed(builds) as naive:
        probe(naive, builds)
        listener(Progress("drawing cases"))
        draws = _draw(race, real, Rounds(Swarm(seed), probe(real, builds)))
        for done in range(0, cases, _TURN):
            listener(Progress(f"{done} of {cases} cases"))
            turn = draws[done : done + _TURN]
            shared = [(draw.plan.scenario, draw.cleanup) for draw in turn]
            alone = [replace(draw.plan, standing=False).scenario for draw in turn]
            with race.standing.running():
                expected = [real.run_standing(*case).base for case in shared]
            with race.naive.running():
                found = [naive.run(scenario).base for scenario in alone]
            race.disagreements += filter(None, map(_disagreement, alone, expected, found))
    return race


def _draw(race: Race, testbed: Testbed, rounds: Rounds) -> list[Draw]:
    """What is drawn next depends on how the last case ended, so each is run once, untimed."""
    draws, source = [], iter(rounds)
    for _ in range(race.cases):
        with race.drawing.running():
            draw = next(source)
            scenario, cleanup = draw.plan.scenario, draw.cleanup
        rounds.learn(draw, testbed.run_standing(scenario, cleanup).base)
        draws.append(draw)
    return draws


def _disagreement(scenario: Scenario, standing: Observation, naive: Observation) -> str | None:
    """User code reports on every table there is, so only the keys of subscribed rows are alike."""

    def essentials(seen: Observation) -> object:
        keys = {
            name: sorted(row[table.columns.index("id")] or "" for row in table.rows.elements())
            for name, table in seen.tables.items()
            if table.subscribed and table.rows
        }
        return keys, seen.error and (seen.error.sqlstate, seen.error.message)

    if base_fault(standing) or base_fault(naive) or essentials(standing) == essentials(naive):
        return None
    return f"{scenario.to_toml()}\n# Standing: {essentials(standing)}\n# Naive: {essentials(naive)}"
