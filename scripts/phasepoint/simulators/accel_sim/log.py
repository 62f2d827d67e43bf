"""The blocks of statistics that Accel-Sim and GPGPU-Sim print, one as each kernel ends."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from phasepoint.support.errors import InputError

_TRACE = re.compile(r"Processing kernel .*kernel-(\d+)[^/]*$")
_STATISTIC = re.compile(r"\s*([A-Za-z][\w\[\] ]*?)\s*=\s*(-?(?:nan|inf|\d+\.?\d*(?:e[-+]?\d+)?))")
_STREAM_IN_NAME = re.compile(r"\[Stream_(\d+)\]")
BY_STREAM = r"\w+_stats(_fail)?_breakdown\[.*"
_BY_STREAM = re.compile(BY_STREAM)


@dataclass
class Block:
    uids: list[int] | None = None
    """The kernels that were handed work since the block before."""
    stream: str = ""
    values: dict[str, float] = field(default_factory=dict)
    by_stream: dict[tuple[str, str], float] = field(default_factory=dict)
    """The caches' breakdowns, by stream and name."""


@dataclass
class Log:
    path: Path
    trace_ids: list[int] = field(default_factory=list)
    """In the order of loading, which is the order of the uids."""
    repeated: set[str] = field(default_factory=set)
    """The statistics that a block has more than once, such as those of each DRAM channel."""
    finished: bool = False

    def _add(self, block: Block, name: str, text: str) -> None:
        if name == "kernel_stream_id":
            block.stream = text
        elif _BY_STREAM.match(name):
            named = _STREAM_IN_NAME.search(name)
            key = named[1] if named else block.stream, _STREAM_IN_NAME.sub("", name)
            block.by_stream[key] = block.by_stream.get(key, 0) + float(text)
        elif name in block.values:
            self.repeated.add(name)
        else:
            block.values[name] = float(text)

    def blocks(self, lines: Iterator[str]) -> Iterator[Block]:
        block = None
        for count, line in enumerate(lines, 1):
            if trace := _TRACE.match(line):
                self.trace_ids.append(int(trace[1]))
            elif "break due to reaching the maximum" in line or "deadlock detected" in line:
                raise InputError(
                    f"{self.path}, line {count}: the simulation stopped early "
                    f"({line.strip()[:100]}), so its last kernel is incomplete. Run it to the end."
                )
            elif "exit detected" in line:
                self.finished = True
            elif line.startswith("kernel_name"):
                if block:
                    yield block
                block = Block()
            elif block and line.startswith("kernel_launch_uid"):
                block.uids = [int(uid) for uid in re.findall(r"\d+", line)]
            elif block and "=" in line and (statistic := _STATISTIC.match(line)):
                if not line.endswith("\n"):
                    raise InputError(
                        f"{self.path}, line {count}: the log is cut short. Run it again."
                    )
                self._add(block, statistic[1], statistic[2])
        if block:
            yield block
