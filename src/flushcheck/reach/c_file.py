"""Enough of C's structure to tell what a line is part of. A parser would trip over the macros."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

_LITERAL = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_COMMENT_OR_LITERAL = re.compile(rf"/\*.*?\*/|//[^\n]*|({_LITERAL})", re.DOTALL)
_TOKEN = re.compile(rf"{_LITERAL}|\w+|\S")
_FUNCTION_NAME = re.compile(r"\b(?!pg_attribute_|__attribute__)(\w+) \(")
_VARIABLE_NAME = re.compile(r"(\w+) (?:\[[^\]]*\] )*=")
_ENDS_STATEMENT = (";", "{", "}", ":", ")", "else", "do")


@dataclass(frozen=True)
class Definition:
    """A variable is one only if it has an initial value."""

    kind: Literal["function", "variable", "macro"]
    name: str
    # Of a function, only its body.
    lines: range
    is_static: bool = False


@dataclass
class CFile:
    """Lists go by line number, from 1."""

    text: str
    lines: list[str] = field(init=False)
    # Without comments.
    tokens: list[list[str]] = field(init=False)
    # How many braces are open where each line begins.
    depths: list[int] = field(default_factory=list)
    definitions: dict[int, Definition] = field(default_factory=dict)
    # The lines of the statement, and of the innermost branch of an #if, that a line is in.
    statements: dict[int, range] = field(default_factory=dict)
    branches: dict[int, range] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.lines = ["", *self.text.split("\n")]
        code = _COMMENT_OR_LITERAL.sub(lambda m: m[1] or " " + "\n" * m[0].count("\n"), self.text)
        self.tokens = [[], *map(_TOKEN.findall, code.split("\n"))]
        directives = list(self._directives())
        self._note_directives(directives)
        self._note_code({number for lines in directives for number in lines})

    def code(self, lines: range) -> str:
        """With a space between any two tokens."""
        return " ".join(token for number in lines for token in self.tokens[number])

    def _directives(self) -> Iterator[range]:
        start = 0
        for number, tokens in enumerate(self.tokens):
            start = start or number * (tokens[:1] == ["#"])
            if start and not self.lines[number].endswith("\\"):
                yield range(start, number + 1)
                start = 0

    def _note_directives(self, directives: list[range]) -> None:
        opened: list[int] = []
        for lines in directives:
            _, word, name, *_ = [*self.tokens[lines.start], "", ""]
            if word == "define":
                self._define(Definition("macro", name, lines))
            if word in ("else", "elif", "endif") and opened:
                branch = range(opened.pop(), lines.start)
                self.branches = dict.fromkeys(branch, branch) | self.branches
            if word in ("if", "ifdef", "ifndef", "else", "elif"):
                opened.append(lines.stop)

    def _note_code(self, directives: set[int]) -> None:
        depth = parentheses = item = body = statement = 0
        head: list[str] = []
        for number, tokens in enumerate(self.tokens):
            self.depths.append(depth)
            if not tokens or number in directives:
                continue
            item, statement = item or number, statement or number
            # The branches of an #if can each open a brace that is closed only once.
            if self.lines[number].rstrip() == "}":
                depth, parentheses = 1, 0
            for token in tokens:
                if token == "{" and not body:
                    body = number
                head += [token] * (not body)
                depth = max(depth + (token == "{") - (token == "}"), 0)
                parentheses = max(parentheses + (token == "(") - (token == ")"), 0)
            if not parentheses and tokens[-1] in _ENDS_STATEMENT:
                lines, statement = range(statement, number + 1), 0
                self.statements |= dict.fromkeys(lines, lines)
            if not depth and (tokens[-1] == ";" or (body and head[-1:] == [")"])):
                self._note_item(" ".join(head), range(item, number + 1), body)
                head, item, body = [], 0, 0

    def _note_item(self, head: str, lines: range, body: int) -> None:
        is_static = "static" in head.split()
        if variable := _VARIABLE_NAME.search(head):
            self._define(Definition("variable", variable[1], lines, is_static))
        elif body and head.endswith(")") and (function := _FUNCTION_NAME.search(head)):
            self._define(Definition("function", function[1], range(body, lines.stop), is_static))

    def _define(self, definition: Definition) -> None:
        """A macro inside a function was noted first, and stays."""
        for number in definition.lines:
            self.definitions.setdefault(number, definition)
