"""Make a barrier at a loop legal, whatever guards and early returns come before it.

Each condition that could part a block's threads before the loop becomes a vote. `pp_together`
stays true while every vote is unanimous, and is therefore the same in all threads. New barriers,
the votes among them, run only while it is true. So a block that straddles `i < n` runs none.
A __device__ function gets it as a first parameter.
"""

from collections.abc import Iterator

from phasepoint.companions.optimize.copies import Copy
from phasepoint.companions.optimize.edits import Edit, indentation
from phasepoint.companions.optimize.hazards import reachable
from phasepoint.companions.optimize.kernel import Kernel
from phasepoint.companions.optimize.tree import LOOPS, Node, RefusalError

TOGETHER = "pp_together"


def jumps_of(loop: Node) -> Iterator[Node]:
    """The breaks and continues that belong to this loop."""
    for jump in loop.find("BREAK_STMT", "CONTINUE_STMT"):
        targets = (*LOOPS, "SWITCH_STMT") if jump.kind == "BREAK_STMT" else LOOPS
        if next(above for above in jump.ancestors() if above.kind in targets) is loop:
            yield jump


def _forks(kernel: Kernel, loop: Node) -> list[Node]:
    """The statements that decide whether, or how often, a thread gets to the loop."""
    statements = kernel.body.children
    last = next(place for place, top in enumerate(statements) if loop.within(top))
    points = [loop, *(found for top in statements[: last + 1] for found in top.find("RETURN_STMT"))]
    loops = {above for point in points for above in point.ancestors() if above.kind in LOOPS}
    points += [jump for outer in loops for jump in jumps_of(outer)]
    kinds = (*LOOPS, "IF_STMT", "SWITCH_STMT")
    forks = {above for point in points for above in point.ancestors() if above.kind in kinds}
    return sorted(forks, key=lambda fork: fork.start)


def _condition(kernel: Kernel, fork: Node) -> Node | None:
    if fork.kind == "FOR_STMT":
        return kernel.parts(fork)[1]
    if fork.kind in ("SWITCH_STMT", "CXX_FOR_RANGE_STMT"):
        raise RefusalError(f"threads may part at the switch or range loop on line {fork.line}")
    if len(kernel.source.header(fork)) > 1 or fork.children[0].kind == "VAR_DECL":
        raise RefusalError(f"the condition on line {fork.line} declares a variable")
    return fork.children[-1 if fork.kind == "DO_STMT" else 0]


def _votes(kernel: Kernel, point: Node) -> Iterator[Edit]:
    source = kernel.source
    for fork in _forks(kernel, point):
        condition = _condition(kernel, fork)
        if condition and not kernel.value(condition).uniform:
            first, stop = source.header(fork)[fork.kind == "FOR_STMT"]
            start, end = source.tokens[first].start, source.tokens[stop - 1].end
            comma = condition.operator == ","
            yield Edit(start, start, f"pp_agree({TOGETHER}, {'(' * comma}", kernel.number)
            yield Edit(end, end, ")" * (1 + comma), kernel.number)


def _require_plain_call(call: Node) -> None:
    """Only statements get votes, so nothing within one may decide whether the call is made."""
    for part in (call, *call.ancestors()):
        above = part.parent
        if above and (
            above.kind in ("CONDITIONAL_OPERATOR", "CXX_UNARY_EXPR")
            or above.operator in ("&&", "||")
            or (above.kind in LOOPS and part is not above.children[-(above.kind != "DO_STMT")])
        ):
            raise RefusalError(f"the call on line {call.line} is in a condition or a loop's header")


def votes_before(kernel: Kernel, loop: Node) -> list[Edit]:
    """The edits that define `pp_together` at the loop; none if every thread gets there."""
    source = kernel.source
    for node in reachable(source, loop):
        if node.kind == "CALL_EXPR" and node.name.startswith("__syncthreads"):
            raise RefusalError(f"it has a barrier of its own, on line {node.line}")
    if leaves := next(loop.find("RETURN_STMT"), None):
        raise RefusalError(f"a thread may return from it on line {leaves.line} and miss a barrier")
    path = list(kernel.path_to(loop))
    for _, call in path[1:]:
        _require_plain_call(call)
    edits = [edit for scope, point in path for edit in _votes(scope, point)]
    if edits:
        body = kernel.root.body
        source.last_token(body)  # refuses a body that comes from a macro
        indent = indentation(source.text, body.children[0].start)
        edits.append(Edit(body.start + 1, body.start + 1, f"\n{indent}bool {TOGETHER} = true;"))
        for scope, _ in path[:-1]:
            edits += Copy(scope).passing("bool", TOGETHER)
    return edits
