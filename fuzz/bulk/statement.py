"""A step of a bulk scenario, whose input is written in the form in which its COPY reads it."""

import re
from collections.abc import Iterator

from pydantic import model_validator

from flushcheck.fuzz.scenario import Statement

_STRING = r"(?:E'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*')"
# In parentheses, or in the older syntax without them. Other strings and comments are passed over.
_OPTION = re.compile(
    rf"""\b(?: (?:FORMAT\s+'?)? (?P<format>csv|binary)\b'?
             | (?P<name>DELIMITER|NULL|QUOTE|ESCAPE|ENCODING)S? (?:\s+AS)? \s* (?P<value>{_STRING})
             | (?P<header>HEADER)\b (?!\s+'?(?:false|off|0)\b)
             | WHERE\b.* )
        | {_STRING} | --[^\n]*""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


class BulkStatement(Statement):
    @model_validator(mode="before")
    @classmethod
    def _from_any_statement(cls, step: object) -> object:
        return dict(step) if isinstance(step, Statement) else step

    @property
    def copy_out(self) -> str:
        options = ", ".join(self._options()) or "FORMAT text"
        return f"COPY ({self.input}\n) TO STDOUT ({options})"

    def _options(self) -> Iterator[str]:
        *_, rest = re.split(r"(?i)\bFROM\s+STDIN\b", self.sql, maxsplit=1)
        for found in _OPTION.finditer(rest):
            if found["format"]:
                yield f"FORMAT {found['format'].lower()}"
            elif found["name"]:
                yield f"{found['name']} {found['value']}"
            elif found["header"]:
                yield "HEADER"
