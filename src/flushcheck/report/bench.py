"""Benchmark results, as tables narrow enough for a mail, and as JSON."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from statistics import median
from typing import Any

from flushcheck.bench.rounds import Pairing, Result

FORMAT_VERSION = 1
_MEGABYTE = 2**20


def bench_text(results: Sequence[Result]) -> str:
    measured = [result for result in results if not result.failure]
    tables = [
        _table(
            "Apply time in seconds; the gain with one node patched, and with both (range)",
            ["rows", "base", "patched", "subscr.", "publ.", "both", ""],
            measured,
            _times,
        ),
        _table(
            "CPU seconds and peak private memory in MB, base / patched",
            ["walsender CPU", "worker CPU", "walsender MB", "worker MB"],
            measured,
            lambda result: [
                _pair(result, "walsender_cpu_seconds", ".2f"),
                _pair(result, "worker_cpu_seconds", ".2f"),
                _pair(result, "walsender_peak_bytes", ".1f", _MEGABYTE),
                _pair(result, "worker_peak_bytes", ".1f", _MEGABYTE),
            ],
        ),
        _table(
            "The subscriber's WAL, and seconds of crash recovery, base / patched",
            ["MB", "records", "recovery"],
            measured,
            lambda result: [
                _pair(result, "wal_bytes", ".1f", _MEGABYTE),
                _pair(result, "wal_records", ".0f"),
                _pair(result, "recovery_seconds", ".2f"),
            ],
        ),
    ]
    failures = [f"{r.workload} FAILED: {r.failure}" for r in results if r.failure]
    return "\n\n".join([*(tables if measured else []), *failures])


def _times(result: Result) -> list[str]:
    both = result.speedups(Pairing.BOTH)
    patched = (Pairing.SUBSCRIBER, Pairing.PUBLISHER, Pairing.BOTH)
    return [
        str(result.rows),
        *(f"{result.typical(side, 'seconds'):.2f}" for side in (Pairing.NEITHER, Pairing.BOTH)),
        *(f"{median(result.speedups(pairing)):.2f}x" for pairing in patched),
        f"({min(both):.2f}-{max(both):.2f})",
    ]


def _pair(result: Result, measure: str, form: str, unit: int = 1) -> str:
    sides = (Pairing.NEITHER, Pairing.BOTH)
    return " / ".join(format(result.typical(side, measure) / unit, form) for side in sides)


def _table(
    title: str, headings: list[str], results: list[Result], cells: Callable[[Result], list[str]]
) -> str:
    rows = [["workload", *headings], *([result.workload, *cells(result)] for result in results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for name, *rest in rows
    ]
    return "\n".join([title, "", *lines])


def bench_json(subject: str, results: Sequence[Result]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "subject": subject,
        "workloads": [
            {
                "name": result.workload,
                "rows": result.rows,
                "failure": result.failure,
                "speedup": {side: median(result.speedups(side)) for side in result.trials},
                "trials": {side: list(map(asdict, runs)) for side, runs in result.trials.items()},
            }
            for result in results
        ],
    }
