"""The subject of a run: the two PostgreSQL installations to compare, and where they came from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from flushcheck import system
from flushcheck.acceptance import Acceptance
from flushcheck.errors import PatchError, UsageError
from flushcheck.events import Listener, Stage
from flushcheck.postgres import trees
from flushcheck.postgres.build import build
from flushcheck.postgres.download import release_tarball
from flushcheck.postgres.patches import read_patches
from flushcheck.postgres.trees import Tree

OUR_SERIES = Path(str(files("flushcheck.patches")))


def our_patches(path: str) -> Path:
    """The series, unless the path has a folder of its own."""
    return OUR_SERIES / path if (OUR_SERIES / path).is_dir() else OUR_SERIES


@dataclass(frozen=True)
class Builds:
    base: Path
    candidate: Path
    description: str
    # None when only installations were given.
    changed_files: tuple[str, ...] | None
    accepted: tuple[Acceptance, ...] = ()


@dataclass(frozen=True)
class Installations:
    base: Path
    candidate: Path

    def builds(self, profile: str, listener: Listener) -> Builds:
        base, candidate = self.base.resolve(), self.candidate.resolve()
        for program in (
            prefix / "bin" / name for prefix in (base, candidate) for name in ("postgres", "initdb")
        ):
            if not program.is_file():
                raise UsageError(f"{program} is missing: give the prefix of an installation")
        return Builds(base, candidate, f"{candidate} against {base}", None)


@dataclass(frozen=True)
class Sources:
    base: Tree
    candidate: Tree
    description: str

    def builds(self, profile: str, listener: Listener) -> Builds:
        changed = tuple(trees.changed_files(self.base, self.candidate))
        return Builds(
            build(self.base, self.base, profile, listener, changed),
            build(self.candidate, self.base, profile, listener, changed),
            self.description,
            changed,
        )


Subject = Installations | Sources


def unpatched(source: Path | None, listener: Listener) -> Sources:
    tree = _source_tree(source, listener)
    return Sources(tree, tree, "no patch: the base against itself")


def patched(source: Path | None, paths: Sequence[Path], listener: Listener) -> Sources:
    patches = read_patches(paths)
    base = _source_tree(source, listener)
    candidate = trees.with_patches(base, patches)
    if candidate == base:
        raise PatchError("the patches change nothing, so there is nothing to check")
    more = f" and {len(patches) - 1} more" if patches[1:] else ""
    digest = hashlib.sha256(b"".join(patch.diff for patch in patches)).hexdigest()
    return Sources(base, candidate, f"{patches[0].name}{more} (checksum {digest[:12]})")


def between_refs(repository: Path, base: str, candidate: str) -> Sources:
    system.require("git")
    old, new = trees.from_ref(repository, base), trees.from_ref(repository, candidate)
    if old == new:
        raise UsageError(f"{base} and {candidate} hold the same files: there is nothing to check")
    return Sources(old, new, f"{candidate} against {base}")


def _source_tree(source: Path | None, listener: Listener) -> Tree:
    if source is not None and not source.exists():
        raise UsageError(f"--source {source} does not exist")
    listener(Stage("Getting PostgreSQL's source"))
    system.require("git")
    source = source or release_tarball()
    return trees.from_directory(source) if source.is_dir() else trees.from_tarball(source)
