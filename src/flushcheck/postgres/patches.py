"""Reading patches as people save them: diffs, format-patch files, mails, gzip, CRLF."""

import email
import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from flushcheck.errors import PatchError

MAX_PATCH_BYTES = 32 * 2**20
_SERIES_SUFFIXES = {".patch", ".diff", ".eml", ".mbox", ".txt", ".gz"}
_FILE_HEADER = re.compile(rb"^(diff --git |--- .*\n\+\+\+ .*\n@@ )", re.MULTILINE)
_CONTEXT_DIFF = re.compile(rb"^\*{15}.*\n\*\*\* \d", re.MULTILINE)
_MAIL_START = re.compile(rb"^From \S+ +\w{3} \w{3} .*\d{4}\n", re.MULTILINE)
_MAIL_HEADER = re.compile(rb"^(?:[\w-]+:.*\n(?:[ \t].*\n)*)+\n")


@dataclass(frozen=True)
class Patch:
    name: str
    diff: bytes
    # The name and SHA-256 of the file that held it, as the user saved it.
    file: tuple[str, str]

    @property
    def strip(self) -> int:
        """How many leading folders its paths have above PostgreSQL's top level."""
        path = re.search(rb"^\+\+\+ (\S*?)\b(?:src|contrib|doc)/", self.diff, re.MULTILINE)
        return path[1].count(b"/") if path else 1

    def hunk_at(self, file: str, line: int) -> str:
        """Name the hunk that starts at this line of the old file."""
        for section in re.split(r"(?m)^\+\+\+ ", self.diff.decode(errors="replace"))[1:]:
            if file in section.partition("\n")[0]:
                for number, header in enumerate(re.findall(r"(?m)^@@ -.*? @@", section), start=1):
                    if re.match(rf"@@ -{line}\b", header):
                        return f"hunk {number} ({header})"
        return f"the hunk at line {line}"


def read_patches(paths: Iterable[Path]) -> list[Patch]:
    """Read files in the order given, and the files of a folder in the order of their names."""
    return [patch for path in paths for file in series_files(path) for patch in _read(file)]


def series_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in path.iterdir() if file.suffix.lower() in _SERIES_SUFFIXES]
    if not files:
        raise PatchError(f"{path} holds no {', '.join(sorted(_SERIES_SUFFIXES))} file")
    return sorted(files, key=lambda file: _natural_order(file.name))


def _natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _read(path: Path) -> list[Patch]:
    try:
        with path.open("rb") as file:
            saved = file.read(MAX_PATCH_BYTES + 1)
        bodies = list(_bodies(_plain(saved)))
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise PatchError(f"cannot read patch {path}: {error}") from error
    diffs = [body for body in bodies if _FILE_HEADER.search(body)]
    if any(_CONTEXT_DIFF.search(body) for body in bodies):
        raise PatchError(f"{path} is a context diff; convert it with filterdiff --format=unified")
    if not diffs and "0000-cover-letter" not in path.name:
        raise PatchError(f"{path} holds no unified diff (in UTF-8 or ASCII)")
    origin = path.name, hashlib.sha256(saved).hexdigest()
    return [Patch(path.name, diff, origin) for diff in diffs]


def _plain(data: bytes) -> bytes:
    if data.startswith(b"\x1f\x8b"):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_PATCH_BYTES + 1)
    if len(data) > MAX_PATCH_BYTES:
        raise ValueError(f"it is larger than {MAX_PATCH_BYTES // 2**20} MB")
    data = data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    return data if data.endswith(b"\n") else data + b"\n"


def _bodies(text: bytes) -> Iterator[bytes]:
    """Each mail's body and attachments, decoded; text that is no mail comes back whole."""
    for mail in _MAIL_START.split(text):
        if not _MAIL_HEADER.match(mail):
            yield mail
            continue
        parts = email.message_from_bytes(mail).walk()
        for part in sorted(parts, key=lambda part: _natural_order(part.get_filename(""))):
            payload = part.get_payload(decode=True)
            # The HTML twin of a body repeats its diff, mangled.
            if isinstance(payload, bytes) and part.get_content_type() != "text/html":
                yield _plain(payload)
