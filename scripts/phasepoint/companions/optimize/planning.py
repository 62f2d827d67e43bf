"""For each kernel, the safe rewrites that may help; for each other loop, the reason."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple, TypeVar

from phasepoint.companions.optimize import hazards, throttling
from phasepoint.companions.optimize.aliases import Aliases
from phasepoint.companions.optimize.convergence import votes_before
from phasepoint.companions.optimize.copies import require_copies, with_copies
from phasepoint.companions.optimize.edits import Edit, LoopText, Rewrite
from phasepoint.companions.optimize.footprint import Footprint, Occupancy
from phasepoint.companions.optimize.hardware import Hardware
from phasepoint.companions.optimize.kernel import Kernel
from phasepoint.companions.optimize.launches import Host, Shape
from phasepoint.companions.optimize.registers import Registers, restrict
from phasepoint.companions.optimize.staging import Staging, free_shared_bytes
from phasepoint.companions.optimize.tree import LOOPS, Node, RefusalError, Source
from phasepoint.support.errors import InputError

STAGED = ("tiles", "rows", "preload")
KINDS = ("register", *STAGED, "warps", "blocks")
_DEPTHS = (32, 16, 8)
"""Passes in a tile that has rows. The first that fits is taken; deeper ones gained under 5%."""
_USUAL_BLOCKS = {False: [(128, 1, 1), (512, 1, 1)], True: [(16, 16, 1), (32, 32, 1)]}
"""Beside the assumed one, by whether the kernel uses threadIdx.y."""
_OUR_NAMES = re.compile(
    r"pp_(agree|threads?|passes|padding|value|load_rows|together|turn|slot|count|first"
    r"|tile.*|held.*|.*_in_.*_\d+)"
)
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
    """By place."""
    rewrites: list[Rewrite] = field(default_factory=list)
    """Of each kernel and kind, the model's own choice comes first."""
    refusals: list[Refusal] = field(default_factory=list)


class _Site(NamedTuple):
    scope: Kernel
    loop: Node

    def within(self, other: "_Site") -> bool:
        path = self.scope.path_to(self.loop)
        return any(scope is other.scope and node.within(other.loop) for scope, node in path)


@dataclass(frozen=True)
class _Option:
    """One setting of a rewrite, which can be laid over the loops with or without registers."""

    kind: str
    setting: str
    writers: Mapping[_Site, Callable[[LoopText], list[Edit]]]
    at_launches: Sequence[Edit] = ()
    """Of a rewrite that leaves the loops as they are."""
    is_first: bool = True


