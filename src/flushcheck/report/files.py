"""The output folder: report.json, and each scenario with its SQL."""

import json
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from flushcheck.errors import UsageError
from flushcheck.fuzz.abilities import Abilities
from flushcheck.fuzz.findings import Finding
from flushcheck.fuzz.observation import Observation, Outcome
from flushcheck.fuzz.results import Problem, Results
from flushcheck.fuzz.scenario import Scenario
from flushcheck.postgres.coverage import Line
from flushcheck.report.coverage import coverage_json
from flushcheck.report.scripts import publisher_script, subscriber_script
from flushcheck.report.text import what_happened

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    subject: str
    seed: int
    abilities: Abilities
    results: Results
    coverage: list[Line] | None = None


def claim(out: Path) -> None:
    """Make the folder ready. An earlier run's files move aside, neither lost nor mixed in."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        if (out / "report.json").exists():
            number = 1
            while (earlier := out / f"earlier-{number}").exists():
                number += 1
            earlier.mkdir()
            for path in (out / "report.json", out / "findings", out / "problems"):
                if path.exists():
                    path.rename(earlier / path.name)
        probe = out / "report.json.partial"
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise UsageError(f"cannot write to --out {out}: {error}") from error


def write(out: Path, run: Run) -> dict[str, Any]:
    results = run.results
    findings = enumerate(results.findings.by_harm(), start=1)
    problems = enumerate(results.problems.values(), start=1)
    report = {
        "format_version": FORMAT_VERSION,
        "flushcheck_version": version("flushcheck"),
        "verdict": results.verdict.name.lower().replace("_", "-"),
        "doubt": results.doubt or None,
        "subject": run.subject,
        "base_version": run.abilities.base_version,
        "candidate_version": run.abilities.candidate_version,
        "seed": run.seed,
        "cases": results.cases,
        "model_checked_cases": results.model_checked,
        "cases_by_event": dict(results.events.most_common()),
        "combinations": len(results.combinations),
        "regressions": results.regressions,
        "seconds": round(results.fuzzing_seconds, 1),
        "shrinking_seconds": round(results.shrinking_seconds, 1),
        "batches": results.batches.total(),
        "batches_by_delivery": dict(+results.batches),
        "spec_behaviours": results.behaviours,
        "traces_validated": results.traces,
        "batches_by_flush_reason": results.flush_reasons,
        "flush_reasons_never_reached": results.reasons_never_reached,
        "not_checked": run.abilities.gaps,
        "coverage": None if run.coverage is None else coverage_json(run.coverage),
        "findings": [_finding(out, number, finding) for number, finding in findings],
        "problems": [_problem(out, number, problem) for number, problem in problems],
    }
    partial = out / "report.json.partial"
    partial.write_text(json.dumps(report, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    partial.replace(out / "report.json")
    return report


def _finding(out: Path, number: int, finding: Finding) -> dict[str, Any]:
    difference = finding.difference
    name = f"findings/{number:02}-{difference.kind}"
    return {
        "kind": difference.kind,
        "summary": difference.summary,
        "needs": sorted(finding.needs),
        "differences": difference.lines,
        **_sides(finding.outcome),
        "statements": len(finding.scenario.statements),
        "regression": finding.origin or None,
        "scenario": _store(out, name, finding.scenario, difference.summary),
    }


def _problem(out: Path, number: int, problem: Problem) -> dict[str, Any]:
    name = f"problems/{number:02}-{problem.blame}"
    return {
        "kind": problem.blame,
        "summary": problem.summary,
        "count": problem.count,
        **(_sides(problem.outcome) if problem.outcome else {}),
        "scenario": _store(out, name, problem.scenario, problem.summary),
    }


def _sides(outcome: Outcome) -> dict[str, Any]:
    return {"base": _side(outcome.base), "candidate": _side(outcome.candidate)}


def _side(seen: Observation) -> dict[str, Any]:
    error = seen.error and {name: text for name, text in asdict(seen.error).items() if text}
    return {
        "summary": what_happened(seen),
        "error": error,
        "crash": seen.crash,
        "backtrace": seen.backtrace or None,
        "hang": seen.hang,
        "rows": {name: table.rows.total() for name, table in seen.tables.items()},
        "progress": seen.progress,
        "prepared": seen.prepared,
        "statistics": seen.statistics,
        "notices": [str(entry) for entry in list(seen.notices)[:20]],
        "batches": seen.batches,
    }


def _store(out: Path, name: str, scenario: Scenario, title: str) -> str:
    (out / name).parent.mkdir(exist_ok=True)
    contents = {
        "toml": scenario.model_copy(update={"title": scenario.title or title}).to_toml(),
        "publisher.sql": publisher_script(scenario),
        "subscriber.sql": subscriber_script(scenario),
    }
    for ending, text in contents.items():
        (out / f"{name}.{ending}").write_text(text, encoding="utf-8")
    return f"{name}.toml"
