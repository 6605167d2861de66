"""The list of faults, and the subject that holds them all."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from flushcheck.events import Listener
from flushcheck.postgres import subject
from flushcheck.postgres.subject import Sources

_FOLDER = Path(__file__).parent
PATCH = _FOLDER / "faults.patch"


@dataclass(frozen=True)
class Fault:
    name: str
    what: str
    rule: str | None = None
    like: str | None = None
    first_try: bool = False
    event: bool = False

    @property
    def settings(self) -> dict[str, str]:
        return {"flushcheck.fault": self.name}


def catalogue() -> dict[str, Fault]:
    entries = tomllib.loads((_FOLDER / "catalogue.toml").read_text(encoding="utf-8"))
    return {name: Fault(name, **fields) for name, fields in entries.items()}


def faulty_sources(listener: Listener) -> Sources:
    return subject.patched(None, [subject.OUR_SERIES, PATCH], listener)
