"""Let a block copy to shared memory what all of its threads read in a loop.

A tile has one slot for each pass of the loop, filled by the loop's own index expression. So it
holds exactly what the original would read: no more at the end, whatever the start and stride.
"""

from dataclasses import dataclass

from phasepoint.companions.optimize.affine import Role
from phasepoint.companions.optimize.convergence import TOGETHER, jumps_of, votes_before
from phasepoint.companions.optimize.edits import Edit, LoopText
from phasepoint.companions.optimize.hazards import reachable, require_constant_array
from phasepoint.companions.optimize.kernel import Access, Counter, Kernel
from phasepoint.companions.optimize.launches import Host
from phasepoint.companions.optimize.tree import Node, RefusalError
from phasepoint.companions.optimize.uses import whole_place

STATIC_SHARED_BYTES = 48 * 1024
_CONDITIONAL = ("IF_STMT", "SWITCH_STMT", "CONDITIONAL_OPERATOR", "CXX_UNARY_EXPR")


def free_shared_bytes(kernel: Kernel) -> int:
    nodes = list(reachable(kernel.source, kernel.node))
    used = {node.key for node in nodes}
    shared = {
        node.key: node
        for node in (*nodes, *kernel.source.declarations)
        if "shared" in node.marks and node.key in used
    }
    if unsized := next((node for node in shared.values() if not node.type.size), None):
        raise RefusalError(f"{unsized.name} may take all the shared memory that a launch allows")
    return STATIC_SHARED_BYTES - sum(node.type.size + 16 for node in shared.values())


def _may_have_effect(node: Node) -> bool:
    if node.kind == "CALL_EXPR":
        return node.name not in ("min", "max") or "harmless" not in node.marks
    return node.kind == "COMPOUND_ASSIGNMENT_OPERATOR" or node.operator in ("=", "++", "--")


@dataclass(frozen=True)
class Load:
    """Reads of the same element, which share a tile."""

    expression: str
    first: Access
    places: list[tuple[int, int]]


