"""The code paths of PostgreSQL that can be checked. Each module here names its own as PATH."""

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


def named(name: str) -> "CodePath":
    """Imported only now, as each path is built on the engine that asks for it."""
    path: CodePath = import_module(f"{__name__}.{name}").PATH
    return path
