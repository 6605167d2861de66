"""Coverage of a patch, as a summary and as a list of what was missed."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from flushcheck.postgres.coverage import Line


def _missed(lines: Sequence[Line]) -> list[Line]:
    return [line for line in lines if not line.reached or line.branches_taken < line.branches]


def coverage_json(lines: Sequence[Line]) -> dict[str, Any]:
    return {
        "lines": len(lines),
        "lines_reached": sum(line.reached for line in lines),
        "branches": sum(line.branches for line in lines),
        "branches_taken": sum(line.branches_taken for line in lines),
        "missed": [asdict(line) for line in _missed(lines)],
    }


def coverage_text(lines: Sequence[Line]) -> str:
    if not lines:
        return "Coverage: none measured. Only changed lines of code in .c files can be."
    totals = coverage_json(lines)
    unreached = [f"  {line.file}:{line.number}: {line.text}" for line in lines if not line.reached]
    summary = (
        f"Coverage: {totals['lines_reached']} of {totals['lines']} changed lines"
        f" ({totals['lines_reached'] / totals['lines']:.1%}), and {totals['branches_taken']} of"
        f" their {totals['branches']} branches. report.json lists the branches not taken."
    )
    return "\n".join([*(["Not reached:", *unreached] if unreached else []), summary])
