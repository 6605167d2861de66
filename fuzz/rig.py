"""The servers on which a path's scenarios run, as the engine sees them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from flushcheck.fuzz.node import Node
from flushcheck.fuzz.observation import Outcome
from flushcheck.fuzz.scenario import AnyScenario
from flushcheck.postgres.cluster import Settings
from flushcheck.postgres.scratch import Scratch
from flushcheck.postgres.subject import Builds

S = TypeVar("S", bound=AnyScenario)


class Rig(ABC, Generic[S]):
    path: str
    builds: Builds
    folder: Scratch
    nodes: list[Node]
    # A server of each build, to be asked what it can do.
    base: Node
    candidate: Node

    @abstractmethod
    def run(self, scenario: S, *, careful: bool = False, backtrace: bool = False) -> Outcome:
        """A careful run has new servers to itself, and waits longer before it calls a hang.

        Raises ScenarioError if the base refuses the scenario.
        """

    @abstractmethod
    def restart_candidate(self, settings: Settings) -> None:
        """From the next case on, the candidate's servers start with these settings."""

    def with_history(self, scenario: S) -> S | None:
        """The scenario that has just run, after any earlier ones whose state it took over."""
        return None

    @contextmanager
    def _one_case(self, careful: bool) -> Iterator[None]:
        if careful:
            self._spoil()
        try:
            yield
        except BaseException:
            self._spoil()
            raise
        finally:
            # Stored SQL can leave things behind that dropping the schema doesn't reach.
            if careful:
                self._spoil()
            self.folder.require_room()

    def _spoil(self) -> None:
        for node in self.nodes:
            node.spoil()
