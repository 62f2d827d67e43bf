"""Let a block copy to shared memory, a tile at a time, what its threads read in a loop.

A tile has one slot for each pass of the loop, and one row for each group of threads that read the
same elements. It holds exactly what the original would read, and the loop's body is unchanged but
for those reads. The three rewrites differ in which reads they take:

- `preload`: those that are the same in every thread;
- `rows`: those where the threads of a warp walk rows of their own;
- `tiles`: those that a row or a column of a two-dimensional block has in common.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from phasepoint.companions.optimize.affine import Form, Role
from phasepoint.companions.optimize.aliases import Aliases
from phasepoint.companions.optimize.convergence import TOGETHER, jumps_of, votes_before
from phasepoint.companions.optimize.edits import Edit, LoopText
from phasepoint.companions.optimize.elements import Element, describe
from phasepoint.companions.optimize.footprint import WARP, Occupancy
from phasepoint.companions.optimize.hazards import reachable
from phasepoint.companions.optimize.kernel import Access, Kernel
from phasepoint.companions.optimize.tree import LOOPS, Node, RefusalError
from phasepoint.companions.optimize.uses import may_be_skipped

STATIC_SHARED_BYTES = 48 * 1024
_SCATTERED_LINES = 8
"""A warp's read that touches fewer lines is left to the cache."""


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


@dataclass(frozen=True)
class Load:
    """Reads of the same element, which share a tile."""

    places: list[Element]
    axes: str
    """Those of the block along which the element differs: none, x, y or xy."""
    rows: int
    walks: bool
    """Whether a warp's threads step along rows that lie far apart."""

    @property
    def element(self) -> Element:
        return self.places[0]

    @property
    def row(self) -> str:
        return "pp_thread()" if self.axes == "xy" else f"threadIdx.{self.axes}"

    def width(self, slots: int) -> int:
        """Padded, so that rows start in different banks; by four where wide loads were faster."""
        return slots + (0 if not self.axes else 1 if self.axes == "xy" else 4)

    def size(self, slots: int) -> int:
        """In bytes, with its table of rows and room for alignment."""
        cells = self.rows * self.width(slots)
        return cells * self.element.access.node.type.size + (self.rows * 8 + 16) * bool(self.axes)


