"""What runs before a region: made-up kernels that use memory as the run last did, and its copies.

Accel-Sim cannot warm its caches without simulating. The launches that left a region's data in the
L2 may cost far more than the region, where this costs a load or a store for each line.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from phasepoint.formats.reuse import Counts, Slices
from phasepoint.simulators.accel_sim.history import LINE_BYTES, REACH, SECTORS, History
from phasepoint.simulators.accel_sim.kernels_list import Copy, Step

# Blocks of one warp. Any GPU runs so few at once, so that they keep their order.
_BLOCKS = 32
_REGISTERS = 16
_ALL_WORDS = 0xFFFFFFFF
_LARGE_COPY_SHARE = 1 / 16
# The 5,000 idle cycles of a launch take as long to simulate as this many instructions.
_LAUNCH_INSTRUCTIONS = 20_000


def _within_reach(history: History, l2_lines: int) -> tuple[Counts, Counts]:
    """The places of the lines, and the copies, that the cache may still hold."""
    times = np.concatenate([history.times.max(axis=(1, 2)), history.copies[:, 0]])
    sizes = np.concatenate([np.ones_like(history.lines), -(-history.copies[:, 2] // LINE_BYTES)])
    newest_first = np.argsort(times, kind="stable")[::-1]
    kept = np.empty(len(times), bool)
    kept[newest_first] = np.cumsum(sizes[newest_first]) - sizes[newest_first] < REACH * l2_lines
    lines, copies = np.split(kept, [len(history.lines)])
    # In a cache that stays this empty no line pushes out another, so only the region's matter.
    if sizes.sum() + history.fresh_lines <= l2_lines / REACH:
        lines &= history.shared > 0
    return np.flatnonzero(lines), history.copies[copies]


def _accesses(history: History, places: Counts) -> Counts:
    """Rows of time, line, whether it writes, and mask of words, in order."""
    at, writes, sectors = np.nonzero(history.times[places])
    at = places[at]
    masks = history.words[at, writes] & (255 << 32 // SECTORS * sectors)
    times = history.times[at, writes, sectors]
    _, firsts, which = np.unique(2 * times + writes, return_index=True, return_inverse=True)
    joined = np.bincount(which, masks).astype(np.int64)
    return np.column_stack([times[firsts], history.lines[at[firsts]], writes[firsts], joined])


def _instruction(number: int, line: int, writes: int, mask: int) -> str:
    """Each lane takes one word. The load passes the L1 by."""
    start = line * LINE_BYTES
    what = "0 STG.E 0" if writes else f"1 R{number % _REGISTERS} LDG.E.STRONG.GPU 0"
    if mask == _ALL_WORDS:
        return f"0000 {mask:08x} {what} 4 1 {start:#x} 4\n"
    listed = " ".join(f"{start + 4 * word:#x}" for word in range(32) if mask >> word & 1)
    return f"0000 {mask:08x} {what} 4 0 {listed}\n"


def _kernel(history: History, accesses: Counts) -> Iterator[str]:
    blocks = min(_BLOCKS, len(accesses))
    yield (
        f"-kernel name = phasepoint_warm_up\n-kernel id = 0\n-grid dim = ({blocks},1,1)\n"
        f"-block dim = (32,1,1)\n-shmem = 0\n-nregs = {_REGISTERS}\n"
        f"-binary version = {history.binary_version}\n-cuda stream id = {history.stream}\n"
        "-accelsim tracer version = 3\n#traces format\n"
    )
    for block in range(blocks):
        own = accesses[block::blocks, 1:].tolist()
        yield f"#BEGIN_TB\nthread block = {block},0,0\nwarp = 0\ninsts = {len(own) + 1}\n"
        yield from (_instruction(number, *access) for number, access in enumerate(own))
        yield "0010 ffffffff 0 EXIT 0 0\n#END_TB\n"


def launch_price(slices: Slices) -> int:
    """In instructions. Where launches are small, simulating one costs about as much as another."""
    return min(_LAUNCH_INSTRUCTIONS, round(slices.instructions.mean()))


def expected_warmups(slices: Slices, l2_bytes: int) -> Counts:
    """The cost before each launch. Its own lines are not known, and cost less than it does."""
    l2_lines, used = l2_bytes // LINE_BYTES, np.cumsum(slices.new_lines)
    lines = np.where(used <= l2_lines / REACH, 0, np.minimum(used, REACH * l2_lines))
    return lines + launch_price(slices)


def plan_warmup(history: History, l2_bytes: int) -> list[Copy | Counts]:
    """Copies, and the accesses of each made-up kernel, in order."""
    places, copies = _within_reach(history, l2_bytes // LINE_BYTES)
    left = _accesses(history, places)
    steps: list[Copy | Counts] = []
    for time, address, size in copies.tolist():
        earlier = int(np.searchsorted(left[:, 0], time, side="right"))
        # A launch is dear, so a small copy goes ahead of the accesses round it.
        if earlier and (earlier == len(left) or size >= _LARGE_COPY_SHARE * l2_bytes):
            steps.append(left[:earlier])
            left = left[earlier:]
        steps.append(Copy(address, size))
    return [*steps, left] if len(left) else steps


def write_warmup(folder: Path, history: History, l2_bytes: int) -> list[Step]:
    steps: list[Step] = []
    for number, step in enumerate(plan_warmup(history, l2_bytes)):
        if isinstance(step, Copy):
            steps.append(step)
            continue
        steps.append(path := folder / f"warm-up-{number}.traceg")
        with path.open("w") as file:
            file.writelines(_kernel(history, step))
    return steps
