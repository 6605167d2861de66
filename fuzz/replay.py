"""Replaying stored scenarios."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from flushcheck.errors import ScenarioError
from flushcheck.fuzz import paths
from flushcheck.fuzz import scenario as scenarios
from flushcheck.fuzz.compare import base_fault
from flushcheck.fuzz.findings import Finding
from flushcheck.fuzz.judge import judge, with_backtrace
from flushcheck.fuzz.results import Results
from flushcheck.fuzz.rig import Rig
from flushcheck.fuzz.saved import SUFFIXES
from flushcheck.fuzz.scenario import AnyScenario, Scenario


@dataclass(frozen=True)
class Stored:
    path: Path
    scenario: AnyScenario


def regressions_folder() -> Path:
    return Path(str(files("flushcheck.regressions")))


def regressions(path: str) -> list[Stored]:
    """Those of the other paths are in folders of their names."""
    folder = regressions_folder() / ("" if path == paths.DEFAULT else path)
    return load_all([folder]) if folder.is_dir() else []


def load_all(places: Iterable[Path]) -> list[Stored]:
    """Read files, and the scenario files of folders."""
    return [Stored(file, scenarios.load(file)) for path in places for file in _files(path)]


def is_scenario(file: Path) -> bool:
    """The scripts that a report stores beside a scenario are not."""
    script = file.name.endswith((".publisher.sql", ".subscriber.sql", ".psql.sql"))
    twin = script and file.with_suffix("").with_suffix(".toml").exists()
    return file.suffix.lower() in SUFFIXES and not twin


def _files(path: Path) -> list[Path]:
    found = sorted(filter(is_scenario, path.iterdir())) if path.is_dir() else [path]
    if not found:
        raise ScenarioError(f"{path} holds no .toml file, nor a .sql or .eml one")
    return found


def replay(rig: Rig[Any], stored: Stored, patched_publisher: bool) -> Results:
    """Run one file, and judge it without regard to any other."""
    if stored.scenario.path != rig.path:
        raise ScenarioError(f"{stored.path} is not a scenario of the {rig.path} path")
    results = Results()
    for scenario in _variants(stored.scenario, patched_publisher):
        if finding := _run(rig, results, stored.path, scenario):
            results.findings.add(replace(with_backtrace(rig, finding), origin=stored.path.name))
            if not finding.difference.accepted:
                break
    return results


def _variants(scenario: AnyScenario, patched_publisher: bool) -> Iterator[AnyScenario]:
    yield scenario
    if patched_publisher and isinstance(scenario, Scenario) and not scenario.patched_publisher:
        yield scenario.model_copy(update={"patched_publisher": True})


def _run(rig: Rig[Any], results: Results, path: Path, scenario: AnyScenario) -> Finding | None:
    try:
        outcome = rig.run(scenario, careful=True)
    except ScenarioError as error:
        raise ScenarioError(f"{path}: {error}") from error
    if not base_fault(outcome.base):
        if not outcome.base.received_changes:
            apply = isinstance(scenario, Scenario)
            reason = "no change reached the subscriber" if apply else "it gave nothing to compare"
            raise ScenarioError(f"{path}: workload: {reason}")
        results.regressions = 1
    return judge(rig, results, scenario, outcome)
