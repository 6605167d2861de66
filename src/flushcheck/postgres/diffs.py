"""Finding each file's unified diff in a text, and whatever `git apply` would pass over."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

_GIT_HEADER = (
    rb'diff --git "?(?P<git>[^\s"]+).*\n'
    rb"(?:(?:old|new|deleted|copy|rename|similarity|dissimilarity|index) .*\n)*"
)
_NAMES = rb"--- (?P<old>[^\t\r\n]+).*\n\+\+\+ (?P<new>[^\t\r\n]+).*\n"
_HEADER = re.compile(
    rb"(?m)^(?=diff --git |--- .*\n\+\+\+ .*\n@@ -)(?:%b)?(?:%b)?" % (_GIT_HEADER, _NAMES)
)
_HUNK = re.compile(rb"(@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@).*\n")
# Mailers strip the space of an empty line of context.
_HUNK_LINE = re.compile(rb"(?:([-+ ]).*|\r?)\n(?:\\ .*\n)?")
_SURPLUS = re.compile(rb"(?: .*\n)*(?:\+|-(?!- ?\r?\n|--))")
# git format-patch's comparison with the last version is no part of the series.
_INTERDIFF = re.compile(rb"(?m)^Interdiff(?: against .*)?:\r?\n(?:diff --git (?s:.*)|(?:  .*\n)+)")
_NO_FILE = b"/dev/null"
_UNUSABLE = {
    rb"\*{15}.*\n\*\*\* \d": "starts a context diff; convert it with filterdiff --format=unified",
    rb"\d+(,\d+)?[acd]\d+(,\d+)?\r?\n[<>]": "starts a diff that is not unified; use diff -u",
    rb"diff --(cc|combined) ": "starts the diff of a merge; use git diff BASE",
    rb"Only in (\S+: .+|.+: \S+)\r?$": (
        "names a file that the diff leaves out; use diff -N, or delete the line"
    ),
    rb"(Binary files|Files|Symbolic links) .+ and .+ differ\r?$": (
        "names a change that the diff leaves out; use git diff --binary, or delete the line"
    ),
    rb"begin(-base64)? [0-7]{3} \S": "starts a uuencoded file; decode it first",
}
# What a reply quotes is not being proposed.
_MANGLED = {
    rb"(?!>).*(diff --git \S+/\S+ \S+/|@@ -\d+(,\d+)? \+\d+(,\d+)? @@)": (
        "is part of a diff that is indented, coloured or mangled, or lacks its --- and +++ lines"
    )
}


@dataclass(frozen=True)
class Hunk:
    header: str
    old_start: int
    has_context: bool


@dataclass(frozen=True)
class FileDiff:
    header: bytes
    # The hunks or a binary patch, and any text up to the next header.
    body: bytes
    hunks: tuple[Hunk, ...]
    # The file's name on the new side and on the old, each with its leading folders.
    names: tuple[bytes, bytes]

    @property
    def creates(self) -> bool:
        return bool(re.search(rb"(?m)^(new file mode|--- (/dev/null|.*\t19(70|69)-))", self.header))

    @property
    def lacks_context(self) -> bool:
        whole = self.creates or re.search(rb"(?m)^\+\+\+ (/dev/null|.*\t19(70|69)-)", self.header)
        return not whole and not all(hunk.has_context for hunk in self.hunks)

    @property
    def old_blob(self) -> str:
        """The start of git's id for the file that it was made from, if it says."""
        found = re.search(rb"(?m)^index (\w+)\.\.", self.header)
        return found[1].decode() if found else ""


