"""Replaying stored scenarios."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

from flushcheck.errors import ScenarioError
from flushcheck.fuzz import scenario as scenarios
from flushcheck.fuzz.compare import base_fault
from flushcheck.fuzz.findings import Finding
from flushcheck.fuzz.judge import judge, with_backtrace
from flushcheck.fuzz.results import Results
from flushcheck.fuzz.saved import SUFFIXES
from flushcheck.fuzz.scenario import Scenario
from flushcheck.fuzz.testbed import Testbed


@dataclass(frozen=True)
class Stored:
    path: Path
    scenario: Scenario


def regressions_folder() -> Path:
    return Path(str(files("flushcheck.regressions")))


def load_all(paths: Iterable[Path]) -> list[Stored]:
    """Read files, and the scenario files of folders."""
    return [Stored(file, scenarios.load(file)) for path in paths for file in _files(path)]


def is_scenario(file: Path) -> bool:
    """The scripts that a report stores beside a scenario are not."""
    script = file.name.endswith((".publisher.sql", ".subscriber.sql"))
    twin = script and file.with_suffix("").with_suffix(".toml").exists()
    return file.suffix.lower() in SUFFIXES and not twin


def _files(path: Path) -> list[Path]:
    found = sorted(filter(is_scenario, path.iterdir())) if path.is_dir() else [path]
    if not found:
        raise ScenarioError(f"{path} holds no .toml file, nor a .sql or .eml one")
    return found


def replay(testbed: Testbed, stored: Stored, patched_publisher: bool) -> Results:
    """Run one file, and judge it without regard to any other."""
    results = Results()
    for scenario in _variants(stored.scenario, patched_publisher):
        if finding := _run(testbed, results, stored.path, scenario):
            results.findings.add(replace(with_backtrace(testbed, finding), origin=stored.path.name))
            if not finding.difference.accepted:
                break
    return results


def _variants(scenario: Scenario, patched_publisher: bool) -> Iterator[Scenario]:
    yield scenario
    if patched_publisher and not scenario.patched_publisher:
        yield scenario.model_copy(update={"patched_publisher": True})


def _run(testbed: Testbed, results: Results, path: Path, scenario: Scenario) -> Finding | None:
    try:
        outcome = testbed.run(scenario, careful=True)
    except ScenarioError as error:
        raise ScenarioError(f"{path}: {error}") from error
    if not base_fault(outcome.base):
        if not outcome.base.received_changes:
            raise ScenarioError(f"{path}: workload: no change reached the subscriber")
        results.regressions = 1
    return judge(testbed, results, scenario, outcome)
