"""Building a source tree into an installation, cached by content."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from flushcheck import system
from flushcheck.cache import cache_dir, cached, lock
from flushcheck.errors import BuildError, ToolError
from flushcheck.events import Listener, Stage
from flushcheck.postgres import trees
from flushcheck.postgres.scratch import SANITIZER_OPTIONS
from flushcheck.postgres.trees import Tree
from flushcheck.processes import Command, attempt, last_lines, run

_ASSERTING = ("--enable-cassert", "CFLAGS=-O1 -g1")
_SANITIZERS = "-fsanitize=address,undefined -fno-sanitize-recover=all"
PROFILES = {
    "assert": _ASSERTING,
    "release": ("CFLAGS=-O2 -g1",),
    # The same build, with the patch's files compiled again to count what runs.
    "coverage": _ASSERTING,
    "sanitize": ("--enable-cassert", f"CFLAGS=-O1 -g1 {_SANITIZERS}"),
}
_CONFIGURE = (
    "--prefix=/pgsql",
    "--enable-depend",
    "--without-icu",
    "--without-readline",
    "--without-zlib",
)
# hstore is for PostgreSQL's subscription suite.
_MODULES = ("amcheck", "hstore", "pageinspect", "pg_walinspect", "postgres_fdw", "test_decoding")
EXTENSIONS = tuple(f"contrib/{name}" for name in _MODULES)
COVERAGE_NOTES = "coverage"
# A relative run path lets an installation be moved into the cache, or copied out of it.
_MAKE = ("make", "--silent", "rpathdir=$$ORIGIN/../lib")
# make doesn't notice everything that a change to these files affects.
_BUILD_SYSTEM = re.compile(r"configure$|src/(Makefile\.|makefiles/|template/)")


def build(tree: Tree, base: Tree, profile: str, listener: Listener) -> Path:
    """Return the prefix of `tree`'s installation, reusing the object files of its `base`."""
    system.require("cc", "make", "bison", "flex", "perl")
    options = (*_CONFIGURE, *PROFILES[profile])
    recipe = (*options, run(["cc", "--version"]))

    changed = trees.changed_files(base, tree)
    counted = [name for name in changed if name.endswith(".c")] if profile == "coverage" else []

    def fill(entry: Path) -> None:
        listener(Stage(f"Building the {'base' if tree == base else 'candidate'} ({profile})"))
        from_scratch = any(map(_BUILD_SYSTEM.match, changed))
        workspace = _Workspace(cache_dir() / "work" / _key(tree if from_scratch else base, *recipe))
        with workspace.claimed():
            workspace.compile(tree, options)
            if counted:
                workspace.install_counting(counted, entry)
            else:
                workspace.install(entry)

    return cached(f"installs/{_key(tree, *recipe, *EXTENSIONS, *counted)}", fill) / "pgsql"


def _key(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class _Workspace:
    """A build tree that stays at one path, because make writes that path into it."""

    root: Path

    @property
    def source(self) -> Path:
        return self.root / "source"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with lock(self.root):
            self.source.mkdir(parents=True, exist_ok=True)
            busy = self.root / "busy"
            if busy.exists():
                self._discard_since(busy.stat().st_mtime_ns)
            busy.touch()
            try:
                yield
            except BuildError:
                # make has tidied up after itself, so what did compile is good.
                busy.unlink()
                raise
            busy.unlink()

    def _discard_since(self, moment: int) -> None:
        """A build that was cut short leaves truncated files, which make would take as fresh."""
        (self.root / "index.lock").unlink(missing_ok=True)
        for path in self.root.rglob("*"):
            if path.name != "index" and not path.is_dir() and path.lstat().st_mtime_ns >= moment:
                if path.suffix == ".o":
                    _outdate([path])
                else:
                    path.unlink()

    def compile(self, tree: Tree, options: tuple[str, ...]) -> None:
        trees.check_out(tree, self.source, self.root / "index")
        configured = self.root / "configured"
        if not configured.exists():
            self._run(["./configure", "--quiet", *options])
            configured.touch()
        self._make("all")

    def install(self, destination: Path) -> None:
        # Installing elsewhere first keeps the cache's path out of make's quoting.
        staging = self.root / "staging"
        shutil.rmtree(staging, ignore_errors=True)
        self._make("install", "DESTDIR=$(abs_top_builddir)/../staging")
        (staging / "pgsql").rename(destination / "pgsql")

    def install_counting(self, files: list[str], destination: Path) -> None:
        """Counting in every file would make each process write a thousand files as it exits."""
        objects = [(self.source / name).with_suffix(".o") for name in files]
        try:
            _outdate(objects)
            self._make("all", "COPT=--coverage -O0")
            self.install(destination)
            for notes in (path.with_suffix(".gcno") for path in objects):
                if notes.exists():
                    kept = destination / "pgsql" / COVERAGE_NOTES / notes.relative_to(self.source)
                    kept.parent.mkdir(parents=True, exist_ok=True)
                    notes.rename(kept)
        finally:
            _outdate(objects)

    def _make(self, *arguments: str) -> None:
        jobs = f"--jobs={len(os.sched_getaffinity(0))}"
        for folder in (".", *EXTENSIONS):
            self._run([*_MAKE, jobs, "--output-sync=line", "-C", folder, *arguments])

    def _run(self, command: Command) -> None:
        # A surrounding make or stray compiler flags would change the build but not its key.
        kept = {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR") if name in os.environ}
        environment = kept | SANITIZER_OPTIONS | {"CC": "cc"}
        status, output = attempt(command, cwd=self.source, env=environment, umask=0o022)
        if status < 0:
            raise ToolError(f"{command[0]} was killed by signal {-status}")
        if status != 0:
            raise BuildError(f"PostgreSQL does not build:\n{_first_errors(output)}")


def _outdate(objects: list[Path]) -> None:
    """Deleting would not do: PostgreSQL's makefiles don't remake a missing object file."""
    for path in filter(Path.exists, objects):
        os.utime(path, (1, 1))


def _first_errors(output: str) -> str:
    lines = output.splitlines()
    for number, line in enumerate(lines):
        if re.search(r"\berror: |undefined reference", line):
            return "\n".join(lines[max(number - 1, 0) : number + 20])
    return last_lines(output)
