"""The apply path: one publisher's transactions, applied by a subscriber of each build."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any
from zlib import crc32

from flushcheck.fuzz import oracle
from flushcheck.fuzz.abilities import Abilities
from flushcheck.fuzz.generate.rounds import Draw, Rounds
from flushcheck.fuzz.observation import Observation, Outcome
from flushcheck.fuzz.path import CodePath
from flushcheck.fuzz.plan import Plan
from flushcheck.fuzz.rig import Rig
from flushcheck.fuzz.sample import Sample
from flushcheck.fuzz.scenario import Scenario
from flushcheck.fuzz.swarm import Swarm
from flushcheck.fuzz.testbed import Testbed, start_testbed


class _Sample(Sample):
    """Its case runs on the tables and the subscription that the last one left standing."""

    def __init__(self, draw: Draw, rounds: Rounds) -> None:
        plan = draw.plan
        model = partial(oracle.mismatch, plan) if oracle.in_scope(plan) else None
        super().__init__(plan.scenario, draw.parts, model)
        self._draw, self._rounds = draw, rounds

    def run(self, rig: Rig[Any]) -> Outcome:
        assert isinstance(rig, Testbed) and isinstance(self.scenario, Scenario)
        return rig.run_standing(self.scenario, self._draw.cleanup)

    def learn(self, base: Observation, differs: bool) -> None:
        self._rounds.learn(self._draw, base)
        if differs:
            self._rounds.met_a_difference()

    def rebuilt(self, *values: Any) -> Sample | None:
        layout, workload = values
        plan = Plan(layout, workload, self._draw.plan.focus)
        return _Sample(replace(self._draw, plan=plan), self._rounds) if plan.inserts else None

    @property
    def digest(self) -> int:
        return self._draw.plan.digest ^ crc32(repr(self.flips).encode())

    @property
    def size(self) -> tuple[int, ...]:
        return self._draw.plan.size

    @property
    def combinations(self) -> set[tuple[str, str]]:
        return self._draw.plan.combinations


def _samples(swarm: Swarm, abilities: Abilities) -> Iterator[Sample]:
    rounds = Rounds(swarm, abilities)
    return (_Sample(draw, rounds) for draw in rounds)


PATH = CodePath(
    Scenario,
    start_testbed,
    _samples,
    files=r"""src/backend/executor/execReplication\.c
      | src/backend/replication/logical/
        (worker|applyparallelworker|tablesync|relation|conflict|launcher|proto|origin)\.c
      | src/include/replication/(worker_internal|logicalworker|logicalrelation|conflict)\.h""",
    method="sends the same transactions to a base subscriber and a candidate, and compares rows,"
    " errors, trigger effects, indexes and progress. Each case starts with empty tables. Local"
    " xids, times and origin names are masked, and positions are given as steps of the workload",
    spec="default",
    batches=True,
)
