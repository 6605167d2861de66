"""All that a report tells of one check."""

from dataclasses import dataclass, field

from flushcheck.acceptance import Acceptance
from flushcheck.export.standalone import Evidence
from flushcheck.fuzz import paths
from flushcheck.fuzz.abilities import Abilities
from flushcheck.fuzz.compare import accepted_differences
from flushcheck.fuzz.findings import Finding
from flushcheck.fuzz.results import Results
from flushcheck.postgres.coverage import Line
from flushcheck.since import Since


@dataclass(frozen=True)
class Run:
    subject: str
    seed: int
    abilities: Abilities
    results: Results
    coverage: list[Line] | None = None
    profile: str = "assert"
    path: str = paths.DEFAULT
    changed_files: tuple[str, ...] = ()
    # The options that make `replay` use the same builds.
    replay_options: tuple[str, ...] = ()
    # Names and SHA-256 sums.
    patch_files: tuple[tuple[str, str], ...] = ()
    since: Since | None = None
    accepted: tuple[Acceptance, ...] = ()
    # By each finding's number. A text is the reason for having none.
    evidence: dict[int, Evidence | str] = field(default_factory=dict)

    @property
    def gaps(self) -> list[str]:
        return [*self.abilities.gaps, *paths.not_run(self.path, self.changed_files)]

    @property
    def numbered(self) -> list[tuple[int, Finding]]:
        return list(enumerate(self.results.findings.by_harm(), start=1))

    @property
    def accepted_in_vain(self) -> list[Acceptance]:
        outcomes = [finding.outcome for _, finding in self.numbered]
        met = [each for outcome in outcomes for each in accepted_differences(outcome)]
        return [one for one in self.accepted if not any(one.covers(d.kind, d.summary) for d in met)]


def stem(number: int, finding: Finding) -> str:
    """The path of its files in the output folder, less their endings."""
    return f"findings/{number:02}-{finding.difference.kind}"
