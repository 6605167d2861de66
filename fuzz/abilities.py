"""What the servers under test can do, found by asking them."""

from dataclasses import dataclass
from typing import Any

from flushcheck.fuzz.limits import Limit, added_limits
from flushcheck.fuzz.node import Node
from flushcheck.fuzz.rig import Rig
from flushcheck.fuzz.switches import Switch
from flushcheck.postgres.cluster import Cluster
from flushcheck.postgres.sides import may_change_the_sender
from flushcheck.postgres.subject import Builds

_AMCHECK = "SELECT true FROM pg_extension WHERE extname = 'amcheck'"
_LIBRARIES = """
SELECT 'icu' FROM pg_collation WHERE collname = 'und-x-icu' UNION ALL
SELECT method FROM pg_settings, unnest(enumvals) method
WHERE name = 'wal_compression' AND method IN ('lz4', 'zstd')
"""


@dataclass(frozen=True)
class Abilities:
    base_version: str = ""
    candidate_version: str = ""
    major: int = 18
    limits: tuple[Limit, ...] = ()
    has_amcheck: bool = True
    patched_publisher: bool = False
    # Those of "icu", "lz4" and "zstd" that both builds have.
    libraries: frozenset[str] = frozenset()
    switches: tuple[Switch, ...] = ()

    @property
    def gaps(self) -> list[str]:
        return [] if self.has_amcheck else ["B-tree integrity, because amcheck is not installed"]


def probe(rig: Rig[Any], builds: Builds) -> Abilities:
    """A candidate that cannot answer is taken to be like the base, and fails the first case."""

    def beside_the_base(node: Node) -> Abilities:
        node.reset()
        return _abilities(rig.base.cluster, node.cluster, builds)

    return rig.ask(beside_the_base)


def _abilities(base: Cluster, candidate: Cluster, builds: Builds) -> Abilities:
    return Abilities(
        base_version=base.value("SHOW server_version"),
        candidate_version=candidate.value("SHOW server_version"),
        major=min(_major(base), _major(candidate)),
        limits=added_limits(base, candidate),
        has_amcheck=all(cluster.value(_AMCHECK) for cluster in (base, candidate)),
        patched_publisher=may_change_the_sender(builds.changed_files),
        libraries=_libraries(base) & _libraries(candidate),
    )


def _libraries(cluster: Cluster) -> frozenset[str]:
    return frozenset(name for (name,) in cluster.rows(_LIBRARIES))


def _major(cluster: Cluster) -> int:
    return cluster.session().info.server_version // 10000