class _KernelPlanner:
    def __init__(self, kernel: Kernel, host: Host, occupancy: Occupancy) -> None:
        self.kernel, self.host, self.occupancy = kernel, host, occupancy
        self.aliases = Aliases(kernel, host)
        self.sites = [_Site(scope, loop) for scope in kernel.scopes for loop in scope.loops]
        self.refusals: list[Refusal] = []
        self.registers: dict[_Site, Registers] = {}
        self.restricted: dict[str, Edit] = {}
        self.unsafe = None
        try:
            hazards.require_independent_threads(kernel)
            if "instance" in kernel.node.marks and (unseen := host.unseen_calls(kernel.node)):
                raise RefusalError(f"it may have other instances, as {unseen}")
        except RefusalError as refusal:
            self.unsafe = str(refusal)

    def refuse(self, kind: str, reason: str, site: _Site | None = None) -> None:
        scope, node = site or (self.kernel, self.kernel.node)
        self.refusals.append(Refusal(node.line, self.kernel.name, kind, reason, scope.node.file))

    def _each_loop(self, kind: str, examine: Callable[[Kernel, Node], Found]) -> dict[_Site, Found]:
        """Inner loops first: they run most often, and a loop around one is then left alone."""
        accepted: dict[_Site, Found] = {}
        for site in reversed(self.sites):
            try:
                if self.unsafe:
                    raise RefusalError(self.unsafe)
                if inner := next((other.loop for other in accepted if other.within(site)), None):
                    raise RefusalError(
                        f"the loop inside it, on line {inner.line}, is taken instead"
                    )
                if kind != "blocks":
                    hazards.require_no_idle_dimension(self.kernel, self.host)
                found = examine(*site)
                if kind != "blocks":
                    LoopText(*site)
                    require_copies(site.scope)
                accepted[site] = found
            except RefusalError as refusal:
                self.refuse(kind, str(refusal), site)
        return dict(reversed(accepted.items()))

    def find_registers(self) -> None:
        examine = partial(Registers, aliases=self.aliases, occupancy=self.occupancy)
        self.registers = self._each_loop("register", examine)
        try:
            if self.unsafe:
                raise RefusalError(self.unsafe)
            hazards.require_no_idle_dimension(self.kernel, self.host)
            self.restricted = restrict(self.kernel, self.aliases)
        except RefusalError as refusal:
            if not any(known.reason == str(refusal) for known in self.refusals):
                self.refuse("register", str(refusal))

    def warps(self) -> Iterator[_Option]:
        def examine(scope: Kernel, loop: Node) -> tuple[list[int], list[Edit]]:
            counts = throttling.turn_counts(Footprint(scope, loop, self.occupancy))
            return counts, votes_before(scope, loop)

        loops = self._each_loop("warps", examine)
        for level in range(max((len(counts) for counts, _ in loops.values()), default=0)):
            turns = {site: counts[: level + 1][-1] for site, (counts, _) in loops.items()}
            writers = {
                site: partial(throttling.throttle_warps, votes=votes, turns=turns[site])
                for site, (_, votes) in loops.items()
            }
            setting = f"{', '.join(map(str, turns.values()))} turns"
            yield _Option("warps", setting, writers, is_first=not level)

    def blocks(self) -> Iterator[_Option]:
        def examine(scope: Kernel, loop: Node) -> dict[int, list[Edit]]:
            counts = throttling.resident_counts(Footprint(scope, loop, self.occupancy))
            return {n: throttling.throttle_blocks(self.kernel, self.host, n) for n in counts}

        ways = min(self._each_loop("blocks", examine).values(), key=max, default={})
        for blocks, edits in ways.items():
            yield _Option("blocks", f"{blocks} per SM", {}, edits, blocks == max(ways))

    def staged(
        self, kinds: list[str], per_thread: Sequence[int], other_block: Shape | None = None
    ) -> Iterator[_Option]:
        kind, taken = "+".join(kinds), list[Staging]()
        occupancy = replace(self.occupancy, block=other_block or self.occupancy.block)
        sizes = _DEPTHS if kinds != ["preload"] else [n * occupancy.threads for n in per_thread]

        def fit(stagings: Sequence[Staging], slots: int) -> bool:
            return sum(found.size(slots) for found in stagings) <= free_shared_bytes(self.kernel)

        def examine(scope: Kernel, loop: Node) -> Staging:
            found = Staging(scope, loop, self.aliases, occupancy, kinds)
            if not fit([*taken, found], min(sizes)):
                raise RefusalError(f"tiles of {min(sizes):,} passes exceed 48 KiB of shared memory")
            taken.append(found)
            return found

        loops = self._each_loop(kind, examine)
        arrays = {load.element.access.array.name: 0 for f in loops.values() for load in f.loads}
        for slots in sizes:
            if loops and fit(list(loops.values()), slots):
                setting = f"{', '.join(arrays)} in tiles of {slots}"
                if sizes is _DEPTHS:
                    setting += " for blocks of {} × {}".format(*occupancy.block)
                writers = {site: partial(found.edits, slots=slots) for site, found in loops.items()}
                is_first = not other_block if sizes is _DEPTHS else slots == sizes[0]
                yield _Option(kind, setting, writers, is_first=is_first)

    def _rewrite(self, option: _Option | None, with_registers: bool) -> Rewrite:
        kernel, writers = self.kernel, option.writers if option else {}
        edits = list(option.at_launches) if option else []
        kinds, settings = ([option.kind], [option.setting]) if option else ([], [])
        held = {
            site: text
            for site, text in self.registers.items()
            if with_registers
            and not any(o != site and (o.within(site) or site.within(o)) for o in writers)
        }
        for site, write in writers.items():
            edits += write(held.get(site) or LoopText(*site))
        edits += [t.replace(t.holding(t.unchanged())) for s, t in held.items() if s not in writers]
        if with_registers:
            edits += self.restricted.values()
            arrays = {g[0].access.array.name: 0 for t in held.values() for g in t.held.values()}
            own = [f"{', '.join(arrays)} in a register"] * bool(held)
            own += [f"{', '.join(self.restricted)} __restrict__"] * bool(self.restricted)
            kinds, settings = ["register", *kinds], [*own, *settings]
        # A loop in a called function is shown at the kernel's call.
        lines = {list(site.scope.path_to(site.loop))[-1][1].line for site in (*held, *writers)}
        return Rewrite(
            *(
                kernel.name,
                kernel.body.start,
                "+".join(kinds),
                "; ".join(settings),
                kernel.node.file,
            ),
            tuple(sorted(lines or [kernel.node.line])),
            with_copies(kernel, edits),
        )

    def rewrites(
        self, kinds: Sequence[str], per_thread: Sequence[int], other_blocks: Sequence[Shape]
    ) -> Iterator[Rewrite]:
        if "register" in kinds:
            self.find_registers()
        options = [o for kind in STAGED if kind in kinds for o in self.staged([kind], per_thread)]
        refusals, apart = list(self.refusals), list(dict.fromkeys(o.kind for o in options))
        if len(apart) > 1:
            options += self.staged(apart, per_thread)
        for kind, block in product([kind for kind in apart if kind != "preload"], other_blocks):
            options += self.staged([kind], per_thread, block)
        self.refusals = refusals
        options += self.warps() if "warps" in kinds else []
        options += self.blocks() if "blocks" in kinds else []
        combines = bool(self.registers or self.restricted)
        if combines:
            yield self._rewrite(None, True)
        # A sum in memory hides every other gain, so the settings are tried with it in a register.
        for option in options:
            yield self._rewrite(option, bool(self.registers))
            if combines and option.is_first:
                yield self._rewrite(option, not self.registers)


