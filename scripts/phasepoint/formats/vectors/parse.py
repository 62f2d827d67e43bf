"""Frequency vectors as text, in every producer's dialect (docs/inputs.md)."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phasepoint.formats.vectors.scan import NO_BUCKET, NOT_A_VECTOR, scan_lines
from phasepoint.support.errors import InputError, warn
from phasepoint.support.text import open_text

LARGEST_KEPT_ID = 2**24
MAX_PAIRS = 2**31 - 1
MAX_LINE_BYTES = 2**30
_CHUNK = 2**21
_DECIMAL = re.compile(rb"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NEMU_ENTRY = re.compile(rb":(\d{5,20}):(\d{5,20}):\d+:\d+")
_LONGEST_BLOCK_BYTES = 2**16
_NEAR_MISS = re.compile(r"\s*[Tt]\s*:\s*\d+\s*:")
_NOTE_STARTS = ("# Slice ending", "M:", "S:", "GM:", "GS:", "Block id:")


@dataclass(frozen=True)
class Vectors:
    """A file's intervals as compressed rows, with pairs in the file's order and repeats kept."""

    starts: NDArray[np.int64]
    columns: NDArray[np.int32]
    """Block ids, less 1."""
    counts: NDArray[np.float64]
    width: int
    notes: list[tuple[int, str]]
    """Lines on slices, markers and blocks, each with the number of intervals before it."""

    def __len__(self) -> int:
        return len(self.starts) - 1


def _chunks(path: Path) -> Iterator[bytes]:
    """Whole lines; only the file's last may lack its newline."""
    with open_text(path) as file:
        while text := file.read(_CHUNK):
            rest = file.readline(MAX_LINE_BYTES)
            if len(rest) == MAX_LINE_BYTES:
                raise InputError(f"{path}: has a line of over 1 GiB, which is the limit.")
            yield (text + rest).encode()


