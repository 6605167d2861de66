"""Fuzzing on one testbed: run each case that is drawn, and shrink each new cause."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from flushcheck.errors import ScenarioError
from flushcheck.events import Listener, Progress, Stage
from flushcheck.fuzz import oracle
from flushcheck.fuzz.abilities import Abilities
from flushcheck.fuzz.compare import base_fault
from flushcheck.fuzz.findings import Finding
from flushcheck.fuzz.generate.rounds import Draw, Rounds
from flushcheck.fuzz.judge import judge, suspect
from flushcheck.fuzz.needs import events
from flushcheck.fuzz.observation import Outcome
from flushcheck.fuzz.plan import Plan
from flushcheck.fuzz.results import Blame, Results
from flushcheck.fuzz.shrink import Shrinker
from flushcheck.fuzz.swarm import Swarm
from flushcheck.fuzz.testbed import Testbed


def status(results: Results, seconds: float) -> Progress:
    return Progress(
        f"{results.fuzzing_seconds:.0f} of {seconds:.0f} s: {results.cases} cases,"
        f" {results.batches.total()} batches, {len(results.findings)} findings"
    )


def announcement(finding: Finding) -> Stage:
    size = len(finding.scenario.statements)
    return Stage(f"Found, in {size} statements: {finding.difference.summary}")


@dataclass
class Search:
    testbed: Testbed
    abilities: Abilities
    results: Results
    listener: Listener
    seconds: float
    # Stop once this many have been found.
    enough: float = math.inf
    shrinks: bool = True

    def run(self, seed: int) -> None:
        results = self.results
        rounds = Rounds(Swarm(seed, results.combinations), self.abilities)
        draws, found = iter(rounds), 0
        while results.fuzzing_seconds < self.seconds and found < self.enough:
            rounds.swarm.masked = bool(results.findings)
            with self._timed("fuzzing_seconds"):
                draw = next(draws)
                finding = self._try(draw, rounds)
            if finding:
                found += 1
                # Kept now, in case the run is interrupted.
                results.findings.add(finding)
                if self.shrinks:
                    with self._timed("shrinking_seconds"):
                        self._shrink(finding, draw)

    @contextmanager
    def _timed(self, total: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        setattr(self.results, total, getattr(self.results, total) + time.monotonic() - start)

    def _try(self, draw: Draw, rounds: Rounds) -> Finding | None:
        scenario = draw.plan.scenario
        try:
            outcome = self.testbed.run_standing(scenario, draw.cleanup)
        except ScenarioError as error:
            reason = str(error).partition(" says: ")[2].partition("\n")[0] or str(error)
            self.results.note(Blame.TESTBED, f"generated SQL was refused: {reason}", scenario, None)
            return None
        rounds.learn(draw, outcome.base)
        if not base_fault(outcome.base):
            self._count(draw.plan, outcome)
        if suspect(scenario, outcome):
            rounds.met_a_difference()
        self.listener(status(self.results, self.seconds))
        return judge(self.testbed, self.results, scenario, outcome)

    def _count(self, plan: Plan, outcome: Outcome) -> None:
        results, modelled = self.results, oracle.in_scope(plan)
        if modelled and (mismatch := oracle.mismatch(plan, outcome.base)):
            results.note(Blame.TESTBED, mismatch, plan.scenario, outcome)
        if outcome.base.received_changes and (digest := plan.digest) not in results.digests:
            results.digests.add(digest)
            results.cases += 1
            results.model_checked += modelled
            results.events.update(events(plan.scenario))
            results.combinations |= plan.combinations

    def _shrink(self, finding: Finding, draw: Draw) -> None:
        self.listener(Progress(f"shrinking: {finding.difference.summary}"))
        # A minute a finding, and less once a patch has had ten minutes of them.
        allowance = 60.0 if self.results.shrinking_seconds < 600 else 5.0
        shrinker = Shrinker(self.testbed, finding, allowance)
        shrinker.simplify(draw)
        smallest = shrinker.finish()
        self.results.findings.add(smallest)
        self.listener(announcement(smallest))
