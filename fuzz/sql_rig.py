"""Servers for a path with plain SQL scenarios: starting them, and noticing crashes and hangs."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import Event, Timer
from typing import ClassVar, Self, TypeVar

import psycopg

from flushcheck.errors import ServerError
from flushcheck.fuzz.node import Node, StatementError, connection_lost
from flushcheck.fuzz.observation import Observation, Outcome
from flushcheck.fuzz.rig import Rig
from flushcheck.fuzz.scenario import SqlScenario
from flushcheck.postgres.cluster import Settings
from flushcheck.postgres.log import Entry, crash_reason
from flushcheck.postgres.scratch import Installation, Scratch, scratch
from flushcheck.postgres.subject import Builds

S = TypeVar("S", bound=SqlScenario)
_BASE_PATIENCE = 120.0
# The candidate hangs if it needs this many times as long as the base, and the grace besides.
_SLOWDOWN = 10
_GRACE, _CAREFUL_GRACE = 5.0, 20.0


class Server(Node):
    def __init__(
        self,
        name: str,
        installation: Installation,
        folder: Scratch,
        settings: Settings,
        extensions: tuple[str, ...],
    ) -> None:
        super().__init__(name, installation, folder, settings)
        self._extensions = extensions
        self.has_amcheck = False

    def _initialise(self) -> None:
        available = {
            name for (name,) in self.cluster.rows("SELECT name FROM pg_available_extensions")
        }
        if missing := sorted(set(self._extensions) - available):
            raise ServerError(f"the {self.cluster.name} lacks contrib/{', contrib/'.join(missing)}")
        self.has_amcheck = "amcheck" in available
        for name in (*self._extensions, *["amcheck"] * self.has_amcheck):
            self._define(f"CREATE EXTENSION {name} SCHEMA pg_catalog")

    def set_up(self, scenario: SqlScenario) -> None:
        self._configure("settings", scenario.settings)
        for statement in scenario.preamble:
            self._define(statement)
        self._set_up("setup", scenario.setup)


class SqlRig(Rig[S]):
    """A subclass writes `outcome`, usually around a call of `on_both`."""

    # For every server, besides node.SETTINGS. The extensions are created in pg_catalog.
    settings: ClassVar[Settings] = {}
    extensions: ClassVar[tuple[str, ...]] = ()
    # The subject of a finding's sentence, as in "COPY fails with ...".
    actor: ClassVar[str]
    base: Server
    candidate: Server

    def __init__(self, builds: Builds, folder: Scratch) -> None:
        self.builds, self.folder = builds, folder
        self.careful = self.backtrace = False
        self.nodes = []
        self._candidates: list[Server] = []
        self.base = self.add("base", is_candidate=False)
        self.candidate = self.add("candidate", is_candidate=True)

    @classmethod
    @contextmanager
    def start(cls, builds: Builds) -> Iterator[Self]:
        with scratch() as folder:
            rig = cls(builds, folder)
            try:
                yield rig
            finally:
                for server in rig.nodes:
                    server.cluster.stop()

    def add(self, name: str, *, is_candidate: bool) -> Server:
        """One more server. It runs from its first `reset`, or `cluster.start`."""
        prefix = self.builds.candidate if is_candidate else self.builds.base
        installation = self.folder.installation(prefix)
        server = Server(name, installation, self.folder, self.settings, self.extensions)
        self.nodes.append(server)
        if is_candidate:
            self._candidates.append(server)
        return server

    @abstractmethod
    def outcome(self, scenario: S) -> Outcome: ...

    def run(self, scenario: S, *, careful: bool = False, backtrace: bool = False) -> Outcome:
        self.careful, self.backtrace = careful, backtrace
        with self._one_case(careful):
            outcome = self.outcome(scenario)
        return replace(outcome, accepted=(*self.builds.accepted, *outcome.accepted))

    def restart_candidate(self, settings: Settings) -> None:
        for server in self._candidates:
            server.cluster.extra_settings = settings
            server.spoil()

    def on_both(self, observe: Callable[[Server], Observation]) -> Outcome:
        """The base goes first: how long it takes tells how busy the machine is."""
        start = time.monotonic()
        base = self.watched(self.base, observe)
        grace = _CAREFUL_GRACE if self.careful else _GRACE
        patience = grace + _SLOWDOWN * (time.monotonic() - start)
        return Outcome(base, self.watched(self.candidate, observe, patience))

    def watched(
        self,
        server: Server,
        observe: Callable[[Server], Observation],
        patience: float = _BASE_PATIENCE,
    ) -> Observation:
        """What `observe` returns, or else the crash or the hang that stopped it."""
        overdue = Event()

        def give_up() -> None:
            overdue.set()
            server.cluster.kill()

        watchdog = Timer(patience, give_up)
        watchdog.start()
        try:
            seen = observe(server)
        except (ConnectionError, psycopg.Error, StatementError, ServerError) as error:
            server.spoil()
            hung = Observation(hang="no answer in time")
            seen = hung if overdue.is_set() else self._failure(server, error)
        finally:
            watchdog.cancel()
            watchdog.join()
        return replace(seen, actor=self.actor)

    def _failure(self, server: Server, error: Exception) -> Observation:
        cluster = server.cluster
        lost = isinstance(error, ConnectionError) or (
            isinstance(error, psycopg.Error) and connection_lost(error)
        )
        if not cluster.running or (lost and cluster.went_down()):
            backtrace = cluster.backtrace() if self.backtrace else ""
            return Observation(crash=crash_reason(cluster.log()), backtrace=backtrace)
        if isinstance(error, ServerError):
            raise error
        if server in self._candidates:
            return Observation(error=Entry("", "ERROR", "XX000", str(error)))
        if isinstance(error, StatementError):
            raise error
        raise ServerError(f"the base refused one of the testbed's queries: {error}") from error
