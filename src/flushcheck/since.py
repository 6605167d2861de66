"""An earlier report's findings, and what has become of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from flushcheck.errors import ScenarioError, UsageError
from flushcheck.fuzz import paths
from flushcheck.fuzz.abilities import Abilities
from flushcheck.fuzz.compare import Kind
from flushcheck.fuzz.findings import Finding
from flushcheck.fuzz.replay import Stored, replay
from flushcheck.fuzz.results import Results
from flushcheck.fuzz.rig import Rig
from flushcheck.fuzz.scenario import Scenario, complaints, load


class Status(StrEnum):
    FIXED = "fixed"
    STILL_THERE = "still there"
    NEW = "new"
    UNCLEAR = "unclear"


class _Entry(BaseModel):
    kind: str
    summary: str
    needs: frozenset[str]
    scenario: str


class _Report(BaseModel):
    format_version: Literal[1]
    subject: str
    path: str = paths.DEFAULT
    # The first reports did not record it.
    profile: str | None = None
    findings: list[_Entry]
    accepted: list[_Entry] = []


@dataclass
class Earlier:
    entry: _Entry
    stored: Stored
    # The profile that found it, if this run's notices less.
    other_profile: str | None = None
    # Until it has been replayed, nothing may be claimed.
    status: Status = Status.UNCLEAR
    note: str = "not replayed"
    now: Finding | None = None

    def replay(self, rig: Rig[Any], abilities: Abilities, total: Results) -> None:
        try:
            results = replay(rig, self.stored, abilities.patched_publisher)
        except ScenarioError as error:
            self.note = str(error)
            return
        total.absorb(results)
        if results.findings:
            self.status, self.now = Status.STILL_THERE, results.findings.by_harm()[0]
            summary = self.now.difference.summary
            self.note = "" if summary == self.entry.summary else f"now: {summary}"
        elif results.problems or results.doubt:
            self.note = "; ".join(summary for _, summary in results.problems) or results.doubt
        elif self.entry.kind == Kind.CRASH and self.other_profile:
            self.note = f"it may need --profile {self.other_profile}"
        elif self.entry.kind == Kind.INDEX_DAMAGED and not abilities.has_amcheck:
            self.note = "amcheck is not installed"
        else:
            known = {limit.name for limit in abilities.limits}
            scenario = self.stored.scenario
            own = scenario.candidate_settings if isinstance(scenario, Scenario) else {}
            lost = ", ".join(sorted(own.keys() - known))
            self.status = Status.FIXED
            self.note = lost and f"the candidate may lack the scenario's setting {lost}"

    def is_behind(self, finding: Finding) -> bool:
        if self.now and (self.now.explains(finding) or finding.explains(self.now)):
            return True
        seen = finding.difference.kind, finding.difference.summary, finding.needs
        return seen == (self.entry.kind, self.entry.summary, self.entry.needs)


@dataclass(frozen=True)
class Since:
    subject: str
    findings: Sequence[Earlier]

    def status(self, finding: Finding) -> Status:
        known = any(earlier.is_behind(finding) for earlier in self.findings)
        return Status.STILL_THERE if known else Status.NEW

    def settle(self, results: Results) -> None:
        """A patch can mend the stored witness and leave its cause, which fuzzing then finds."""
        for earlier in self.findings:
            if not earlier.now and any(map(earlier.is_behind, results.findings.by_harm())):
                earlier.status, earlier.note = Status.STILL_THERE, "with another scenario"
        if any(earlier.status is Status.UNCLEAR for earlier in self.findings):
            results.cut_short = results.cut_short or "an earlier finding gave no answer"


def read_since(path: Path, profile: str, code_path: str = paths.DEFAULT) -> Since:
    """Everything is read now, as the new report may be about to take this one's place."""
    file = path if path.is_file() else path / "report.json"
    try:
        report = _Report.model_validate_json(file.read_text(encoding="utf-8-sig"))
    except ValidationError as error:
        lines = [f"--since {file} is not a report in format 1:", *complaints(error)]
        raise UsageError("\n  ".join(lines)) from error
    except (OSError, ValueError) as error:
        raise UsageError(f"--since {path}: {error}") from error
    if report.path != code_path:
        raise UsageError(f"--since {path} is a report on another path: add --path {report.path}")
    entries = [*report.findings, *report.accepted]
    # A build without assertions or sanitizers can run past what stopped one with them.
    weaker = report.profile not in (None, "release", profile) and (
        report.profile == "sanitize" or profile == "release"
    )
    other = report.profile if weaker else None
    earlier = [Earlier(entry, _stored(file.parent, entry), other) for entry in entries]
    return Since(report.subject, earlier)


def _stored(out: Path, entry: _Entry) -> Stored:
    stored = Stored(out / entry.scenario, load(out / entry.scenario))
    if stored.scenario.title != entry.summary:
        return stored
    # That title describes what the earlier patch did.
    return replace(stored, scenario=stored.scenario.model_copy(update={"title": ""}))
