"""Fuzzing on many sets of servers: an executor runs slices of work, and results are merged."""

from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from random import Random
from typing import Any

from flushcheck.errors import ServerError
from flushcheck.events import Listener
from flushcheck.fuzz import paths
from flushcheck.fuzz.abilities import Abilities
from flushcheck.fuzz.findings import Findings
from flushcheck.fuzz.results import Results
from flushcheck.fuzz.search import Search, announcement, status
from flushcheck.postgres.parcel import Parcel
from flushcheck.postgres.subject import Builds

# Long beside the start of its servers, and short enough to lose with a worker.
_SLICE_SECONDS = 30.0
_SHORTEST_SLICE = 0.5
# No slice takes nearly this long, so by then no worker is left.
_PATIENCE = 900.0


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int
    # The builds, or what the executor turns into a parcel of them.
    builds: Any


@dataclass(frozen=True)
class Slice:
    path: str
    abilities: Abilities
    seed: int
    seconds: float
    known: Findings
    combinations: frozenset[tuple[str, str]]


def run_slice(builds: Builds | Parcel, work: Slice) -> Results:
    """It ends at a new finding, so that the others learn of that soon."""
    results = Results(findings=work.known.copy(), combinations=set(work.combinations))
    start = paths.named(work.path).start
    with start(builds.unpacked() if isinstance(builds, Parcel) else builds) as rig:
        search = Search(rig, work.abilities, results, lambda _: None, work.seconds, enough=1)
        search.run(work.seed)
    return results


def run_campaign(workers: Workers, whole: Search, seed: int) -> None:
    """Each worker fuzzes for the search's time, and others make up for one that is lost."""
    abilities, results, listener = whole.abilities, whole.results, whole.listener
    seeds, total = Random(seed), whole.seconds * workers.count
    running: dict[Future[Results], Slice] = {}
    while True:
        while (idle := workers.count - len(running)) > 0:
            left = total - results.fuzzing_seconds - sum(work.seconds for work in running.values())
            if left < _SHORTEST_SLICE:
                break
            length, known = min(left / idle, _SLICE_SECONDS), results.findings.copy()
            seen = frozenset(results.combinations)
            work = Slice(whole.rig.path, abilities, seeds.getrandbits(64), length, known, seen)
            running[workers.executor.submit(run_slice, workers.builds, work)] = work
        if not running:
            return
        done, _ = wait(running, _PATIENCE, FIRST_COMPLETED)
        if not done:
            raise ServerError(f"no worker has answered for {_PATIENCE:.0f} s")
        for future in done:
            _merge(results, running.pop(future), _result(future), listener)
        listener(status(results, total))


def _result(future: Future[Results]) -> Results:
    try:
        return future.result()
    except Exception as error:
        raise ServerError(f"a worker failed: {error or type(error).__name__}") from error


def _merge(results: Results, work: Slice, found: Results, listener: Listener) -> None:
    before = results.findings.by_harm()
    found.findings = found.findings.without(work.known)
    results.absorb(found)
    for finding in results.findings.by_harm():
        if finding not in before:
            listener(announcement(finding))
