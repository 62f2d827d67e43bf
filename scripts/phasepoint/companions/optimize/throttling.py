"""Run fewer warps, or fewer blocks, at once, so that a loop's lines stay in L1."""

from phasepoint.companions.optimize.convergence import TOGETHER
from phasepoint.companions.optimize.edits import Edit, LoopText
from phasepoint.companions.optimize.footprint import WARP, Footprint
from phasepoint.companions.optimize.kernel import Kernel
from phasepoint.companions.optimize.launches import Host
from phasepoint.companions.optimize.tree import RefusalError


def turn_counts(footprint: Footprint) -> list[int]:
    """The powers of two at which the loop fits, from the least."""
    footprint.require_contention()
    occupancy = footprint.occupancy
    powers = [2**exponent for exponent in range(1, occupancy.warps.bit_length())]
    lines = {turns: footprint.lines_per_block(turns) * occupancy.blocks for turns in [1, *powers]}
    if fitting := [turns for turns in powers if lines[turns] < occupancy.capacity]:
        return fitting
    raise RefusalError(
        f"even the fewest warps touch {min(lines.values()):,} lines, "
        f"and L1 holds {occupancy.capacity:,}"
    )


def throttle_warps(text: LoopText, votes: list[Edit], turns: int) -> list[Edit]:
    # A remainder gives every warp one turn, whatever the block's real size.
    turn = [
        f"if (pp_thread() / {WARP} % {turns} == pp_turn) {{",
        *text.deeper(text.holding(text.unchanged())),
        "}",
        f"if ({TOGETHER}) __syncthreads();" if votes else "__syncthreads();",
    ]
    header = f"for (int pp_turn = 0; pp_turn < {turns}; ++pp_turn) {{"
    return [*votes, text.replace([header, *text.deeper(turn), "}"])]


def resident_counts(footprint: Footprint) -> list[int]:
    """The most blocks per SM at which the loop fits, then half as many, and so on."""
    footprint.require_contention()
    lines, capacity = footprint.lines_per_block(), footprint.occupancy.capacity
    if lines >= capacity:
        raise RefusalError(f"even one block touches {lines:,} lines, and L1 holds {capacity:,}")
    most = (capacity - 1) // lines
    return [most >> halvings for halvings in range(most.bit_length())]


def throttle_blocks(kernel: Kernel, host: Host, blocks: int) -> list[Edit]:
    """Launch with shared memory that nothing uses. The kernel itself stays as it is."""
    source, edits = kernel.source, []
    launches = host.launches(kernel.node)
    if "instance" in kernel.node.marks:
        raise RefusalError("the kernel is a template, whose launches may not name the instance")
    if not launches:
        raise RefusalError("the kernel is not launched with <<< >>> in this file")
    if any(n.name == kernel.name and n.key != kernel.node.key for n in source.declarations):
        raise RefusalError("the kernel's name is overloaded")
    for launch in launches:
        line, first = launch.node.line, source.token_at(launch.node.start)
        if source.file_at(launch.node.start).forced:
            raise RefusalError(f"the launch on line {line} comes in by -include")
        opening = source.next_outside_brackets(first, "<<<", ";")
        if source.spelt(opening) != "<<<" or source.spelt(opening - 1) != kernel.name:
            raise RefusalError(f"the launch on line {line} comes from a macro")
        ends = [opening]
        while source.spelt(ends[-1]) != ">>>":
            ends.append(source.next_outside_brackets(ends[-1] + 1, ",", ">>>"))
        name = source.between(first, opening)
        padding = f"pp_padding<decltype({name}), {name}>({blocks})"
        end = source.tokens[ends[min(3, len(ends) - 1)] - 1].end
        if len(ends) == 3:
            edits.append(Edit(end, end, f", {padding}"))
        elif len(ends) > 3 and source.between(ends[2] + 1, ends[3]) == "0":
            edits.append(Edit(end - 1, end, padding))
        else:
            raise RefusalError(f"the launch on line {line} already sets its shared memory")
    return edits
