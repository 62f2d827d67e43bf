"""A parsed file and its headers, free of libclang: the tree, and tokens for exact places."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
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
_CONFIGURE = ("cudaConfigureCall", "__cudaPushCallConfiguration")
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
    """Declared: kernel, device, host, shared, static, template, instance. Called: harmless.
    A member: reference, or apart if it shares no byte with another."""
    parent: "Node | None" = field(default=None, repr=False)
    children: list["Node"] = field(default_factory=list, repr=False)
    file: str = ""
    """Of a function."""

    @property
    def body(self) -> "Node | None":
        """Of a function's definition."""
        last = self.children[-1] if self.children else None
        return last if last and last.kind == "COMPOUND_STMT" else None

    @property
    def parameters(self) -> list["Node"]:
        return [child for child in self.children if child.kind == "PARM_DECL"]

    @property
    def root(self) -> "Node":
        return [self, *self.ancestors()][-1]

    @property
    def arguments(self) -> list["Node"]:
        """Of a call by name, or of a launch."""
        launched = len(self.children) > 1 and self.children[1].name in _CONFIGURE
        return self.children[1 + launched :]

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


@dataclass(eq=False)
class File:
    """One of the project's files. Its places count from the start of the whole `Source`."""

    path: Path
    start: int
    end: int
    includes: list[tuple[int, int, "File"]] = field(default_factory=list, repr=False)
    """Where each #include of another such file starts and ends."""
    outermost: list[int] = field(default_factory=list, repr=False)
    """Where the declarations start that nothing encloses."""
    forced: bool = False
    """Whether -include brings it in, so that a trial could not replace it."""


@dataclass
class Source:
    files: list[File]
    """The one that is compiled comes first."""
    text: str
    """Of all files. One character for each byte, so that offsets hold and any encoding survives."""
    tokens: list[Token]
    declarations: list[Node]
    """Functions and global variables of the user's files, and the functions that they call."""
    errors: dict[Node, str]
    """What clang could not read, by declaration."""

    @property
    def path(self) -> Path:
        return self.files[0].path

    @cached_property
    def definitions(self) -> dict[str, Node]:
        return {node.key: node for node in self.declarations if node.body}

    def as_written(self, function: Node) -> Node:
        """The template that an instance comes from; any other function itself."""
        start = function.children[-1].start
        templates = (node for node in self.declarations if "template" in node.marks)
        return next((t for t in templates if t.body and t.body.start == start), function)

    def file_at(self, offset: int) -> File:
        return next(file for file in self.files if offset <= file.end)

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
        for node in statement.root.walk():
            inside = statement.start <= node.start <= self.tokens[last].start
            if inside and not node.within(statement) and not statement.within(node):
                raise RefusalError(f"the statement on line {statement.line} comes from a macro")
        return last
