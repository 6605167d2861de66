"""What the servers under test can do, found by asking them."""

from dataclasses import dataclass

from flushcheck.fuzz.limits import Limit, added_limits
from flushcheck.fuzz.testbed import Testbed
from flushcheck.postgres.cluster import Cluster
from flushcheck.postgres.sides import may_change_the_sender
from flushcheck.postgres.subject import Builds


@dataclass(frozen=True)
class Abilities:
    base_version: str = ""
    candidate_version: str = ""
    major: int = 18
    limits: tuple[Limit, ...] = ()
    has_amcheck: bool = True
    patched_publisher: bool = False

    @property
    def gaps(self) -> list[str]:
        return [] if self.has_amcheck else ["B-tree integrity, because amcheck is not installed"]


def probe(testbed: Testbed, builds: Builds) -> Abilities:
    for subscriber in (testbed.base, testbed.candidate):
        subscriber.reset()
    base, candidate = testbed.base.cluster, testbed.candidate.cluster
    return Abilities(
        base_version=base.value("SHOW server_version"),
        candidate_version=candidate.value("SHOW server_version"),
        major=min(_major(base), _major(candidate)),
        limits=added_limits(base, candidate),
        has_amcheck=testbed.base.has_amcheck and testbed.candidate.has_amcheck,
        patched_publisher=may_change_the_sender(builds.changed_files),
    )


def _major(cluster: Cluster) -> int:
    return cluster.session().info.server_version // 10000
