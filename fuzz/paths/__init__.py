"""The code paths of PostgreSQL that can be checked. Each module here names its own as PATH."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flushcheck.fuzz.path import CodePath

DEFAULT = "apply"
NAMES = (
    DEFAULT,
    "copy",
    "fdw",
    "decode",
    "recovery",
    # One line for each further path.
)
_SHOWN_FILES = 3


def named(name: str) -> "CodePath":
    """Imported only now, as each path is built on the engine that asks for it."""
    path: CodePath = import_module(f"{__name__}.{name}").PATH
    return path


def not_run(chosen: str, changed_files: Sequence[str]) -> Iterator[str]:
    """A gap in the verdict for each other path that owns one of the files."""
    for name in NAMES:
        if name != chosen and (touched := named(name).owned(changed_files)):
            shown = ", ".join(file.rpartition("/")[2] for file in touched[:_SHOWN_FILES])
            more = f" and {len(touched) - _SHOWN_FILES} more" if touched[_SHOWN_FILES:] else ""
            yield f"the {name} path, though the patch changes {shown}{more}; run --path {name}"
