"""From a scenario to a finding that can be trusted."""

from dataclasses import dataclass, replace
from typing import Any

from flushcheck.fuzz.compare import Kind, base_fault, telling_difference
from flushcheck.fuzz.findings import Finding
from flushcheck.fuzz.observation import Observation, Outcome
from flushcheck.fuzz.results import Blame, Results
from flushcheck.fuzz.rig import Rig
from flushcheck.fuzz.scenario import AnyScenario

_REPEATS_NEEDED = 2
_REPEATS_TRIED = 6


def suspect(scenario: AnyScenario, outcome: Outcome) -> Finding | None:
    """The finding that one run suggests."""
    if base_fault(outcome.base):
        return None
    difference = telling_difference(outcome)
    return Finding(scenario, outcome, difference) if difference else None


@dataclass(frozen=True)
class Doubt:
    blame: Blame
    summary: str


def confirm(rig: Rig[Any], first: Finding) -> Finding | Doubt | None:
    """Run it again on new servers: the base must not waver, and the candidate must differ again.

    None means that there was no difference after all, only a slow machine.
    """
    repeats: list[Finding] = []
    for _ in range(_REPEATS_TRIED):
        outcome = rig.run(first.scenario, careful=True)
        if fault := base_fault(outcome.base):
            return Doubt(Blame.BASE, fault)
        if _wavers(outcome.base_again or first.outcome.base, outcome.base):
            return Doubt(Blame.BASE, "the base's own outcome depends on timing")
        if again := suspect(first.scenario, outcome):
            repeats.append(again)
        elif first.difference.kind is Kind.HANG and not repeats:
            return None
        if len(repeats) == _REPEATS_NEEDED:
            # Memory corruption shows in many ways, so any difference counts as a repeat.
            alike = [r for r in repeats if r.difference.symptom == first.difference.symptom]
            return replace((alike or repeats)[0], origin=first.origin)
    return Doubt(Blame.UNCONFIRMED, first.difference.summary)


def _with_history(rig: Rig[Any], joined: AnyScenario) -> Finding | None:
    """A fault may need what earlier cases left in a standing worker, so run those first."""
    first = suspect(joined, rig.run(joined, careful=True))
    confirmed = first and confirm(rig, first)
    return confirmed if isinstance(confirmed, Finding) else None


def _wavers(before: Observation, after: Observation) -> bool:
    """Each run has its own WAL positions, so fields that hold one are left out."""

    def essentials(seen: Observation) -> object:
        error = seen.error and replace(seen.error, context="")
        earlier = list(map(essentials, seen.earlier))
        downstream = list(map(essentials, seen.downstream.values()))
        rows = seen.tables, seen.probes, seen.answers, seen.streams, seen.pages
        return error, rows, seen.statistics, seen.notices.total(), earlier, downstream

    return essentials(before) != essentials(after)


def with_backtrace(rig: Rig[Any], finding: Finding) -> Finding:
    if finding.difference.kind is not Kind.CRASH:
        return finding
    crashed = rig.run(finding.scenario, careful=True, backtrace=True).candidate
    candidate = replace(finding.outcome.candidate, backtrace=crashed.backtrace)
    return replace(finding, outcome=replace(finding.outcome, candidate=candidate))


def judge(
    rig: Rig[Any], results: Results, scenario: AnyScenario, outcome: Outcome
) -> Finding | None:
    """Record what a run shows. Return its finding, if that is confirmed and has a new cause."""
    results.paths.add(scenario.path)
    if fault := base_fault(outcome.base):
        results.note(Blame.BASE, fault, scenario, outcome)
        return None
    results.batches[outcome.candidate.delivery] += outcome.candidate.batches
    results.tally += outcome.base.tally
    first = suspect(scenario, outcome)
    if first is None or results.findings.explain(first):
        return None
    joined = rig.with_history(scenario)
    confirmed = confirm(rig, first)
    if joined and not isinstance(confirmed, Finding):
        confirmed = _with_history(rig, joined) or confirmed
    if isinstance(confirmed, Doubt):
        results.note(confirmed.blame, confirmed.summary, scenario, outcome)
        return None
    return None if confirmed is None or results.findings.explain(confirmed) else confirmed
