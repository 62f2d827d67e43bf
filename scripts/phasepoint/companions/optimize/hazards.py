"""What in a kernel, or in the functions that it calls, rules a rewrite out."""

import re
from collections.abc import Iterator

from phasepoint.companions.optimize.kernel import Kernel
from phasepoint.companions.optimize.launches import Host
from phasepoint.companions.optimize.tree import Node, RefusalError, Source
from phasepoint.companions.optimize.uses import is_discarded

_SYNCHRONISES = re.compile(r"^(__sync|__threadfence|atomic)|_sync$")
_UNANALYSED = {
    "ASM_STMT": "inline assembly",
    "GOTO_STMT": "a goto",
    "INDIRECT_GOTO_STMT": "a goto",
    "LAMBDA_EXPR": "a lambda",
    "StmtExpr": "a statement expression",
}


def reachable(source: Source, start: Node) -> Iterator[Node]:
    """Every node under `start`, and in what it calls."""
    bodies = source.definitions
    pending, seen = [start], set()
    while pending:
        root = pending.pop()
        if root in source.errors:
            raise RefusalError(source.errors[root])
        for node in root.walk():
            yield node
            if node.kind == "CALL_EXPR" and "harmless" not in node.marks and node.key not in seen:
                if node.key not in bodies:
                    callee = node.name or "a function"
                    raise RefusalError(f"line {node.line} calls {callee}, which is not analysed")
                seen.add(node.key)
                pending.append(bodies[node.key])


def require_independent_threads(kernel: Kernel) -> None:
    """Every rewrite changes which threads run at once, so none may be waiting for another."""
    if kernel.source.file_at(kernel.node.start).forced:
        raise RefusalError("its file comes in by -include, so a trial could not replace it")
    for node in reachable(kernel.source, kernel.node):
        if node.kind in _UNANALYSED:
            raise RefusalError(f"line {node.line} has {_UNANALYSED[node.kind]}")
        polls = node.kind == "CALL_EXPR" and node.name.startswith("atomic")
        if node.type.volatile or (polls and not is_discarded(node)):
            what = f"the result of {node.name}" if polls else "volatile memory"
            raise RefusalError(f"line {node.line} uses {what}, so threads may wait for each other")


def indices_read(kernel: Kernel) -> set[str]:
    """Such as threadIdx.x and blockIdx.y."""
    return {
        f"{node.children[0].bare().name}.{node.name}"
        for node in reachable(kernel.source, kernel.node)
        if node.kind == "MEMBER_REF_EXPR"
        and node.children
        and node.children[0].bare().name in ("threadIdx", "blockIdx")
    }


def synchronisation(source: Source, start: Node) -> Node | None:
    """A call after which a thread may rely on what another has written."""
    calls = (node for node in reachable(source, start) if node.kind == "CALL_EXPR")
    return next((call for call in calls if _SYNCHRONISES.search(call.name)), None)


def require_no_idle_dimension(kernel: Kernel, host: Host) -> None:
    """Threads that differ only in an index which the kernel ignores all do the same updates."""
    read = indices_read(kernel)
    accesses = [access for scope in kernel.scopes for access in scope.accesses]
    stores = [access for access in accesses if not access.is_read]
    updated = [
        store
        for store in stores
        if (store.node.parent and store.node.parent.kind == "COMPOUND_ASSIGNMENT_OPERATOR")
        or any(other.is_read and other.array is store.array for other in accesses)
    ]
    for launch in host.launches(kernel.node):
        for axis, extent in zip("xyz", launch.block or (1, 1, 1), strict=True):
            if updated and extent > 1 and f"threadIdx.{axis}" not in read:
                raise RefusalError(
                    f"the kernel already races: line {launch.node.line} launches {extent} threads "
                    f"along {axis}, it ignores threadIdx.{axis}, and so they all update the same "
                    f"element of {updated[0].array.name} on line {updated[0].node.line}"
                )
