"""Where regions lie by address and count, for the consumers that watch the program counter."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from phasepoint.formats.barriers import locate_barriers
from phasepoint.formats.differences import Agreement, require_repeatable
from phasepoint.formats.markers import EXIT, call_counts, split_address, split_barrier, stride_of
from phasepoint.formats.regions import Region
from phasepoint.formats.vectors.parse import Vectors, parse_vectors
from phasepoint.simulators.options import PROFILE_IN_INTERVALS, add_markers, run_markers
from phasepoint.simulators.passes import refuse_other_passes
from phasepoint.support.errors import InputError

NO_IMAGE = "no_image"
_PIN_MARKER = re.compile(
    r"(G?)[MS]: (0x[\da-f]+) (\d+)(?: (.+?) (?:0x)?[\da-f]+ \+ (0x[\da-f]+|0))?"
)
_PIN_BLOCK = re.compile(r"Block id: (\d+) (0x[\da-f]+):(0x[\da-f]+) static instructions: (\d+)")


@dataclass(frozen=True)
class Point:
    """The `count`th execution, by any thread, of the instruction at `offset` in `image`."""

    image: str
    offset: int
    count: int
    pc: int | None = None

    def same_place(self, other: "Point") -> bool:
        return (self.image, self.offset, self.pc) == (other.image, other.offset, other.pc)


@dataclass(frozen=True)
class Boundaries:
    """The point before each slice, by the slice's number. None is the run's start or end."""

    args: argparse.Namespace
    points: dict[int, Point | None]
    vectors: Vectors | None = None
    blocks: list[tuple[int, int, int, int]] = field(default_factory=list)
    """From a Pin profile: id, first address, last address and instructions."""

    def at(self, boundary: int) -> Point | None:
        if boundary not in self.points:
            raise InputError(
                f"{self.args.regions}: does not say where slice {boundary} starts, which the "
                "export needs. Add --markers with the run's markers.txt."
            )
        return self.points[boundary]

    def instructions(self, first: int, end: int) -> int | None:
        if self.vectors is None:
            return None
        starts = self.vectors.starts
        return round(float(self.vectors.counts[starts[first] : starts[end]].sum()))

    def passes(self, first: int, end: int) -> int:
        """How often the instruction at boundary `end` runs after boundary `first`, up to there."""
        start, target = self.at(first), self.at(end)
        if target is None:
            return 0
        if start is None or start.same_place(target):
            return target.count - (start.count if start else 0)
        if self.vectors is None or target.pc is None:
            between = [self.at(boundary) for boundary in range(first + 1, end + 1)]
            return sum(1 for point in between if point and point.same_place(target))
        if not self.blocks:
            raise InputError(
                f"{self.args.vectors}: lacks the `Block id:` lines that end a Pin profile, which "
                "give each region's relative count. Use --json, which needs none, or profile again."
            )
        pairs = slice(self.vectors.starts[first], self.vectors.starts[end])
        # Where threads' vectors were joined, each thread's ids follow the previous one's.
        ids = self.vectors.columns[pairs] % max(block[0] for block in self.blocks) + 1
        return sum(
            round(self.vectors.counts[pairs][ids == block].sum() / size)
            for block, low, high, size in self.blocks
            if low <= target.pc <= high
        )


def add_sources(parser: argparse.ArgumentParser) -> None:
    add_markers(parser, "to find the start of a warm-up")
    parser.add_argument(
        "--vectors", type=Path, metavar="FILE", help="the Pin or SDE profile, for its own markers"
    )


def _from_pin(regions: Sequence[Region], args: argparse.Namespace) -> Boundaries:
    vectors = parse_vectors(args.vectors)
    own: dict[int, Point | None] = {}
    shared: dict[int, Point | None] = {}
    blocks = []
    for boundary, line in vectors.notes:
        if marker := _PIN_MARKER.match(line):
            image = PurePosixPath(marker[4] or NO_IMAGE).name
            point = Point(image, int(marker[5] or "0", 16), int(marker[3]), int(marker[2], 16))
            (shared if marker[1] else own).setdefault(boundary, point)
        elif block := _PIN_BLOCK.match(line):
            blocks.append((int(block[1]), int(block[2], 16), int(block[3], 16), int(block[4])))
    points = {0: None, len(vectors): None} | (shared or own)
    if regions[-1].last_slice >= len(vectors) or len(points) <= len(vectors) or not (shared or own):
        raise InputError(
            f"{args.vectors}: must be the Pin or SDE profile that {args.regions} was selected "
            "from, with an `S:` or `M:` line between each two intervals."
        )
    return Boundaries(args, points, vectors, blocks)


def _point(args: argparse.Namespace, marker: str | None, calls: int | None) -> Point | None:
    if marker == EXIT:
        return None
    if marker and calls and (address := split_address(marker)):
        passes = calls * stride_of(marker)
        return Point(*address, passes, address[1] if address[0] == NO_IMAGE else None)
    found = f"a slice ends at {marker}" if marker else "it has no markers"
    raise InputError(
        f"{args.regions}: {found}, but `{args.format}` needs addresses in host code: the ends of "
        "OpenMP regions, or the markers of a Pin profile given in --vectors. For a GPU, use "
        f"`accel-sim` or `ncu`; for gem5, `simpoint`. {PROFILE_IN_INTERVALS}"
    )


def find_boundaries(regions: Sequence[Region], args: argparse.Namespace, warmup: int) -> Boundaries:
    """Those of the regions, and as many as are known of the `warmup` slices before each."""
    if args.vectors:
        return _from_pin(regions, args)
    # A barrier is found by the calls that all barriers have made before it.
    ends = (marker or "" for r in regions for marker in (r.start_marker, r.end_marker))
    needed = Agreement.NUMBER if any(map(split_barrier, ends)) else Agreement.CALL
    require_repeatable(args.regions, regions, needed)
    named: dict[int, tuple[str | None, int | None]] = {}
    markers = run_markers(args, regions)
    calls = call_counts(markers or [])
    for region in regions:
        if markers:
            for at in range(max(0, region.first_slice - warmup - 1), region.last_slice + 1):
                named[at + 1] = markers[at], calls[at]
        else:
            named[region.first_slice] = region.start_marker, region.start_count
            named[region.last_slice + 1] = region.end_marker, region.end_count
    located = locate_barriers(args.regions, named)
    points = {at: _point(args, *marker) for at, marker in located.items() if at}
    refuse_other_passes(args.regions, {marker for marker, _ in named.values() if marker})
    return Boundaries(args, {0: None} | points)
