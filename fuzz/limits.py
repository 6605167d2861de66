"""Settings that a patch adds, and whose names suggest that they bound a batch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from psycopg import sql

from flushcheck.model import Rule
from flushcheck.postgres.cluster import Cluster

_SETTINGS = """
SELECT name, min_val::bigint, boot_val::bigint, unit FROM pg_settings
WHERE vartype = 'integer' AND context IN ('sighup', 'superuser', 'user')
  AND name ~ 'batch|buffer|multi_insert' ORDER BY name
"""
_UNIT_BYTES = {"B": 1, "kB": 1024, "8kB": 8192, "MB": 2**20}
_SMALLEST_DEFAULT_CEILING = {Rule.FLUSH_AT_ROW_LIMIT: 100, Rule.FLUSH_AT_BYTE_LIMIT: 32 * 1024}


@dataclass(frozen=True)
class Limit:
    name: str
    lowest: int
    default: int
    unit: str | None = None

    @property
    def rule(self) -> Rule | None:
        """The rule that it most likely belongs to."""
        if self.unit in _UNIT_BYTES or (self.unit is None and "bytes" in self.name):
            return Rule.FLUSH_AT_BYTE_LIMIT
        if self.unit is None and re.search("row|tuple|size", self.name):
            return Rule.FLUSH_AT_ROW_LIMIT
        return None

    @property
    def each(self) -> int:
        """The bytes or rows in one of its units."""
        return _UNIT_BYTES.get(self.unit or "", 1)

    @property
    def _is_surely_a_ceiling(self) -> bool:
        """As opposed to, say, the length of run from which batching starts."""
        if self.rule is None or re.search("min|threshold", self.name):
            return False
        unit_is_known = self.unit or re.search("row|tuple|bytes", self.name)
        large = self.default * self.each >= _SMALLEST_DEFAULT_CEILING[self.rule]
        return bool(unit_is_known) and large

    def flush_checks(self, tables: Sequence[str]) -> dict[str, str]:
        """A query for batches far beyond the setting, however a patch counts towards it."""
        if self.rule is None or not self._is_surely_a_ceiling or not tables:
            return {}
        by_rows = self.rule is Rule.FLUSH_AT_ROW_LIMIT
        size = "count(*) - 2" if by_rows else "sum(pg_column_size(v)) - 2 * max(pg_column_size(v))"
        rows = " UNION ALL ".join(f"SELECT xmin, cmin, xmax, v FROM {table}" for table in tables)
        # Zero or less could well mean no limit.
        shown = f"current_setting({sql.quote(self.name)}, true)"
        value = f"pg_size_bytes(substring({shown} FROM '^[1-9].*'))"
        return {
            self.rule.value: f"SELECT FROM ({rows}) AS applied WHERE xmax = 0"
            f" GROUP BY xmin::text, cmin::text HAVING {size} > 2 * {value}"
        }


def added_limits(base: Cluster, candidate: Cluster) -> tuple[Limit, ...]:
    known = {name for name, *_ in base.rows(_SETTINGS)}
    return tuple(Limit(*row) for row in candidate.rows(_SETTINGS) if row[0] not in known)