class Preloading:
    def __init__(self, kernel: Kernel, loop: Node, host: Host) -> None:
        self.kernel, self.loop, self.source = kernel, loop, kernel.source
        if not (counter := kernel.counter(loop)):
            raise RefusalError("it is not a for loop with a counter that only its header changes")
        self.counter = counter
        self.loads = self._find_loads(host)
        self.passes = self._passes(counter)
        if jump := next(jumps_of(loop), None):
            raise RefusalError(f"line {jump.line} may skip reads, which could be out of bounds")
        if any("static" in node.marks or "shared" in node.marks for node in loop.find("VAR_DECL")):
            raise RefusalError("it declares a static or shared variable, which a copy would double")
        self.votes = votes_before(kernel, loop)
        self.text = LoopText(self.source, loop)
        self.slot_bytes = sum(load.first.node.type.size for load in self.loads)

    def _find_loads(self, host: Host) -> list[Load]:
        loads: dict[object, Load] = {}
        reasons = []
        for access in self.kernel.accesses_of(self.loop):
            moves = self.counter.iteration in access.offset.names(Role.ITERATION)
            if not (access.is_read and moves and access.node.within(self.loop.children[-1])):
                continue
            try:
                first, stop = self._check_load(access)
                require_constant_array(self.kernel, access.array, host)
            except RefusalError as refusal:
                reasons.append((not access.offset.uniform, str(refusal)))
                continue
            expression = " ".join(self.source.between(first, stop).split())
            identity = expression, *(use.key for use in access.node.find("DECL_REF_EXPR"))
            load = loads.setdefault(identity, Load(expression, access, []))
            load.places.append((self.source.tokens[first].start, self.source.tokens[stop - 1].end))
        if not loads:
            nothing = "it reads no element of a pointer parameter by its counter"
            raise RefusalError(
                min(reasons, key=lambda reason: reason[0])[1] if reasons else nothing
            )
        return list(loads.values())

    def _check_load(self, access: Access) -> tuple[int, int]:
        """The tokens of `name[...]`, if a tile can stand in for them."""
        node, source = access.node, self.source
        subject = f"the read of {access.array.name} on line {node.line}"
        if varying := access.offset.names(Role.THREAD) + access.offset.names(Role.UNKNOWN):
            raise RefusalError(f"the index in {subject} depends on {varying[0]}")
        for above in node.ancestors():
            if above is self.loop:
                break
            always = above.children[0] if above.kind != "CXX_UNARY_EXPR" else None
            forks = above.kind in _CONDITIONAL or above.operator in ("&&", "||")
            if forks and not (always and node.within(always)):
                raise RefusalError(f"{subject} is conditional, so a copy could go out of bounds")
        plain = node.type.category in ("integer", "floating") or (
            node.type.spelling.rstrip("1234") in ("float", "double", "int", "uint", "uchar")
        )
        if not plain:
            raise RefusalError(f"{subject} is of {node.type.spelling}, which is not preloaded")
        # A const reference would outlive the tile, or have its address taken.
        user = next(a for a in whole_place(node).ancestors() if a.bare() is a)
        if user.type.category == "reference" or (
            user.kind == "CALL_EXPR" and not user.marks and self._takes_references(user)
        ):
            raise RefusalError(f"{subject} may be bound to a reference")
        if any(map(_may_have_effect, node.walk())):
            raise RefusalError(f"the index in {subject} may have a side effect")
        base, first = node, source.token_at(node.start)
        stop = first + 1
        while base.kind == "ARRAY_SUBSCRIPT_EXPR" and source.spelt(stop) == "[":
            base, stop = base.children[0].bare(), source.next_outside_brackets(stop + 1, "]") + 1
        if base.kind != "DECL_REF_EXPR" or source.spelt(first) != base.name:
            raise RefusalError(f"{subject} is not written as name[index], outside any macro")
        if "//" in source.between(first, stop):
            raise RefusalError(f"{subject} is interrupted by a comment")
        self._locals(node)
        return first, stop

    def _takes_references(self, call: Node) -> bool:
        callees = [node for node in self.source.declarations if node.key == call.key]
        return any(p.type.category == "reference" for c in callees for p in c.find("PARM_DECL"))

    def _locals(self, expression: Node) -> list[str]:
        """Declarations of the body's variables that an expression needs, in order."""
        declarations: list[str] = []
        for use in expression.find("DECL_REF_EXPR"):
            variable = self.kernel.variables.get(use.key)
            if not variable or not variable.within(self.loop.children[-1]):
                continue
            namesakes = [v for v in self.kernel.variables.values() if v.name == variable.name]
            value = variable.children[0] if variable.children else None
            first = self.source.token_at(value.start) if value else 0
            spelt = [self.source.spelt(first - 2), self.source.spelt(first - 1)]
            plain = value and spelt == [variable.name, "="] and len(namesakes) == 1
            if not value or not plain or any(map(_may_have_effect, value.walk())):
                raise RefusalError(f"its index needs {variable.name}, which cannot be copied")
            text = self.source.between(first, self.source.next_outside_brackets(first, ",", ";"))
            declarations += self._locals(value)
            declarations.append(f"{variable.type.spelling} {variable.name} = {text};")
        return declarations

    def _passes(self, counter: Counter) -> str:
        """The first arguments of `pp_passes`, at the start of a tile."""
        condition, step = counter.condition.bare(), counter.step.constant
        name, source = counter.variable.name, self.source
        first, stop = source.header(self.loop)[1]
        operator = condition.operator
        if (
            not step
            or operator not in (("<", "<=") if step > 0 else (">", ">="))
            or [source.spelt(first), source.spelt(first + 1)] != [name, operator]
            or condition.children[0].bare().key != counter.variable.key
            or condition.children[1].type.category != "integer"
            or abs(step) > 2**16
        ):
            raise RefusalError(f"it does not run by a constant step while {name} < or > a bound")
        bound = self.kernel.value(condition.children[1])
        if not (counter.start.uniform and bound.uniform):
            raise RefusalError("its start or its bound may differ between threads")
        if counter.iteration in bound.names(Role.ITERATION):
            raise RefusalError("its bound changes with its counter")
        text = source.between(first + 2, stop)
        last = text if stop - first == 3 else f"({text})"
        last += {"<": " - 1", ">": " + 1"}.get(operator, "")
        return f"{name}, {last}, {step}" if step > 0 else f"{last}, {name}, {-step}"

    def _fill(self, tiles: list[str]) -> list[str]:
        variable, step = self.counter.variable, self.counter.step.constant or 1
        stride = "" if abs(step) == 1 else f" * {abs(step)}"
        kind, sign = variable.type.spelling, "+" if step > 0 else "-"
        needed = [line for load in self.loads for line in self._locals(load.first.node)]
        body = [
            f"const {kind} {variable.name} = pp_first {sign} pp_slot{stride};",
            *dict.fromkeys(needed),
            *(
                f"{t}[pp_slot] = {load.expression};"
                for t, load in zip(tiles, self.loads, strict=True)
            ),
        ]
        return [
            f"const {kind} pp_first = {variable.name};",
            "__syncthreads();",
            "for (int pp_slot = pp_thread(); pp_slot < pp_count; pp_slot += pp_threads()) {",
            *self.text.deeper(body),
            "}",
            "__syncthreads();",
        ]

    def edits(self, slots: int) -> list[Edit]:
        source, text = self.source, self.text
        names = [load.first.array.name for load in self.loads]
        tiles = [f"pp_tile{number or ''}_{name}" for number, name in enumerate(names)]
        header = source.header(self.loop)
        start, condition, step = (source.between(*part) for part in header)
        body, done = "", source.tokens[header[-1][1]].end
        reads = [(*at, t) for t, load in zip(tiles, self.loads, strict=True) for at in load.places]
        for first, end, tile in sorted(set(reads)):
            body, done = f"{body}{source.text[done:first]}{tile}[pp_slot]", end
        body += source.text[done : text.end]
        one_tile = [
            f"const int pp_count = pp_passes({self.passes}, {slots});",
            *self._fill(tiles),
            *text.pragmas,
            *text.lines(f"for (int pp_slot = 0; pp_slot < pp_count; ++pp_slot, {step}){body}"),
        ]
        tiled = [
            *(
                f"__shared__ {load.first.node.type.spelling} {tile}[{slots}];"
                for tile, load in zip(tiles, self.loads, strict=True)
            ),
            f"for ({start}; {condition};) {{",
            *text.deeper(one_tile),
            "}",
        ]
        if not self.votes:
            return [text.replace(["{", *text.deeper(tiled), "}"])]
        lines = [f"if ({TOGETHER}) {{", *text.deeper(tiled), "} else {"]
        return [*self.votes, text.replace([*lines, *text.deeper(text.unchanged()), "}"])]