def _plan_kernel(
    instances: Sequence[Node],
    host: Host,
    hardware: Hardware,
    kinds: Sequence[str],
    per_thread: Sequence[int],
) -> tuple[list[Rewrite], list[Refusal], set[int]]:
    """The rewrites that suit every instance of one kernel's text, the refusals, and its loops."""
    kernels = [Kernel(host.source, node) for node in instances]
    shapes = [launch.block for node in instances for launch in host.launches(node) if launch.block]
    uses_y = any(
        node.name == "y" and node.children and node.children[0].bare().name == "threadIdx"
        for scope in kernels[0].scopes
        for node in scope.body.find("MEMBER_REF_EXPR")
    )
    occupancy = hardware.occupancy(max(shapes, default=None), uses_y)
    # Tiles work only in the block that they were made for, so each likely one gets a candidate.
    likely = [] if hardware.warps_per_block else shapes or _USUAL_BLOCKS[uses_y]
    others = sorted(set(likely) - {occupancy.block})
    planners = [_KernelPlanner(kernel, host, occupancy) for kernel in kernels]
    found = [list(planner.rewrites(kinds, per_thread, others)) for planner in planners]
    agreed = [rewrite for rewrite in found[0] if all(rewrite in other for other in found[1:])]
    kinds_found = {rewrite.kind for rewrites in found for rewrite in rewrites} & {*kinds}
    for kind in sorted(kinds_found - {rewrite.kind for rewrite in agreed}):
        planners[0].refuse(kind, "the template's instances would need different rewrites")
    if instances[0] in host.source.errors and not planners[0].sites:
        # Clang drops a statement that it cannot read, and that may have been a loop.
        for kind in kinds:
            planners[0].refuse(kind, host.source.errors[instances[0]])
    distinct: dict[object, Rewrite] = {}
    for rewrite in agreed:
        block = rewrite.setting.partition("for blocks of")[2]  # only its deepest tiles are tried
        if all(rewrite.edits != other.edits for other in agreed[: agreed.index(rewrite)]):
            distinct.setdefault((rewrite.kind, block) if block else rewrite, rewrite)
    refusals = [refusal for planner in planners for refusal in planner.refusals]
    loops = {site.loop.start for planner in planners for site in planner.sites}
    return list(distinct.values()), refusals, loops


def make_plan(
    source: Source,
    hardware: Hardware,
    kinds: Sequence[str],
    per_thread: Sequence[int],
    compiled: Sequence[Path] = (),
) -> Plan:
    if taken := next((t for t in source.tokens if _OUR_NAMES.fullmatch(t.text)), None):
        raise InputError(
            f"{source.file_at(taken.start).path}: already uses the name {taken.text}, as a "
            "rewritten file does. Start from the original, or rename it."
        )
    on_device = [n for n in source.declarations if n.body and n.marks & {"kernel", "device"}]
    if not any("kernel" in node.marks for node in on_device):
        raise InputError(
            f"{source.path}: defines no __global__ function, nor does a file that it includes. "
            "Name the file that is compiled with the kernels."
        )
    instances: dict[int, list[Node]] = {}
    for node in on_device:
        if "kernel" in node.marks and "template" not in node.marks:
            instances.setdefault(node.children[-1].start, []).append(node)
    plan, host, seen = Plan(), Host(source, compiled), set[int]()
    for place, nodes in sorted(instances.items()):
        rewrites, refusals, loops = _plan_kernel(nodes, host, hardware, kinds, per_thread)
        plan.kernels[place] = nodes[0].name
        plan.rewrites += rewrites
        plan.refusals += refusals
        seen |= loops
    for node in on_device:
        reason = "no kernel here calls it as a plain function"
        if "kernel" in node.marks:
            reason = "no instance of the template is launched here"
        for loop in (loop for loop in node.find(*LOOPS) if loop.start not in seen):
            plan.refusals += [Refusal(loop.line, node.name, k, reason, node.file) for k in kinds]
    plan.refusals = sorted(dict.fromkeys(plan.refusals), key=lambda r: (r.file, r.line))
    return plan
