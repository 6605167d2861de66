"""Interleaved rounds of trials, so that a drifting machine slows both sides alike."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import median

import psycopg

from flushcheck.bench.trial import Backlog, Measures, TrialFailed, new_subscriber, run_trial
from flushcheck.bench.workloads import Workload
from flushcheck.errors import ServerError
from flushcheck.events import Listener, Progress
from flushcheck.postgres.cluster import Cluster
from flushcheck.postgres.log import crash_reason
from flushcheck.postgres.scratch import Scratch
from flushcheck.postgres.subject import Builds


class Pairing(StrEnum):
    """Which nodes run the candidate."""

    NEITHER = "base"
    BOTH = "candidate"
    SUBSCRIBER = "candidate_subscriber"
    PUBLISHER = "candidate_publisher"


@dataclass
class Result:
    workload: str
    rows: int
    trials: dict[Pairing, list[Measures]] = field(default_factory=dict)
    failure: str | None = None

    def typical(self, pairing: Pairing, measure: str) -> float:
        return float(median(getattr(trial, measure) for trial in self.trials[pairing]))

    def speedups(self, pairing: Pairing) -> list[float]:
        """One for each round, against the base in that same round."""
        rounds = zip(self.trials[Pairing.NEITHER], self.trials[pairing], strict=True)
        return [base.seconds / other.seconds for base, other in rounds]


def measure(
    builds: Builds, folder: Scratch, workload: Workload, size: int, rounds: int, listener: Listener
) -> Result:
    result = Result(workload.name, workload.rows(size))
    base, candidate = folder.installation(builds.base), folder.installation(builds.candidate)
    old, new = (
        Backlog("publisher", base, folder, workload, size),
        Backlog("candidate publisher", candidate, folder, workload, size),
    )
    plain = new_subscriber("subscriber", base, folder)
    patched = new_subscriber("candidate subscriber", candidate, folder)
    nodes = {
        Pairing.NEITHER: (old, plain),
        Pairing.BOTH: (new, patched),
        Pairing.SUBSCRIBER: (old, patched),
        Pairing.PUBLISHER: (new, plain),
    }
    with ExitStack() as cleanup:
        for cluster in (old.cluster, new.cluster, plain, patched):
            cleanup.callback(cluster.discard)
        listener(Progress(f"{workload.name}: loading"))
        old.fill()
        new.fill()
        for number in range(rounds):
            listener(Progress(f"{workload.name}: round {number + 1} of {rounds}"))
            for pairing in reversed(Pairing) if number % 2 else Pairing:
                try:
                    result.trials.setdefault(pairing, []).append(_trial(*nodes[pairing]))
                except TrialFailed as failure:
                    if pairing is Pairing.NEITHER:
                        raise ServerError(f"{workload.name} fails on the base: {failure}") from None
                    return Result(workload.name, result.rows, failure=str(failure))
    return result


def _trial(backlog: Backlog, subscriber: Cluster) -> Measures:
    try:
        return run_trial(backlog, subscriber)
    except psycopg.Error as error:
        for cluster in (subscriber, backlog.cluster):
            if cluster.has_lost_a_session() and cluster.went_down():
                reason = crash_reason(cluster.log())
                raise TrialFailed(f"the {cluster.name} crashed: {reason}") from error
        raise TrialFailed(str(error)) from error
    finally:
        subscriber.discard()
