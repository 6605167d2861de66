"""The fields of a scenario file, as editors and mail clients save it: TOML or SQL."""

import email
import email.policy
import re
import tomllib
from pathlib import Path
from typing import Any

from flushcheck.fuzz import plain_sql

SUFFIXES = (".toml", ".sql", ".eml")
_HEADERS = re.compile(r"(From .*\n)?([\w-]+:.*\n([ \t].*\n)*)+\n")
_TOML_START = re.compile(r"^(format_version|title) *=", re.MULTILINE)
_SQL_START = re.compile(r"^[ \t]*--[ \t]*@", re.MULTILINE)
# Lines with nothing of TOML or SQL in them, and no keyword in capitals to begin with.
_FAREWELL = re.compile(r"(?![A-Z]{3})[^=;\[\]{}()\"@\\]*")


def read_fields(path: Path) -> dict[str, Any]:
    text, is_sql = path.read_text(encoding="utf-8-sig"), path.suffix.lower() == ".sql"
    if _HEADERS.match(text):
        text, is_sql = _from_mail(text)
    elif path.suffix.lower() not in (".toml", ".sql") and _SQL_START.search(text):
        is_sql = not _TOML_START.search(text)
    return plain_sql.fields(text) if is_sql else tomllib.loads(text)


def _from_mail(text: str) -> tuple[str, bool]:
    found = []
    for part in email.message_from_bytes(text.encode(), policy=email.policy.default).walk():
        name, payload = part.get_filename("").lower(), part.get_payload(decode=True)
        wanted = name.endswith(SUFFIXES) if name else part.get_content_type() == "text/plain"
        if wanted and isinstance(payload, bytes):
            try:
                content = payload.decode(part.get_content_charset("utf-8"))
            except LookupError as error:
                raise ValueError(error) from error
            content = content.removeprefix("\ufeff").replace("\r\n", "\n")
            if name:
                found.append((content, name.endswith(".sql")))
            elif start := _TOML_START.search(content) or _SQL_START.search(content):
                found.append((_without_farewell(content[start.start() :]), start.re is _SQL_START))
    if len(found) != 1:
        raise ValueError(f"this mail holds {len(found)} scenarios, and should hold one")
    return found[0]


def _without_farewell(body: str) -> str:
    paragraphs = body.partition("\n-- \n")[0].split("\n\n")
    while _FAREWELL.fullmatch(paragraphs[-1].strip()):
        paragraphs.pop()
    return "\n\n".join(paragraphs)
