"""Acting out behaviours on the servers, and judging the base, the candidate and its batches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from flushcheck.events import Listener, Progress, Stage
from flushcheck.fuzz.abilities import Abilities
from flushcheck.fuzz.behaviours import traces
from flushcheck.fuzz.behaviours.behaviour import Behaviour
from flushcheck.fuzz.behaviours.ending import mismatch
from flushcheck.fuzz.behaviours.sizing import lowered
from flushcheck.fuzz.behaviours.staging import Staged, stage
from flushcheck.fuzz.behaviours.traces import Illegal, Trace
from flushcheck.fuzz.findings import Finding
from flushcheck.fuzz.judge import judge, suspect
from flushcheck.fuzz.results import Blame, Results
from flushcheck.fuzz.shrink import Shrinker
from flushcheck.fuzz.switches import all_on, flipped
from flushcheck.fuzz.testbed import Testbed
from flushcheck.model.rules import FLUSHES, Action

_TRIMMING_SECONDS = 15.0


@dataclass
class BehaviourRun:
    testbed: Testbed
    abilities: Abilities
    results: Results
    listener: Listener

    def run(self, behaviours: Sequence[Behaviour]) -> None:
        thresholds = lowered(self.abilities.limits)
        recorded = []
        for number, behaviour in enumerate(behaviours, start=1):
            self.listener(Progress(f"behaviour {number} of {len(behaviours)}"))
            staged = stage(behaviour, thresholds)
            switched_on = flipped(staged.scenario, all_on(self.abilities.switches))
            if trace := self._act_out(replace(staged, scenario=switched_on)):
                recorded.append(trace)
        self.listener(Progress("TLC is checking the candidate's batches"))
        self._validate(recorded)

    def _act_out(self, staged: Staged) -> Trace | None:
        """Return the candidate's batches, unless its outcome is wrong already."""
        scenario = staged.scenario
        outcome = self.testbed.run(scenario)
        if wrong := mismatch(staged, outcome.base):
            self.results.note(Blame.TESTBED, wrong, scenario, outcome)
            return None
        self.results.behaviours += 1
        differs = suspect(scenario, outcome)
        if differs:
            self.results.reasons_met |= {each for each in FLUSHES if staged.behaviour.steps(each)}
        trace = None if differs else traces.record(staged, self.testbed.candidate)
        if finding := judge(self.testbed, self.results, scenario, outcome):
            # Kept now, in case the run is interrupted.
            self.results.findings.add(finding)
            self._keep(Shrinker(self.testbed, finding, _TRIMMING_SECONDS, self.results).finish())
        return trace

    def _validate(self, recorded: Sequence[Trace]) -> None:
        verdicts = traces.validate(recorded)
        self.results.traces += len(verdicts)
        reasons = self.results.flush_reasons
        reasons.update({action: 0 for action in Action if action in FLUSHES - reasons.keys()})
        for verdict in verdicts:
            if isinstance(verdict, Illegal):
                self._confirm(verdict)
            else:
                reasons.update({r: reasons[r] + count for r, count in verdict.reasons.items()})

    def _confirm(self, verdict: Illegal) -> None:
        """The witness is not trimmed: without the statement at the boundary, its batch is legal."""
        outcome = self.testbed.run(verdict.witness)
        if not suspect(verdict.witness, outcome):
            summary = f"a batch broke the rule {verdict.rule}"
            self.results.note(Blame.UNCONFIRMED, summary, verdict.witness, outcome)
        elif finding := judge(self.testbed, self.results, verdict.witness, outcome):
            self._keep(finding)

    def _keep(self, finding: Finding) -> None:
        self.results.findings.add(finding)
        self.listener(Stage(f"Found, by a behaviour of the spec: {finding.difference.summary}"))
