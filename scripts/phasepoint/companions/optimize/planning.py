"""For each kernel, the safe rewrites that may help; for each other loop, the reason."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from phasepoint.companions.optimize import hazards, throttling
from phasepoint.companions.optimize.edits import Edit, Rewrite
from phasepoint.companions.optimize.footprint import Footprint
from phasepoint.companions.optimize.hardware import Hardware
from phasepoint.companions.optimize.kernel import Kernel
from phasepoint.companions.optimize.launches import Host
from phasepoint.companions.optimize.preloading import Preloading, free_shared_bytes
from phasepoint.companions.optimize.tree import LOOPS, Node, RefusalError, Source
from phasepoint.support.errors import InputError

KINDS = ("warps", "preload", "blocks")
_OUR_NAMES = re.compile(r"pp_(agree|threads?|passes|padding|together|turn|slot|count|first|tile.*)")
Found = TypeVar("Found")


@dataclass(frozen=True)
class Refusal:
    line: int
    kernel: str
    kind: str
    reason: str
    file: str = ""


@dataclass
class Plan:
    kernels: dict[int, str] = field(default_factory=dict)
    """By line."""
    rewrites: list[Rewrite] = field(default_factory=list)
    """Of each kernel and kind, the model's own choice comes first."""
    refusals: list[Refusal] = field(default_factory=list)


class _KernelPlanner:
    def __init__(self, kernel: Kernel, host: Host, hardware: Hardware, plan: Plan) -> None:
        self.kernel, self.host, self.plan = kernel, host, plan
        shapes = [launch.block for launch in host.launches(kernel) if launch.block]
        uses_y = any(
            node.name == "y" and node.children and node.children[0].bare().name == "threadIdx"
            for node in kernel.body.find("MEMBER_REF_EXPR")
        )
        self.occupancy = hardware.occupancy(max(shapes, default=None), uses_y)

    def _each_loop(self, kind: str, examine: Callable[[Node], Found]) -> dict[Node, Found]:
        """Inner loops first: they run most often, and a loop around one is then left alone."""
        kernel = self.kernel
        accepted: dict[Node, Found] = {}
        for loop in reversed(kernel.loops):
            try:
                hazards.require_independent_threads(kernel)
                if inner := next((other for other in accepted if other.within(loop)), None):
                    raise RefusalError(
                        f"the loop inside it, on line {inner.line}, is taken instead"
                    )
                found = examine(loop)
                if kind != "blocks":
                    hazards.require_no_idle_dimension(kernel, self.host)
                accepted[loop] = found
            except RefusalError as refusal:
                self.plan.refusals.append(
                    Refusal(loop.line, kernel.name, kind, str(refusal), kernel.node.file)
                )
        return dict(reversed(accepted.items()))

    def _add(self, kind: str, setting: str, loops: Sequence[Node], edits: Sequence[Edit]) -> None:
        place = self.kernel.name, self.kernel.node.line
        lines = tuple(loop.line for loop in loops)
        self.plan.rewrites.append(Rewrite(*place, kind, setting, lines, frozenset(edits)))

    def warps(self) -> None:
        def examine(loop: Node) -> dict[int, list[Edit]]:
            counts = throttling.turn_counts(Footprint(self.kernel, loop, self.occupancy))
            return {turns: throttling.throttle_warps(self.kernel, loop, turns) for turns in counts}

        loops = self._each_loop("warps", examine)
        for level in range(max(map(len, loops.values()), default=0)):
            chosen = [list(ways.items())[min(level, len(ways) - 1)] for ways in loops.values()]
            setting = f"{', '.join(str(turns) for turns, _ in chosen)} turns"
            self._add("warps", setting, list(loops), [e for _, edits in chosen for e in edits])

    def blocks(self) -> None:
        def examine(loop: Node) -> dict[int, list[Edit]]:
            counts = throttling.resident_counts(Footprint(self.kernel, loop, self.occupancy))
            return {n: throttling.throttle_blocks(self.kernel, self.host, n) for n in counts}

        loops = self._each_loop("blocks", examine)
        for blocks, edits in min(loops.values(), key=max, default={}).items():
            self._add("blocks", f"{blocks} per SM", list(loops), edits)

    def preload(self, per_thread: Sequence[int]) -> None:
        slot_bytes: list[int] = []

        def fits(more: int, slots: int) -> bool:
            return (sum(slot_bytes) + more) * slots <= free_shared_bytes(self.kernel)

        def examine(loop: Node) -> Preloading:
            found = Preloading(self.kernel, loop, self.host)
            if not fits(found.slot_bytes, slots := per_thread[0] * self.occupancy.threads):
                raise RefusalError(f"tiles of {slots:,} elements exceed 48 KiB of shared memory")
            slot_bytes.append(found.slot_bytes)
            return found

        loops = self._each_loop("preload", examine)
        for slots in (count * self.occupancy.threads for count in per_thread):
            if loops and fits(0, slots):
                arrays = {load.first.array.name: 0 for f in loops.values() for load in f.loads}
                edits = [edit for found in loops.values() for edit in found.edits(slots)]
                setting = f"{', '.join(arrays)} in tiles of {slots}"
                self._add("preload", setting, list(loops), edits)


def _loops_elsewhere(source: Source, kinds: Sequence[str]) -> Iterator[Refusal]:
    """Those that run on the GPU, but not in the body of one of this file's kernels."""
    for node in source.declarations:
        if "device" in node.marks:
            reason = "it is in a __device__ function; only a kernel's own loops are rewritten"
        elif "kernel" in node.marks and "main_file" not in node.marks:
            reason = f"only {source.path.name} is rewritten; move the kernel there"
        else:
            continue
        for loop in node.find(*LOOPS):
            yield from (Refusal(loop.line, node.name, kind, reason, node.file) for kind in kinds)


def make_plan(
    source: Source, hardware: Hardware, kinds: Sequence[str], per_thread: Sequence[int]
) -> Plan:
    if taken := next((t.text for t in source.tokens if _OUR_NAMES.fullmatch(t.text)), None):
        raise InputError(
            f"{source.path}: already uses the name {taken}, as a rewritten file does. "
            "Start from the original, or rename it."
        )
    plan, host = Plan(), Host(source)
    for node in source.declarations:
        defined = node.children and node.children[-1].kind == "COMPOUND_STMT"
        if {"kernel", "main_file"} <= node.marks and defined and node.line not in plan.kernels:
            plan.kernels[node.line] = node.name
            kernel = Kernel(source, node)
            if node in source.errors and not kernel.loops:
                # Clang drops a statement that it cannot read, and that may have been a loop.
                plan.refusals += [
                    Refusal(node.line, node.name, k, source.errors[node], node.file) for k in kinds
                ]
            planner = _KernelPlanner(kernel, host, hardware, plan)
            for kind in kinds:
                if kind == "preload":
                    planner.preload(per_thread)
                elif kind == "warps":
                    planner.warps()
                else:
                    planner.blocks()
    if not plan.kernels:
        raise InputError(
            f"{source.path}: defines no __global__ function. Name the file that holds the kernels."
        )
    # A template is in the tree once more for each instance.
    plan.refusals += dict.fromkeys(_loops_elsewhere(source, kinds))
    plan.refusals.sort(key=lambda refusal: (refusal.file, refusal.line))
    return plan
