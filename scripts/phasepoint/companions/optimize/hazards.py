"""What in a kernel, or in the functions that it calls, rules a rewrite out."""

from collections.abc import Iterator

from phasepoint.companions.optimize.kernel import Kernel
from phasepoint.companions.optimize.launches import Host
from phasepoint.companions.optimize.tree import CASTS, Node, RefusalError, Source
from phasepoint.companions.optimize.uses import is_discarded, is_element, written_through

_UNANALYSED = {
    "ASM_STMT": "inline assembly",
    "GOTO_STMT": "a goto",
    "INDIRECT_GOTO_STMT": "a goto",
    "LAMBDA_EXPR": "a lambda",
    "StmtExpr": "a statement expression",
}


def reachable(source: Source, start: Node) -> Iterator[Node]:
    """Every node under `start`, and in what it calls."""
    bodies = {
        node.key: node
        for node in source.declarations
        if node.children and node.children[-1].kind == "COMPOUND_STMT"
    }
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
    if "template" in kernel.node.marks:
        raise RefusalError("kernel templates are not analysed")
    for node in reachable(kernel.source, kernel.node):
        if node.kind in _UNANALYSED:
            raise RefusalError(f"line {node.line} has {_UNANALYSED[node.kind]}")
        polls = node.kind == "CALL_EXPR" and node.name.startswith("atomic")
        if node.type.volatile or (polls and not is_discarded(node)):
            what = f"the result of {node.name}" if polls else "volatile memory"
            raise RefusalError(f"line {node.line} uses {what}, so threads may wait for each other")


def require_no_idle_dimension(kernel: Kernel, host: Host) -> None:
    """Threads that differ only in an index which the kernel ignores all do the same updates."""
    read = {
        node.name
        for node in reachable(kernel.source, kernel.node)
        if node.kind == "MEMBER_REF_EXPR"
        and node.children
        and node.children[0].bare().name == "threadIdx"
    }
    stores = [access for access in kernel.accesses if not access.is_read]
    updated = [
        store
        for store in stores
        if (store.node.parent and store.node.parent.kind == "COMPOUND_ASSIGNMENT_OPERATOR")
        or any(other.is_read and other.array is store.array for other in kernel.accesses)
    ]
    for launch in host.launches(kernel):
        for axis, extent in zip("xyz", launch.block or (1, 1, 1), strict=True):
            if updated and extent > 1 and axis not in read:
                raise RefusalError(
                    f"the kernel already races: line {launch.node.line} launches {extent} threads "
                    f"along {axis}, it ignores threadIdx.{axis}, and so they all update the same "
                    f"element of {updated[0].array.name} on line {updated[0].node.line}"
                )


def _foreign_pointer(kernel: Kernel) -> Node | None:
    """A pointer that comes from neither a parameter nor a variable's address."""
    nodes = list(reachable(kernel.source, kernel.node))
    local = {node.key for node in nodes if node.kind in ("VAR_DECL", "PARM_DECL")}
    for node in nodes:
        if node.type.category == "pointer" and (
            is_element(node)
            or node.kind == "MEMBER_REF_EXPR"
            or (node.kind == "DECL_REF_EXPR" and node.key not in local)
            or (node.kind in CASTS and node.children[-1].bare().type.category == "integer")
            or (node.kind, node.name) == ("CALL_EXPR", "__ldg")
        ):
            return node
    return None


def require_constant_array(kernel: Kernel, array: Node, host: Host) -> None:
    """Nothing may write the array while a block holds a copy, under its own name or another."""
    if write := written_through(array.key, kernel.uses):
        raise RefusalError(f"{array.name} may be written on line {write.line}")
    written = [
        parameter
        for parameter in kernel.parameters
        if parameter.type.category in ("pointer", "array")
        and written_through(parameter.key, kernel.uses)
    ]
    advice = f"; if it cannot, declare {array.name} __restrict__"
    if not array.type.restrict and (foreign := _foreign_pointer(kernel)):
        raise RefusalError(f"the pointer on line {foreign.line} may alias {array.name}{advice}")
    for other in written:
        proved = host.sees_every_launch(kernel)
        for launch in host.launches(kernel):
            one, another = (
                host.pointer_variable(launch.arguments[kernel.parameters.index(parameter)])
                if len(launch.arguments) == len(kernel.parameters)
                else None
                for parameter in (array, other)
            )
            if one and another and one.key == another.key:
                raise RefusalError(
                    f"line {launch.node.line} passes {one.name} as both {array.name} and "
                    f"{other.name}, which is written"
                )
            proved &= all(use and host.owns_allocation(use) for use in (one, another))
        if not (proved or array.type.restrict or other.type.restrict):
            raise RefusalError(f"{other.name} is written and may alias {array.name}{advice}")
