"""Shrinking a finding: judging what Hypothesis proposes, then trimming what is left."""

import sys
import time

from flushcheck.errors import ScenarioError
from flushcheck.fuzz.findings import Finding
from flushcheck.fuzz.generate.drawing import StopShrinking, shrink
from flushcheck.fuzz.generate.rounds import Draw
from flushcheck.fuzz.judge import confirm, suspect, with_backtrace
from flushcheck.fuzz.plan import Plan
from flushcheck.fuzz.scenario import Scenario
from flushcheck.fuzz.testbed import Testbed
from flushcheck.fuzz.trim import trimmed

_HYPOTHESIS_SHARE = 0.3


class Shrinker:
    def __init__(self, testbed: Testbed, finding: Finding, seconds: float) -> None:
        self._testbed = testbed
        self._original = self._best = finding
        self._size = (sys.maxsize, 0, 0)
        self._start, self._seconds = time.monotonic(), seconds
        # Many draws mean one scenario, and Hypothesis must get the same answer for each.
        self._answers = {finding.scenario.to_toml(): True}

    @property
    def _spent(self) -> float:
        return (time.monotonic() - self._start) / self._seconds

    def simplify(self, draw: Draw) -> None:
        """Have Hypothesis shrink the plan that the finding came from."""
        shrink(
            draw.parts, lambda layout, steps: self._accepts(Plan(layout, steps, draw.plan.focus))
        )

    def _accepts(self, plan: Plan) -> bool:
        """Whether the plan has the finding's symptom, and is no larger than the best so far."""
        if self._spent > _HYPOTHESIS_SHARE:
            raise StopShrinking
        if not plan.inserts:
            return False
        text = plan.scenario.to_toml()
        if text not in self._answers:
            self._answers[text] = plan.size <= self._size and self._improves(plan.scenario)
            if self._answers[text]:
                self._size = plan.size
        return self._answers[text]

    def _improves(self, scenario: Scenario) -> bool:
        if not scenario.workload:
            return False
        try:
            found = suspect(scenario, self._testbed.run(scenario))
        except ScenarioError:
            return False
        if not found or found.difference.symptom != self._original.difference.symptom:
            return False
        # Gaining machinery could swap this cause for another with the same symptom.
        if not found.needs <= self._best.needs:
            return False
        self._best = found
        return True

    def _trim(self) -> None:
        """Go round the edits, carrying on from each one that works, until none does."""
        position = 0
        while True:
            edits = list(enumerate(trimmed(self._best.scenario)))
            works = (n for n, edit in edits[position:] + edits[:position] if self._takes(edit))
            if (found := next(works, None)) is None:
                return
            position = found

    def _takes(self, scenario: Scenario) -> bool:
        text = scenario.to_toml()
        if self._spent >= 1 or text in self._answers:
            return False
        self._answers[text] = self._improves(scenario)
        return self._answers[text]

    def finish(self) -> Finding:
        """The smallest scenario that holds up on new servers."""
        drawn = self._best
        self._trim()
        for finding in (self._best, drawn):
            confirmed = finding is not self._original and confirm(self._testbed, finding)
            if isinstance(confirmed, Finding) and confirmed.explains(self._original):
                return with_backtrace(self._testbed, confirmed)
        return with_backtrace(self._testbed, self._original)
