"""How two observations differ."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise, takewhile, zip_longest

from flushcheck.fuzz.observation import Observation, Outcome, Row
from flushcheck.postgres.log import Entry


class Kind(StrEnum):
    """Most harmful first."""

    ROWS_LOST = "rows-lost"
    ROWS_DIFFER = "rows-differ"
    STREAM_DIFFERS = "stream-differs"
    PAGES_DIFFER = "pages-differ"
    INDEX_DAMAGED = "index-damaged"
    ERROR_MISSED = "error-missed"
    DOWNSTREAM = "downstream"
    CRASH = "crash"
    HANG = "hang"
    INTERNAL_ERROR = "internal-error"
    ERROR_ADDED = "error-added"
    SIDE_EFFECTS = "side-effects"
    LOCAL_VIEW = "local-view"
    PROGRESS = "progress"
    MEMORY = "memory"
    WRONG_ERROR = "wrong-error"
    ERROR_DETAIL = "error-detail"
    STATISTICS = "statistics"
    WARNING = "warning"
    ERROR_CONTEXT = "error-context"
    FLUSH_MISSED = "flush-missed"

    @property
    def rank(self) -> int:
        return list(Kind).index(self)


@dataclass(frozen=True)
class Difference:
    kind: Kind
    summary: str
    # Where the candidate itself names the fault (an assertion, an internal error): those words.
    signature: str = ""
    lines: tuple[str, ...] = ()
    # The reason, if the reviewer has accepted it.
    accepted: str = ""

    @property
    def symptom(self) -> tuple[Kind, str]:
        return self.kind, self.signature + self.accepted


# Errors that data, constraints, rights or user code raise. Any other is the server's own.
_DATA_ERROR_CLASSES = ("22", "23", "42", "44", "54", "P0")
_INCONCLUSIVE_CLASSES = ("XX", "40", "57", "08006", "08001")
_SHOWN_ROWS = 3
_SHOWN_TEXT = 200
# Bytes beyond the base's growth: in every interval, and in the last. malloc moves in steps.
STEADY_GROWTH, LARGE_GROWTH = 200 * 2**10, 2**20


def base_fault(base: Observation) -> str | None:
    """Why the base is no standard to compare with, if it isn't."""
    if base.crash or base.hang:
        return f"the base crashed: {base.crash}" if base.crash else f"the base hung: {base.hang}"
    if base.error and base.error.sqlstate.startswith(_INCONCLUSIVE_CLASSES):
        return f"the base failed with {base.error.sqlstate}: {_template(base.error.message)}"
    if base.breach:
        return f"on the base, batching shows: {base.breach}"
    for name, seen in base.downstream.items():
        if seen.crash or seen.hang:
            return f"the base's {name} failed: {seen.crash or seen.hang}"
    return next(filter(None, map(base_fault, base.earlier)), None)


def first_difference(base: Observation, candidate: Observation) -> Difference | None:
    """Causes come before their effects: after another error, other rows are no news."""
    return next(_differences(base, candidate), None)


def telling_difference(outcome: Outcome) -> Difference | None:
    """The first that is not accepted, so that none hides behind one that is. Else the first."""
    if not outcome.accepted:
        return first_difference(outcome.base, outcome.candidate)
    unaccepted = (found for found in _with_reasons(outcome) if not found.accepted)
    return next(unaccepted, None) or next(_with_reasons(outcome), None)


def accepted_differences(outcome: Outcome) -> list[Difference]:
    """Those that come before any other."""
    return list(takewhile(lambda found: found.accepted, _with_reasons(outcome)))


def _with_reasons(outcome: Outcome) -> Iterator[Difference]:
    for found in _differences(outcome.base, outcome.candidate):
        reasons = (one.reason for one in outcome.accepted if one.covers(found.kind, found.summary))
        yield replace(found, accepted=next(reasons, ""))


