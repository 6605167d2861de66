"""The servers of a run. Each scenario gets new tables, slots and workers on them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from flushcheck.fuzz.case import Case, Side
from flushcheck.fuzz.observation import Outcome
from flushcheck.fuzz.publisher import Publisher
from flushcheck.fuzz.scenario import Scenario
from flushcheck.fuzz.stock import leader_lost_the_race, with_blame_settled
from flushcheck.fuzz.subscriber import Subscriber
from flushcheck.postgres.cluster import Settings
from flushcheck.postgres.scratch import Scratch, scratch
from flushcheck.postgres.subject import Builds

# Seconds that the candidate may lag before it is taken to hang.
_GRACE = 3.0
_CAREFUL_GRACE = 15.0
# A crash that looks like a stock race, and comes this many times running, counts.
_TRIES = 5


class Testbed:
    __test__ = False

    def __init__(self, builds: Builds, folder: Scratch, pool: ThreadPoolExecutor) -> None:
        base, candidate = folder.installation(builds.base), folder.installation(builds.candidate)
        self.publisher = Publisher("publisher", base, folder)
        self.patched_publisher = Publisher("candidate publisher", candidate, folder)
        self.base = Subscriber("base subscriber", base, folder)
        self.candidate = Subscriber("candidate subscriber", candidate, folder)
        self.nodes = (self.publisher, self.patched_publisher, self.base, self.candidate)
        self.folder = folder
        self._pool = pool

    def restart_candidate(self, settings: Settings) -> None:
        """From the next case on, the candidate's servers start with these settings."""
        for node in (self.patched_publisher, self.candidate):
            node.cluster.extra_settings = settings
            node.spoil()

    def run(self, scenario: Scenario, *, careful: bool = False, backtrace: bool = False) -> Outcome:
        """A careful run has servers to itself, and waits longer before it calls a hang."""
        for _ in range(_TRIES):
            outcome = self._run_once(scenario, careful, backtrace)
            sides = (outcome.base, self.base), (outcome.candidate, self.candidate)
            if not any(
                seen.crash and leader_lost_the_race(node.cluster.log()) for seen, node in sides
            ):
                break
        return with_blame_settled(outcome)

    def _run_once(self, scenario: Scenario, careful: bool, backtrace: bool) -> Outcome:
        sender = self.patched_publisher if scenario.patched_publisher else self.publisher
        sides = Side(self.publisher, self.base), Side(sender, self.candidate)
        case = Case(scenario, *sides, self._pool, _CAREFUL_GRACE if careful else _GRACE, backtrace)
        if careful:
            self._spoil()
        try:
            return case.run()
        except BaseException:
            self._spoil()
            raise
        finally:
            # Stored SQL can leave things behind that dropping the schema doesn't reach.
            if careful:
                self._spoil()

    def _spoil(self) -> None:
        for node in self.nodes:
            node.spoil()


@contextmanager
def start_testbed(builds: Builds) -> Iterator[Testbed]:
    with scratch() as folder:
        pool = ThreadPoolExecutor(max_workers=4)
        testbed = Testbed(builds, folder, pool)
        try:
            yield testbed
        finally:
            for node in testbed.nodes:
                node.cluster.kill()
            pool.shutdown(cancel_futures=True)
            for node in testbed.nodes:
                node.cluster.stop()
