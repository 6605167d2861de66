"""Fuzzing: rounds of Hypothesis, each of which ends in shrinking if it finds a new cause."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis.strategies import SearchStrategy

from flushcheck.errors import ScenarioError
from flushcheck.events import Listener, Progress, Stage
from flushcheck.fuzz import generate, oracle
from flushcheck.fuzz.abilities import Abilities
from flushcheck.fuzz.compare import base_fault
from flushcheck.fuzz.findings import Finding
from flushcheck.fuzz.judge import judge
from flushcheck.fuzz.observation import Outcome
from flushcheck.fuzz.plan import Plan
from flushcheck.fuzz.results import Blame, Results
from flushcheck.fuzz.shrink import Shrinker
from flushcheck.fuzz.swarm import Swarm
from flushcheck.fuzz.testbed import Testbed

# The simplest plan, and one more. Further ones would mostly be mutations of that.
_EXAMPLES_PER_ROUND = 2


class _Interesting(Exception):
    """Tells Hypothesis to shrink this example."""


class _RoundOver(BaseException):
    """Not an Exception, so that Hypothesis lets it through at once."""


def explore(strategy: SearchStrategy[Plan], seed: int, visit: Callable[[Plan], bool]) -> None:
    """Visit drawn plans; once `visit` is true of one, visit simpler and simpler ones."""

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=_EXAMPLES_PER_ROUND,
        phases=[Phase.generate, Phase.shrink],
        database=None,
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def test(plan: Plan) -> None:
        try:
            interesting = visit(plan)
        except Exception as error:
            # Hypothesis would take a broken server for a failing example, and shrink that.
            raise _RoundOver from error
        if interesting:
            raise _Interesting

    try:
        with suppress(_Interesting):
            test()
    except _RoundOver as over:
        if over.__cause__:
            raise over.__cause__ from None


@dataclass
class Search:
    testbed: Testbed
    abilities: Abilities
    results: Results
    listener: Listener
    seconds: float
    # Stop at this many findings.
    enough: float = math.inf
    _tried: set[int] = field(default_factory=set)
    _shrinker: Shrinker | None = None
    _clock: float = 0.0

    def run(self, seed: int) -> None:
        swarm, findings = Swarm(seed), self.results.findings
        findings.seek_plainer_witnesses()
        self._clock = time.monotonic()
        while self.results.fuzzing_seconds < self.seconds and len(findings) < self.enough:
            swarm.masked = bool(findings)
            strategy = generate.plans(swarm, self.abilities)
            explore(strategy, swarm.random.getrandbits(64), self._visit)
            if self._shrinker:
                self._keep(self._shrinker.finish())
            self._tick()

    def _tick(self) -> None:
        before, self._clock = self._clock, time.monotonic()
        if self._shrinker:
            self.results.shrinking_seconds += self._clock - before
        else:
            self.results.fuzzing_seconds += self._clock - before

    def _visit(self, plan: Plan) -> bool:
        if self._shrinker:
            if not self._shrinker.wants_proposals:
                raise _RoundOver
            return self._shrinker.accepts(plan)
        self._tick()
        if self.results.fuzzing_seconds >= self.seconds:
            raise _RoundOver
        if finding := self._try(plan):
            self._tick()
            # Kept now, in case the run is interrupted.
            self.results.findings.add(finding)
            self.listener(Progress(f"shrinking: {finding.difference.summary}"))
            self._shrinker = Shrinker(self.testbed, finding, plan, self._shrinking_allowance())
        return finding is not None

    def _try(self, plan: Plan) -> Finding | None:
        scenario = plan.scenario
        identity = hash(scenario.to_toml())
        if identity in self._tried or not scenario.workload:
            return None
        self._tried.add(identity)
        try:
            outcome = self.testbed.run(scenario)
        except ScenarioError as error:
            reason = str(error).partition(" says: ")[2].partition("\n")[0] or str(error)
            self.results.note(Blame.TESTBED, f"generated SQL was refused: {reason}", scenario, None)
            return None
        if not base_fault(outcome.base):
            self.results.cases += outcome.base.received_changes
            self._check_model(plan, outcome)
        self.listener(Progress(self._status()))
        return judge(self.testbed, self.results, scenario, outcome)

    def _check_model(self, plan: Plan, outcome: Outcome) -> None:
        if oracle.in_scope(plan):
            self.results.model_checked += 1
            if mismatch := oracle.mismatch(plan, outcome.base):
                self.results.note(Blame.TESTBED, mismatch, plan.scenario, outcome)

    def _shrinking_allowance(self) -> float:
        """A minute a finding, and less once a patch has had ten minutes of them."""
        return 60.0 if self.results.shrinking_seconds < 600 else 5.0

    def _keep(self, finding: Finding) -> None:
        self.results.findings.add(finding)
        size = len(finding.scenario.statements)
        self.listener(Stage(f"Found, in {size} statements: {finding.difference.summary}"))
        self._tick()
        self._shrinker = None

    def _status(self) -> str:
        results = self.results
        return (
            f"{results.fuzzing_seconds:.0f} of {self.seconds:.0f} s: {results.cases} cases,"
            f" {results.batches.total()} batches, {len(results.findings)} findings"
        )