def _differences(base: Observation, candidate: Observation) -> Iterator[Difference]:
    # A side that crashed or hung has seen fewer restarts.
    for before in zip(base.earlier, candidate.earlier, strict=False):
        yield from _differences(*before)
    if candidate.crash:
        # A bare signal names no cause.
        signature = "" if "terminated by signal" in candidate.crash else candidate.crash
        yield Difference(Kind.CRASH, f"The server crashes: {candidate.crash}", signature)
    if candidate.hang:
        yield Difference(Kind.HANG, f"{base.actor} never catches up ({candidate.hang})")
    yield from _errors(base.actor, base.error, candidate.error)
    yield from _tables(base, candidate)
    yield from _streams(base.streams, candidate.streams)
    yield from _pages(base.pages, candidate.pages)
    yield from _indexes(base, candidate)
    yield from _downstream(base, candidate)
    if base.answers != candidate.answers:
        lines = _row_lines(base.answers, candidate.answers)
        yield Difference(Kind.LOCAL_VIEW, "A local session gets another answer", lines=lines)
    if (base.progress, base.prepared) != (candidate.progress, candidate.prepared):
        yield Difference(Kind.PROGRESS, "Replication progress or prepared transactions differ")
    if base.error and candidate.error and _details(base.error) != _details(candidate.error):
        yield Difference(Kind.ERROR_DETAIL, "The error has another DETAIL or HINT")
    # A counter that only one side has is a feature of the patch.
    for name in sorted(base.statistics.keys() & candidate.statistics.keys()):
        if base.statistics[name] != candidate.statistics[name]:
            yield Difference(Kind.STATISTICS, f"pg_stat_subscription_stats.{name} differs")
    yield from _notices(base.notices, candidate.notices)
    if base.error and candidate.error and base.error.context != candidate.error.context:
        yield Difference(Kind.ERROR_CONTEXT, "The error is the same, but has another CONTEXT")
    for rule in sorted(candidate.broken_rules - base.broken_rules):
        summary = f"A row waits in a batch where the spec's rule {rule} forbids it"
        yield Difference(Kind.FLUSH_MISSED, summary, rule)
    yield from _memory(base.memory, candidate.memory)


def _downstream(base: Observation, candidate: Observation) -> Iterator[Difference]:
    for name, seen in base.downstream.items():
        if found := first_difference(seen, candidate.downstream[name]):
            summary = f"On the candidate's {name}: {found.summary}"
            yield Difference(Kind.DOWNSTREAM, summary, f"{name} {found.kind}", found.lines)


def _memory(base: Sequence[int], candidate: Sequence[int]) -> Iterator[Difference]:
    """One step up may be a bounded buffer filling, so it takes two."""
    extra = [ours - theirs for theirs, ours in zip(base, candidate, strict=True)]
    growth = [after - before for before, after in pairwise(extra)]
    if len(growth) > 1 and min(growth) > STEADY_GROWTH and growth[-1] > LARGE_GROWTH:
        lines = tuple(
            f"peak on the {side}: {', '.join(f'+{(n - peaks[0]) // 1024} kB' for n in peaks[1:])}"
            for side, peaks in (("base", base), ("candidate", candidate))
        )
        summary = "The worker's memory grows with the length of a transaction"
        yield Difference(Kind.MEMORY, summary, lines=lines)


def _details(error: Entry) -> tuple[str, str, str]:
    return error.severity, error.detail, error.hint


def _errors(actor: str, base: Entry | None, candidate: Entry | None) -> Iterator[Difference]:
    if candidate is None:
        if base:
            yield Difference(
                Kind.ERROR_MISSED, f"{actor} accepts what it should refuse: {base.message}"
            )
    elif base and (base.sqlstate, base.message) == (candidate.sqlstate, candidate.message):
        named = _transaction(base), _transaction(candidate)
        if all(named) and named[0] != named[1]:
            yield Difference(Kind.WRONG_ERROR, "The same error stops another transaction")
    elif not candidate.sqlstate.startswith(_DATA_ERROR_CLASSES):
        place = _place(candidate)
        summary = f'{actor} fails with "{candidate.message}"{place}'
        yield Difference(Kind.INTERNAL_ERROR, summary, _template(candidate.message) + place)
    elif base is None:
        yield Difference(
            Kind.ERROR_ADDED, f"{actor} refuses what it should accept: {candidate.message}"
        )
    else:
        summary = f"The first error is {candidate.sqlstate}, where it should be {base.sqlstate}"
        if base.sqlstate == candidate.sqlstate:
            summary = f"The first error is another {base.sqlstate}"
        yield Difference(Kind.WRONG_ERROR, summary)


def _transaction(error: Entry) -> list[str]:
    return re.findall(r"in transaction (#\d+)", error.context)


def _place(error: Entry) -> str:
    """One internal error can come from several callers, which are separate faults."""
    late = "function" in error.context and 'message type "INSERT"' not in error.context
    return " in user code that runs after its row" if late else ""


def _template(message: str) -> str:
    return re.sub(r'"[^"]*"|0x\w+|\d+|(?<=: ).*', "_", message)


