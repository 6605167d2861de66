"""Shrinking a finding: judging what Hypothesis proposes, then trimming what is left."""

import sys
import time
from typing import Any

from flushcheck.errors import ScenarioError
from flushcheck.fuzz.findings import Finding
from flushcheck.fuzz.generate.drawing import StopShrinking, shrink
from flushcheck.fuzz.judge import confirm, suspect, with_backtrace
from flushcheck.fuzz.rig import Rig
from flushcheck.fuzz.sample import Sample
from flushcheck.fuzz.scenario import AnyScenario
from flushcheck.fuzz.trim import trimmed

_HYPOTHESIS_SHARE = 0.3


class Shrinker:
    def __init__(self, rig: Rig[Any], finding: Finding, seconds: float) -> None:
        self._rig = rig
        self._original = self._best = finding
        self._size: tuple[int, ...] = (sys.maxsize,)
        self._start, self._seconds = time.monotonic(), seconds
        # Many draws mean one scenario, and Hypothesis must get the same answer for each.
        self._answers = {finding.scenario.to_toml(): True}

    @property
    def _spent(self) -> float:
        return (time.monotonic() - self._start) / self._seconds

    def simplify(self, sample: Sample) -> None:
        """Have Hypothesis shrink what the finding was drawn from."""
        shrink(sample.parts, lambda *values: self._accepts(sample.rebuilt(*values)))

    def _accepts(self, sample: Sample | None) -> bool:
        """Whether it has the finding's symptom, and is no larger than the best so far."""
        if self._spent > _HYPOTHESIS_SHARE:
            raise StopShrinking
        if sample is None:
            return False
        text = sample.scenario.to_toml()
        if text not in self._answers:
            self._answers[text] = sample.size <= self._size and self._improves(sample.scenario)
            if self._answers[text]:
                self._size = sample.size
        return self._answers[text]

    def _improves(self, scenario: AnyScenario) -> bool:
        if not scenario.workload:
            return False
        try:
            found = suspect(scenario, self._rig.run(scenario))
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

    def _takes(self, scenario: AnyScenario) -> bool:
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
            confirmed = finding is not self._original and confirm(self._rig, finding)
            if isinstance(confirmed, Finding) and confirmed.explains(self._original):
                return with_backtrace(self._rig, confirmed)
        return with_backtrace(self._rig, self._original)
