"""Snakemake does not see imported code, so each rule carries a digest of its command's sources."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from phasepoint.commands import COMMANDS
from phasepoint.support.shipped import PACKAGE


@cache
def _source(module: str) -> Path | None:
    package, *parts = module.split(".")
    if package != PACKAGE.name:
        return None
    base = PACKAGE.joinpath(*parts)
    return next((p for p in (base / "__init__.py", base.with_suffix(".py")) if p.is_file()), None)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like ast.walk, but past the expressions, which are most of a file and import nothing."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


@cache
def _imported_sources(source: Path) -> frozenset[Path]:
    modules: list[str] = []
    for node in _statements(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return frozenset(path for path in map(_source, modules) if path)


def stage_sources(command: str) -> set[Path]:
    """The files that `phasepoint COMMAND` imports, directly or not."""
    entry = _source(f"phasepoint.{COMMANDS[command].module}")
    assert entry is not None
    found, pending = {entry}, [entry]
    while pending:
        new = _imported_sources(pending.pop()) - found
        found |= new
        pending += new
    return found


@cache
def stage_digest(command: str) -> str:
    digest = hashlib.sha256()
    for source in sorted(stage_sources(command)):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]