def _tables(base: Observation, candidate: Observation) -> Iterator[Difference]:
    if base.tables.keys() != candidate.tables.keys():
        yield Difference(Kind.ROWS_DIFFER, "The two sides have different tables")
        return
    changed = {
        name: table for name, table in base.tables.items() if table != candidate.tables[name]
    }
    subscribed = [name for name in sorted(changed) if changed[name].subscribed]
    names = subscribed or sorted(changed)
    expected = {name: base.tables[name].rows for name in names}
    found = {name: candidate.tables[name].rows for name in names}
    if not names:
        return
    lines = _row_lines(expected, found)
    if not subscribed:
        summary = f"Triggers or functions saw or did something else (table {', '.join(names)})"
        yield Difference(Kind.SIDE_EFFECTS, summary, lines=lines)
    elif all(found[name] <= expected[name] for name in names):
        lost = sum((expected[name] - found[name]).total() for name in names)
        summary = f"{lost} committed row{'s are' if lost > 1 else ' is'} missing"
        yield Difference(Kind.ROWS_LOST, summary, lines=lines)
    else:
        yield Difference(Kind.ROWS_DIFFER, f"Rows differ in {', '.join(names)}", lines=lines)


def _streams(
    base: Mapping[str, Sequence[str]], candidate: Mapping[str, Sequence[str]]
) -> Iterator[Difference]:
    for name in sorted(base.keys() | candidate.keys()):
        pairs = enumerate(zip_longest(base.get(name, ()), candidate.get(name, ())), start=1)
        if found := next(((n, pair) for n, pair in pairs if pair[0] != pair[1]), None):
            lines = _both_sides(f"item {found[0]}", *found[1])
            yield Difference(Kind.STREAM_DIFFERS, f"The output of {name} differs", lines=lines)


def _pages(base: Mapping[str, str], candidate: Mapping[str, str]) -> Iterator[Difference]:
    names = [name for name in {**base, **candidate} if base.get(name) != candidate.get(name)]
    if names:
        lines = _both_sides(names[0], base.get(names[0]), candidate.get(names[0]))
        more = (f"and {len(names) - 1} more",) if names[1:] else ()
        yield Difference(Kind.PAGES_DIFFER, "Pages differ after masking", lines=lines + more)


def _both_sides(name: str, base: str | None, candidate: str | None) -> tuple[str, ...]:
    """Long texts are shown from shortly before the place where they part."""
    characters = enumerate(zip_longest(base or "", candidate or ""))
    parting = next((place for place, (one, other) in characters if one != other), 0)
    start = max(parting - _SHOWN_TEXT // 2, 0)

    def excerpt(text: str) -> str:
        end = start + _SHOWN_TEXT
        return f"{'...' * bool(start)}{text[start:end]}{'...' * bool(text[end:])}"

    sides = {"base": base, "candidate": candidate}.items()
    return tuple(f"{name}, on the {s}: {'nothing' if t is None else excerpt(t)}" for s, t in sides)


def _indexes(base: Observation, candidate: Observation) -> Iterator[Difference]:
    # An index on a mislabelled function fails amcheck on the base as well.
    for index in sorted(candidate.damaged_indexes.keys() - base.damaged_indexes.keys()):
        summary = f"amcheck finds {index} damaged"
        yield Difference(Kind.INDEX_DAMAGED, summary, lines=(candidate.damaged_indexes[index],))
    if base.probes != candidate.probes:
        lines = _row_lines(base.probes, candidate.probes)
        summary = "The tables are the same, but a query on them gives other rows"
        yield Difference(Kind.INDEX_DAMAGED, summary, lines=lines)


def _notices(base: Counter[Entry], candidate: Counter[Entry]) -> Iterator[Difference]:
    for entry in candidate - base:
        summary = f"Only the candidate logs {entry.severity}: {entry.message}"
        yield Difference(Kind.WARNING, summary, _template(entry.message))
    for entry in base - candidate:
        summary = f"Only the base logs {entry.severity}: {entry.message}"
        yield Difference(Kind.WARNING, summary, _template(entry.message))


def _row_lines(
    base: Mapping[str, Counter[Row]], candidate: Mapping[str, Counter[Row]]
) -> tuple[str, ...]:
    lines = []
    for name, expected in base.items():
        found = candidate[name]
        for side, rows in (("base", expected - found), ("candidate", found - expected)):
            if rows:
                lines.append(f"{name}, only on the {side}: {_some_rows(rows)}")
    return tuple(lines)


def _some_rows(rows: Counter[Row]) -> str:
    shown = sorted(map(row_text, rows.elements()), key=lambda text: (len(text), text))
    more = f" and {len(shown) - _SHOWN_ROWS} more" if len(shown) > _SHOWN_ROWS else ""
    return ", ".join(shown[:_SHOWN_ROWS]) + more


def row_text(row: Row) -> str:
    def cell(value: str | None) -> str:
        if value is None:
            return "NULL"
        return value if len(value) <= 70 else f"{value[:20]}...{value[-8:]} [{len(value)} long]"

    return f"({', '.join(map(cell, row))})"
