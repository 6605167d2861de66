"""The private folder in which a run's servers live, and the account they run under."""

import os
import pwd
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flushcheck.errors import ServerError
from flushcheck.processes import attempt, last_lines, release, spawn

_RAM_DISK = Path("/dev/shm")
# More than a failed write gives back when it is undone.
_LEAST_ROOM = 64 * 2**20
# Only we can enter the folder with the sockets, but any local user can reach a TCP port.
_AUTHENTICATION = ("--auth-local=trust", "--auth-host=scram-sha-256")
# A report must end in a crash. PostgreSQL frees little at exit, and measures its own stack.
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "abort_on_error=1:detect_leaks=0:detect_stack_use_after_return=0",
    "UBSAN_OPTIONS": "abort_on_error=1:print_stacktrace=1",
}
_REMOVE_WHEN_RELEASED = 'trap : TERM; sleep infinity & wait; rm -rf "$0" || rm -rf "$0"'


@dataclass(frozen=True)
class Installation:
    prefix: Path
    # A data directory as initdb left it, which is quicker to copy than to make again.
    template: Path


@dataclass
class Scratch:
    root: Path
    _cleanup: ExitStack
    _installations: dict[tuple[Path, str], Installation] = field(default_factory=dict)

    @property
    def coverage_counts(self) -> Path:
        return self.root / "coverage"

    def installation(self, prefix: Path, system: str = "") -> Installation:
        """Each `system` has its own template, and so its own system identifier."""
        if (prefix, system) not in self._installations:
            template = Path(tempfile.mkdtemp(prefix="template-", dir=self.root))
            hand_over(template)
            usable = self._reachable(prefix)
            options = ["--username=postgres", "--encoding=UTF8", "--no-locale", *_AUTHENTICATION]
            self.run([usable / "bin/initdb", *options, "--no-sync", template])
            # Every process parses this file at each reload, and it is nearly all comments.
            conf = template / "postgresql.conf"
            conf.write_text("".join(re.findall(r"(?m)^\w.*\n", conf.read_text())))
            self._installations[prefix, system] = Installation(usable, template)
        return self._installations[prefix, system]

    def require_room(self) -> None:
        """On a full disk a server can die or fail without a word in its log."""
        if shutil.disk_usage(self.root).free < _LEAST_ROOM:
            raise ServerError(f"the disk that holds {self.root} is full")

    def process_options(self, prefix: Path | None = None) -> dict[str, Any]:
        """How to start a server's program: away from root, and from the user's settings."""
        environment = {"PATH": os.defpath, "TZ": "UTC", "LC_ALL": "C", **SANITIZER_OPTIONS}
        environment["GCOV_PREFIX"] = str(self.coverage_counts)
        libraries = [str(prefix / "lib")] if prefix else []
        libraries += filter(None, [os.environ.get("LD_LIBRARY_PATH")])
        if libraries:
            environment["LD_LIBRARY_PATH"] = os.pathsep.join(libraries)
        options: dict[str, Any] = {"cwd": self.root, "env": environment}
        if account := _server_account():
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        return options

    def run(self, command: list[str | Path]) -> None:
        program = Path(command[0])
        prefix = program.parent.parent if program.is_absolute() else None
        status, output = attempt(command, **self.process_options(prefix))
        if status != 0:
            raise ServerError(f"{program} failed:\n{last_lines(output)}")

    def _reachable(self, prefix: Path) -> Path:
        """An installation in root's home is closed to the servers' account, so it gets a copy."""
        status, _ = attempt(["test", "-x", prefix / "bin/postgres"], **self.process_options())
        if status == 0:
            return prefix
        # Not beside the data: a RAM disk often forbids running programs.
        copy = self._cleanup.enter_context(_private_folder(None)) / prefix.name
        shutil.copytree(prefix, copy)
        for path in (copy, *copy.rglob("*")):
            hand_over(path)
        return copy


@contextmanager
def scratch(room: int = 2 * 2**30) -> Iterator[Scratch]:
    """The folder is in memory if `room` bytes are free there."""
    # libpq would let PGHOSTADDR or PGSERVICE send us to one of the user's own servers.
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]
    fits = os.access(_RAM_DISK, os.W_OK) and shutil.disk_usage(_RAM_DISK).free > room
    with ExitStack() as cleanup:
        root = cleanup.enter_context(_private_folder(_RAM_DISK if fits else None))
        yield Scratch(root, cleanup)


@contextmanager
def _private_folder(parent: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="flushcheck-", dir=parent) as name:
        hand_over(Path(name))
        remover = spawn(["sh", "-c", _REMOVE_WHEN_RELEASED, name], signal="TERM")
        try:
            yield Path(name)
        finally:
            release(remover)


def _server_account() -> pwd.struct_passwd | None:
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else None


def hand_over(path: Path) -> None:
    if account := _server_account():
        os.chown(path, account.pw_uid, account.pw_gid)
