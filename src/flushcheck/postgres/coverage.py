"""Which of a patch's lines and branches a run reached."""

import gzip
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flushcheck import system
from flushcheck.postgres import trees

COVERAGE_NOTES = "coverage"
from flushcheck.postgres.subject import Sources
from flushcheck.processes import run


@dataclass(frozen=True)
class Line:
    """A line that the patch adds or changes, and that has code."""

    file: str
    number: int
    text: str
    reached: bool
    branches: int
    branches_taken: int


def changed_lines(sources: Sources, prefix: Path, counts: Path) -> list[Line]:
    """`counts` is where the processes of the coverage build at `prefix` left their counters."""
    system.require("gcov")
    notes_folder = prefix / COVERAGE_NOTES
    return [
        line
        for notes in sorted(notes_folder.rglob("*.gcno"))
        for line in _lines(sources, notes.relative_to(notes_folder), _gcov(notes, prefix, counts))
    ]


def _gcov(notes: Path, prefix: Path, counts: Path) -> dict[str, Any]:
    name = notes.relative_to(prefix / COVERAGE_NOTES)
    # gcov wants the notes beside the counters. A file whose code never ran has no counters.
    counters = next(counts.rglob(str(name.with_suffix(".gcda"))), counts / name)
    counters.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(notes, counters.parent)
    run(["gcov", "--json-format", "--branch-probabilities", notes.name], cwd=counters.parent)
    with gzip.open(counters.with_suffix(".gcov.json.gz")) as file:
        return dict(json.load(file))


def _lines(sources: Sources, notes: Path, report: dict[str, Any]) -> Iterator[Line]:
    file = notes.with_suffix(".c")
    added = trees.added_lines(sources.base, sources.candidate, str(file))
    for unit in report["files"]:
        for line in unit["lines"] if Path(unit["file"]).name == file.name else ():
            if (number := line["line_number"]) in added:
                taken = [branch["count"] > 0 for branch in line["branches"]]
                text = added[number].strip()
                yield Line(str(file), number, text, line["count"] > 0, len(taken), sum(taken))