def _is_nemu_detail(line: bytes) -> bool:
    """Whether every entry opens with a block's first and last address."""
    entries = line[1:].split()
    return bool(entries) and all(
        match and 0 <= int(match[2]) - int(match[1]) < _LONGEST_BLOCK_BYTES
        for match in map(_NEMU_ENTRY.fullmatch, entries)
    )


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines_read = 0
        # A bytearray grows in place, where joining arrays would double the peak memory.
        self.codes = bytearray()
        self.counts = bytearray()
        self.ends = bytearray(8)
        self.huge_ids: dict[int, int] = {}
        self.notes: list[tuple[int, str]] = []
        self.last_bucket = NO_BUCKET
        self.announced = 0
        self.near_misses: list[int] = []

    def malformed(self, text: bytes, at: int) -> InputError:
        line = self.lines_read + text.count(b"\n", 0, at) + 1
        start, end = text.rfind(b"\n", 0, at) + 1, text.find(b"\n", at)
        start = max(start, text.rfind(b" ", start, at) + 1, at - 40)
        found = text[start : min(end, at + 40)].decode(errors="replace")
        return InputError(
            f"{self.path}, line {line}: expected :id:count, with a whole id and a count of 0 or "
            f"more, but found {found!r}. Mend that line, or profile again."
        )

    def refuse_nemu_detail(self, text: bytes) -> None:
        """Its entries would pass for two pairs with no blank between them."""
        if (first := re.search(rb"(?m)^T.*", text)) and _is_nemu_detail(first[0]):
            line = self.lines_read + text.count(b"\n", 0, first.start()) + 1
            raise InputError(
                f"{self.path}, line {line}: has entries like :pc:pc:id:count, from a NEMU build "
                "with detailed profiling. Profile again with a build that writes :id:count."
            )

    def encode(self, ids: NDArray[np.uint64]) -> NDArray[np.int32]:
        """Small ids stand for themselves. Huge ones are numbered on from there as they appear."""
        codes = ids.astype(np.int32)
        if (huge := ids > LARGEST_KEPT_ID).any():
            distinct, which = np.unique(ids[huge], return_inverse=True)
            numbers = [self.huge_ids.setdefault(i, len(self.huge_ids)) for i in distinct.tolist()]
            codes[huge] = np.array(numbers)[which] + LARGEST_KEPT_ID + 1
        return codes

    def add_lines(self, text: bytes, lines: NDArray[np.int64]) -> None:
        ends = lines[:, 2] + len(self.counts) // 8
        if (lines[:, 1] == NO_BUCKET).all():
            self.ends += ends.data
            return
        for number, ((start, kind, _), end) in enumerate(
            zip(lines.tolist(), ends, strict=True), self.lines_read + 1
        ):
            if kind == NOT_A_VECTOR:
                line = text[start : text.find(b"\n", start)].decode()
                if line.startswith("# Slice ending at kernel"):
                    if self.announced == len(self.ends):
                        self.ends += end.tobytes()  # the slice before had no bucket at all
                    self.announced = len(self.ends)
                if line.startswith(_NOTE_STARTS):
                    self.notes.append((len(self.ends) // 8 - 1, line.strip()))
                    self.last_bucket = NO_BUCKET
                elif _NEAR_MISS.match(line):
                    self.near_misses.append(number)
                continue
            if NO_BUCKET not in (kind, self.last_bucket):
                del self.ends[-8:]  # a further bucket of the same slice
            self.last_bucket = kind
            self.ends += end.tobytes()

    def add_chunk(self, chunk: bytes) -> None:
        text = chunk if chunk.endswith(b"\n") else chunk + b"\n"
        if not self.counts:
            self.refuse_nemu_detail(text)
        room = len(text) // 4 + 1
        lines = np.empty((text.count(b"\n"), 3), dtype=np.int64)
        ids, counts = np.empty(room, dtype=np.uint64), np.empty(room)
        decimals = np.empty((room, 3), dtype=np.int64)
        pairs, decimal_count, fault = scan_lines(
            np.frombuffer(text, dtype=np.uint8), lines, ids, counts, decimals
        )
        for pair, start, end in decimals[:decimal_count].tolist():
            if not _DECIMAL.fullmatch(text, start, end) or math.isinf(
                value := float(text[start:end])
            ):
                raise self.malformed(text, start)
            counts[pair] = value
        if fault >= 0:
            raise self.malformed(text, fault)
        self.add_lines(text, lines)
        self.codes += self.encode(ids[:pairs]).data
        self.counts += counts[:pairs].data
        self.lines_read += len(lines)
        if len(self.counts) // 8 > MAX_PAIRS:
            raise InputError(
                f"{self.path}: has more than the {MAX_PAIRS:,} pairs that can be read. "
                "Profile in longer intervals."
            )
        if text is not chunk and lines[-1, 1] != NOT_A_VECTOR:
            warn(
                f"{self.path}, line {self.lines_read}: the last interval has no newline, so it "
                "may be cut short. It was kept."
            )

    def renumber(self, codes: NDArray[np.int32]) -> None:
        """Replace each code by its id's rank among those in use."""
        pieces = np.array_split(codes, len(codes) // _CHUNK + 1)
        small = np.zeros(LARGEST_KEPT_ID + 1, dtype=np.bool_)
        for piece in pieces:
            small[piece[piece <= LARGEST_KEPT_ID]] = True
        huge_ranks = np.array(list(self.huge_ids), dtype=np.uint64).argsort().argsort()
        ranks = np.concatenate(
            [np.cumsum(small, dtype=np.int32) - 1, huge_ranks + small.sum()], dtype=np.int32
        )
        for piece in pieces:
            piece[:] = ranks[piece]
        warn(
            f"{self.path}: block ids go up to {max(self.huge_ids)}, beyond 2^24, so they were "
            f"renumbered in order from 1 to {ranks.max() + 1}."
        )

    def finish(self) -> Vectors:
        if self.near_misses:
            warn(
                f"{self.path}, line {self.near_misses[0]}: skipped, as an interval's line must "
                f"start with a capital T ({len(self.near_misses)} such lines in all)."
            )
        starts = np.frombuffer(self.ends, dtype=np.int64)
        if len(starts) == 1:
            raise InputError(
                f"{self.path}: the profile is empty: it has no intervals (lines of UTF-8 text "
                "that start with T). Check that the profiled program ran for at least one interval."
            )
        codes = np.frombuffer(self.codes, dtype=np.int32)
        if self.huge_ids:
            self.renumber(codes)
        elif codes.min(initial=1) == 0:
            warn(f"{self.path}: block ids start at 0, so 1 was added to every id.")
        else:
            codes -= 1
        width = int(codes.max(initial=0)) + 1
        return Vectors(starts, codes, np.frombuffer(self.counts), width, self.notes)


def parse_vectors(path: Path) -> Vectors:
    reader = _Reader(path)
    for chunk in _chunks(path):
        reader.add_chunk(chunk)
    return reader.finish()