class Staging:
    def __init__(
        self,
        kernel: Kernel,
        loop: Node,
        aliases: Aliases,
        occupancy: Occupancy,
        kinds: Sequence[str],
    ) -> None:
        self.kernel, self.loop, self.occupancy = kernel, loop, occupancy
        self.counter = kernel.require_counter(loop)
        self.loads = self._find_loads(aliases, kinds)
        self.passes = self._passes()
        if jump := next(jumps_of(loop), None):
            raise RefusalError(f"line {jump.line} may skip reads, which could be out of bounds")
        if any("static" in node.marks or "shared" in node.marks for node in loop.find("VAR_DECL")):
            raise RefusalError("it declares a static or shared variable, which a copy would double")
        self.votes = votes_before(kernel, loop)

    def size(self, slots: int) -> int:
        return sum(load.size(slots) for load in self.loads)

    def _find_loads(self, aliases: Aliases, kinds: Sequence[str]) -> list[Load]:
        loads: dict[object, Load] = {}
        reasons = []
        for access in self.kernel.accesses_of(self.loop):
            moves = self.counter.iteration in access.offset.names(Role.ITERATION)
            if not (access.is_read and moves and access.node.within(self.loop.children[-1])):
                continue
            suits = False
            try:
                layout = self._layout(access, kinds)
                suits = True
                element = self._element(access)
                aliases.require_constant(access.array)
            except RefusalError as refusal:
                reasons.append((not suits, access.offset.names(Role.THREAD), str(refusal)))
                continue
            identity = element.expression, *(use.key for use in access.node.find("DECL_REF_EXPR"))
            loads.setdefault(identity, Load([], *layout)).places.append(element)
        if not loads:
            nothing = "it reads no element of a pointer parameter by its counter"
            raise RefusalError(min(reasons, key=lambda why: why[:2])[2] if reasons else nothing)
        return list(loads.values())

    def _layout(self, access: Access, kinds: Sequence[str]) -> tuple[str, int, bool]:
        """A load's axes, its rows and whether it walks, if one of these rewrites takes it."""
        occupancy, offset, subject = self.occupancy, access.offset, describe(access)
        threads, unknown = offset.names(Role.THREAD), offset.names(Role.UNKNOWN)
        if "preload" in kinds and not (threads or unknown):
            return "", 1, False
        varying = self.kernel.unsettled_in(self.loop, offset)
        if varying := [*threads, *unknown] if kinds == ["preload"] else varying:
            raise RefusalError(f"the index in {subject} depends on {varying[0]}")
        x, y, z = occupancy.block
        if z > 1:
            raise RefusalError("its block has three dimensions")
        axes = "".join(axis for axis in "xy" if unknown or f"threadIdx.{axis}" in threads)
        if y == 1:
            axes = "xy" * ("x" in axes)
        passes = Form.symbol(Role.ITERATION, self.counter.iteration)
        row_start = offset - passes * Form.number(access.node.type.size)
        lines = np.unique(occupancy.addresses(access)[:WARP] // occupancy.line_bytes)
        walks = self.counter.iteration not in row_start.names(Role.ITERATION)
        walks = walks and "x" in axes and len(lines) >= _SCATTERED_LINES
        if ("rows" in kinds and walks) or ("tiles" in kinds and len(axes) == 1 and x > 1):
            return axes, {"x": x, "y": y, "xy": x * y}[axes], walks
        if "rows" in kinds:
            raise RefusalError(f"in {subject}, a warp's threads do not walk rows of their own")
        raise RefusalError(f"{subject} is not shared by the rows or the columns of a block")

    def _element(self, access: Access) -> Element:
        node, subject = access.node, describe(access)
        if may_be_skipped(node, self.loop):
            raise RefusalError(f"{subject} is conditional, so a copy could go out of bounds")
        plain = node.type.category in ("integer", "floating") or (
            node.type.spelling.rstrip("1234") in ("float", "double", "int", "uint", "uchar")
        )
        if not plain:
            raise RefusalError(f"{subject} is of {node.type.spelling}, which is not copied")
        return Element(self.kernel, self.loop, access)

    def _passes(self) -> str:
        """The first arguments of `pp_passes`, at the start of a tile."""
        counter, source = self.counter, self.kernel.source
        condition, step, name = (
            counter.condition.bare(),
            counter.step.constant,
            counter.variable.name,
        )
        first, stop = source.header(self.loop)[1]
        operator = condition.operator
        if (
            not step
            or operator not in (("<", "<=") if step > 0 else (">", ">="))
            or [source.spelt(first), source.spelt(first + 1)] != [name, operator]
            or condition.children[0].bare().key != counter.variable.key
            or condition.children[1].type.category != "integer"
            or abs(step) > 2**16
            or self.kernel.has_effect(condition)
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

    def _fill(self, text: LoopText, tiles: dict[str, Load], count: str) -> Iterator[str]:
        variable, step = self.counter.variable, self.counter.step.constant or 1
        stride = "" if abs(step) == 1 else f" * {abs(step)}"
        kind, sign = f"decltype({variable.name})", "+" if step > 0 else "-"
        x, y, _ = self.occupancy.block
        walked = {tile: load for tile, load in tiles.items() if load.walks}
        for tile, load in walked.items():
            one = "" if load.axes == "xy" else "if (threadIdx.y == 0) "
            lines = [*load.element.needs, f"{tile}_rows[{load.row}] = &{load.element.expression};"]
            yield one + (lines[0] if len(lines) == 1 else f"{{ {' '.join(lines)} }}")
        if len(walked) < len(tiles):
            yield f"const {kind} pp_first = {variable.name};"
        yield "__syncthreads();"
        for tile in walked:
            yield f"pp_load_rows<{x * y}, {count}>({tile}, {tile}_rows);"
        # The threads that share a row divide its slots, and each uses the loop's own index.
        for axes, first, threads in (
            ("", "pp_thread()", "pp_threads()"),
            ("x", "threadIdx.y", y),
            ("y", "threadIdx.x", x),
        ):
            own = {t: load for t, load in tiles.items() if load.axes == axes and not load.walks}
            body = [
                f"const decltype(pp_first) {variable.name} = pp_first {sign} pp_slot{stride};",
                *dict.fromkeys(line for load in own.values() for line in load.element.needs),
                *(f"{_cell(t, load)} = {load.element.expression};" for t, load in own.items()),
            ]
            if own and axes:
                # A constant number of steps, so that all of a thread's loads start at once.
                yield "#pragma unroll"
                yield f"for (int pp_turn = 0; pp_turn < {count}; pp_turn += {threads}) {{"
                body = [f"const int pp_slot = pp_turn + {first};", *body]
                if int(count) % int(threads):
                    body.insert(1, f"if (pp_slot >= {count}) break;")
            elif own:
                yield f"for (int pp_slot = {first}; pp_slot < {count}; pp_slot += {threads}) {{"
            if own:
                yield from (*text.deeper(body), "}")
        yield "__syncthreads();"

    def edits(self, text: LoopText, slots: int) -> list[Edit]:
        tiles = {
            f"pp_tile{number or ''}_{load.element.base.name}": load
            for number, load in enumerate(self.loads)
        }
        start, condition, step = map(text.part, range(3))
        reads = [e.replaced_by(_cell(t, load)) for t, load in tiles.items() for e in load.places]
        shared = []
        for tile, load in tiles.items():
            rows = f"[{load.rows}]" * bool(load.axes)
            aligned = "alignas(16) " * (len(load.axes) == 1)  # for loads of four elements
            size = f"{rows}[{load.width(slots)}]"
            shared.append(f"{aligned}__shared__ {load.element.type} {tile}{size};")
            if load.walks:
                shared.append(f"__shared__ const {load.element.type} *{tile}_rows{rows};")
        passes = f"pp_passes({self.passes}, {slots})"
        guards = [TOGETHER] if self.votes else []

        def one_tile(count: str, pragmas: list[str]) -> list[str]:
            header = f"for (int pp_slot = 0; pp_slot < {count}; ++pp_slot, {step})"
            return [
                *self._fill(text, tiles, count),
                *pragmas,
                *text.lines(header + text.body(reads)),
            ]

        if any(load.axes for load in self.loads):
            # Whole tiles in blocks of the planned shape; the original loop makes the other passes.
            shape = zip("xyz", self.occupancy.block, strict=True)
            guards += [f"blockDim.{axis} == {extent}" for axis, extent in shape]
            flat = not any(self.loop.children[-1].find(*LOOPS))
            tile_lines = one_tile(str(slots), text.pragmas or ["#pragma unroll"] * flat)
            tiled = [
                f"while ({condition} && {passes} == {slots}) {{",
                *text.deeper(tile_lines),
                "}",
            ]
            lines = [f"if ({' && '.join(guards)}) {{", *text.deeper([*shared, *tiled]), "}"]
            lines += text.unchanged(text.without_start())
            if start:
                lines = ["{", *text.deeper([f"{start};", *lines]), "}"]
        else:
            tile_lines = [f"const int pp_count = {passes};", *one_tile("pp_count", text.pragmas)]
            tiled = [*shared, f"for ({start}; {condition};) {{", *text.deeper(tile_lines), "}"]
            lines = [f"if ({TOGETHER}) {{" if guards else "{", *text.deeper(tiled), "}"]
            if guards:
                lines[-1:] = ["} else {", *text.deeper(text.unchanged()), "}"]
        return [*self.votes, text.replace(text.holding(lines))]


def _cell(tile: str, load: Load) -> str:
    return f"{tile}[{load.row}][pp_slot]" if load.axes else f"{tile}[pp_slot]"
