"""Findings, and deciding which of them share a cause."""

import re
from dataclasses import dataclass
from functools import cached_property

from flushcheck.fuzz.compare import Difference
from flushcheck.fuzz.observation import Outcome
from flushcheck.fuzz.scenario import Scenario

_SETUP_NEEDS = {
    "a trigger": r"CREATE (CONSTRAINT )?TRIGGER",
    "user code in an expression": r"CREATE FUNCTION (?!.*RETURNS trigger)|_to_xml\(",
    "a generated column": r"GENERATED ALWAYS AS \(",
    "partitions": r"PARTITION BY",
    "another owner": r"OWNER TO",
}


def needs(scenario: Scenario) -> frozenset[str]:
    """The machinery that a scenario uses beyond plain rows, keys and constraints."""
    setup = "\n".join(scenario.subscriber_setup)
    workload = "\n".join(step.sql for step in scenario.workload)
    options = scenario.subscription
    used = {
        **{name: re.search(pattern, setup, re.I) for name, pattern in _SETUP_NEEDS.items()},
        f"streaming = {options.streaming}": options.streaming != "off",
        "two-phase commit": options.two_phase and re.search("PREPARE TRANS", workload, re.I),
        "DDL on the publisher": re.search("ALTER TABLE", workload, re.I),
        "a restart": any(step.event for step in scenario.workload),
        "the patch on the publisher too": scenario.patched_publisher,
    }
    return frozenset(name for name, present in used.items() if present)


@dataclass(frozen=True)
class Finding:
    scenario: Scenario
    outcome: Outcome
    difference: Difference
    # The stored scenario's name, unless fuzzing found it.
    origin: str = ""

    @cached_property
    def needs(self) -> frozenset[str]:
        return needs(self.scenario)

    def explains(self, other: "Finding") -> bool:
        """Whether the other is best taken for the same fault again.

        An assertion or an internal error names its cause. Wrong rows or a wrong error do not, so
        those count as new whenever they turn up without something that this finding needed.
        """
        if self.difference.symptom != other.difference.symptom:
            return False
        return bool(self.difference.signature) or self.needs <= other.needs


class Findings:
    """One finding for each cause."""

    def __init__(self) -> None:
        self._found: list[Finding] = []

    def explain(self, finding: Finding) -> bool:
        return any(known.explains(finding) for known in self._found)

    def add(self, finding: Finding) -> None:
        """Keep the finding in place of any that it explains: it is the plainer witness."""
        self._found = [*(known for known in self._found if not finding.explains(known)), finding]

    def by_harm(self) -> list[Finding]:
        return sorted(self._found, key=lambda found: (found.difference.kind.rank, len(found.needs)))

    def __len__(self) -> int:
        return len(self._found)