@dataclass(frozen=True)
class Layout:
    """Which of a diff's two names leads into the tree, and after how many folders."""

    side: int
    strip: int

    def path(self, diff: FileDiff) -> bytes:
        return b"/".join(re.split(rb"/+", diff.names[self.side].strip(b'"'))[self.strip :])

    def text(self, diff: FileDiff) -> bytes:
        """Given `src` and `src.new`, git would look for the second."""
        if diff.header.startswith(b"diff --git "):
            return diff.header + diff.body
        name = diff.names[self.side]
        names = rb"(?m)^(--- |\+\+\+ )(?!/dev/null)[^\t\n]+"
        return re.sub(names, lambda found: found[1] + name, diff.header) + diff.body

    def hunk_at(self, diffs: Sequence[FileDiff], file: str, line: int) -> str:
        """Name the hunk that starts at this line of the old file."""
        for diff in diffs:
            for number, hunk in enumerate(diff.hunks, start=1):
                if (self.path(diff), hunk.old_start) == (file.encode(), line):
                    return f"hunk {number} ({hunk.header})"
        return f"the hunk at line {line}"


def layout(diffs: Sequence[FileDiff], files: Collection[bytes]) -> Layout:
    """The one under which the most of the diffs' folders and files are in the tree."""
    folders = {folder for file in files for folder in _folders(file)}

    def fit(layout: Layout) -> int:
        found = 0
        for diff in diffs:
            path = layout.path(diff)
            found += len(folders.intersection(_folders(path)))
            found += path in files and not diff.creates
        return found

    deepest = max(name.count(b"/") for diff in diffs for name in diff.names)
    # Where nothing decides, git's own -p1 comes first.
    strips = [1, 0, *range(2, deepest + 1)]
    layouts = [Layout(side, strip) for side in (0, 1) for strip in strips]
    return max(layouts, key=lambda layout: (all(map(layout.path, diffs)), fit(layout)))


def _folders(path: bytes) -> Iterator[bytes]:
    while path := path.rpartition(b"/")[0]:
        yield path


def parse(text: bytes) -> tuple[FileDiff, ...]:
    """Raises ValueError if the text has a change that would not be applied."""
    text = _INTERDIFF.sub(b"", text.removeprefix(b"\xef\xbb\xbf"))
    return tuple(_file_diffs(text if text.endswith(b"\n") else text + b"\n"))


def _file_diffs(text: bytes) -> Iterator[FileDiff]:
    header = _HEADER.search(text)
    # A commit's message may show a diff, indented.
    _refuse(_UNUSABLE | ({} if header else _MANGLED), text, 0, header.start() if header else None)
    while header:
        hunks, end = _hunks(text, header.end())
        following = _HEADER.search(text, end)
        stop = following.start() if following else None
        _refuse(_UNUSABLE | _MANGLED, text, end, stop)
        head, body = header[0], text[header.end() : stop]
        # Where the header has a CR, saving put it there. Elsewhere it is the file's own.
        if b"\r\n" in head:
            head, body = (part.replace(b"\r\n", b"\n") for part in (head, body))
        names = [n.rstrip() for n in header.group("new", "old", "git") if n and n != _NO_FILE]
        if not names:
            raise _at(text, header.start(), "names no file")
        yield FileDiff(head, body, hunks, (names[0], names[:2][-1]))
        header = following


def _hunks(text: bytes, position: int) -> tuple[tuple[Hunk, ...], int]:
    hunks = []
    while header := _HUNK.match(text, position):
        old, new = int(header[3] or 1), int(header[4] or 1)
        position, has_context = header.end(), False
        while (old > 0 or new > 0) and (line := _HUNK_LINE.match(text, position)):
            old, new = old - (line[1] != b"+"), new - (line[1] != b"-")
            position, has_context = line.end(), has_context or line[1] not in (b"+", b"-")
        if old or new or _SURPLUS.match(text, position):
            raise _at(text, header.start(), "miscounts its hunk's lines: a corrupt patch")
        hunks.append(Hunk(header[1].decode(), int(header[2]), has_context))
    return tuple(hunks), position


def _refuse(signs: dict[bytes, str], text: bytes, start: int, stop: int | None) -> None:
    for sign, complaint in signs.items():
        if found := re.search(b"(?m)^" + sign, text[start:stop]):
            raise _at(text, start + found.start(), complaint)


def _at(text: bytes, position: int, complaint: str) -> ValueError:
    line = text[position:].splitlines()[0][:70].decode(errors="replace")
    number = text.count(b"\n", 0, position) + 1
    return ValueError(f"{line!r}, on line {number} of its text, {complaint}")
