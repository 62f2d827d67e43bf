"""A parsed file, free of libclang: its syntax tree, and its tokens for exact places."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

LOOPS = ("FOR_STMT", "WHILE_STMT", "DO_STMT", "CXX_FOR_RANGE_STMT")
CASTS = (
    "CSTYLE_CAST_EXPR",
    "CXX_STATIC_CAST_EXPR",
    "CXX_FUNCTIONAL_CAST_EXPR",
    "CXX_REINTERPRET_CAST_EXPR",
    "CXX_CONST_CAST_EXPR",
)
IMPLICIT_CAST = "UNEXPOSED_EXPR"
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class RefusalError(Exception):
    """Why a rewrite would be unsafe or useless. It completes "left alone: ..."."""


class Type(NamedTuple):
    spelling: str
    """Without typedefs and outer qualifiers."""
    category: str
    """integer, floating, pointer, array, reference, record or other."""
    size: int
    const: bool = False
    volatile: bool = False
    restrict: bool = False
    pointee_size: int = 0


@dataclass(eq=False)
class Node:
    kind: str
    """libclang's name for it."""
    name: str
    type: Type
    start: int
    end: int
    """Unreliable where the node ends in a macro: use the tokens."""
    line: int
    operator: str = ""
    constant: int | None = None
    key: str = ""
    """Identifies the declaration that this is, or refers to."""
    marks: frozenset[str] = frozenset()
    """Declared: kernel, device, shared, static, template, main_file. Called: harmless."""
    parent: "Node | None" = field(default=None, repr=False)
    children: list["Node"] = field(default_factory=list, repr=False)
    file: str = ""
    """Of a function."""

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)

    def find(self, *kinds: str) -> Iterator["Node"]:
        return (node for node in self.walk() if node.kind in kinds)

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def within(self, other: "Node") -> bool:
        return self is other or other in self.ancestors()

    def bare(self, *also: str) -> "Node":
        """Without brackets and implicit conversions."""
        node = self
        while node.kind in ("PAREN_EXPR", IMPLICIT_CAST, *also) and len(node.children) == 1:
            node = node.children[0]
        return node


class Token(NamedTuple):
    start: int
    end: int
    text: str


@dataclass
class Source:
    path: Path
    text: str
    """One character for each byte, so that clang's offsets hold and any encoding survives."""
    tokens: list[Token]
    declarations: list[Node]
    """Functions and global variables of the user's files, and the functions that they call."""
    errors: dict[Node, str]
    """What clang could not read, by declaration."""

    def token_at(self, offset: int) -> int:
        return bisect_left(self.tokens, offset, key=lambda token: token.start)

    def spelt(self, index: int) -> str:
        return self.tokens[index].text if index < len(self.tokens) else ""

    def between(self, first: int, stop: int) -> str:
        """The text of these tokens, less the last."""
        return self.text[self.tokens[first].start : self.tokens[stop - 1].end] * (stop > first)

    def next_outside_brackets(self, index: int, *wanted: str) -> int:
        while self.spelt(index) not in wanted:
            if self.spelt(index) in ("", *_CLOSERS.values()):
                raise RefusalError("a macro or #if hides where its parts end")
            if closer := _CLOSERS.get(self.spelt(index)):
                index = self.next_outside_brackets(index + 1, closer)
            index += 1
        return index

    def header(self, statement: Node) -> list[tuple[int, int]]:
        """The token ranges that semicolons separate in the brackets of an if or a loop."""
        keyword = statement.kind.removesuffix("_STMT").lower()
        index = self.token_at(statement.start)
        if keyword == "do" and self.spelt(index) == "do":
            index, keyword = self.last_token(statement.children[0]) + 1, "while"
        if self.spelt(index) != keyword or self.spelt(index + 1) != "(":
            raise RefusalError(f"the statement on line {statement.line} comes from a macro")
        parts, index = [], index + 1
        while self.spelt(index) != ")":
            first, index = index + 1, self.next_outside_brackets(index + 1, ";", ")")
            parts.append((first, index))
        return parts

    def last_token(self, statement: Node) -> int:
        index = self.token_at(statement.start)
        if statement.kind == "COMPOUND_STMT":
            if self.spelt(index) != "{":
                raise RefusalError(f"the statement on line {statement.line} comes from a macro")
            return self.next_outside_brackets(index + 1, "}")
        if statement.kind in ("FOR_STMT", "WHILE_STMT", "IF_STMT", "SWITCH_STMT", "UNEXPOSED_STMT"):
            return self.last_token(statement.children[-1])
        if statement.kind == "DO_STMT" and self.spelt(index) == "do":
            index = self.last_token(statement.children[0]) + 1
        last = self.next_outside_brackets(index, ";")
        # A macro may hold more statements, or its own semicolon.
        function = list(statement.ancestors())[-1]
        for node in function.walk():
            inside = statement.start <= node.start <= self.tokens[last].start
            if inside and not node.within(statement) and not statement.within(node):
                raise RefusalError(f"the statement on line {statement.line} comes from a macro")
        return last
