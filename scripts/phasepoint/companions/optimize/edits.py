"""Changes to a file's text, the helper functions that they need, and the diff."""

import difflib
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from phasepoint.companions.optimize.tree import Node, RefusalError, Source

# Each may use only those above it.
HELPERS = {
    "pp_threads": """
static __device__ inline int pp_threads() { return blockDim.x * blockDim.y * blockDim.z; }
""",
    "pp_thread": """
static __device__ inline int pp_thread() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
""",
    "pp_agree": """
// Returns `taken`. `together` stays true while the whole block takes the same branches.
static __device__ inline bool pp_agree(bool &together, bool taken) {
    if (together) {
        const int votes = __syncthreads_count(taken);
        together = votes == 0 || votes == pp_threads();
    }
    return taken;
}
""",
    "pp_passes": """
// How many passes a loop makes from `low` to `high`, both included, but at most `limit`.
static __device__ inline int pp_passes(unsigned long long low, unsigned long long high, int step,
                                       int limit) {
    const unsigned long long further = (high - low) / step;
    return further < (unsigned)limit ? (int)further + 1 : limit;
}
""",
    "pp_padding": """
// The least unused shared memory that holds an SM to `blocks` blocks of the kernel. L1 gets what
// shared memory leaves, so ask for a small share first. Each percentage is the least that gives an
// H100 16, 32 or 64 KiB: near the top of a step, its driver takes the next, and more blocks fit.
template <class Kernel, Kernel *kernel>
static size_t pp_padding(int blocks) {
    static const size_t padding = [=] {
        const int percent = blocks < 8 ? 4 : blocks < 14 ? 8 : 15;
        cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, percent);
        for (size_t bytes = 0; bytes <= 32768; bytes += 256) {
            int resident = 0;
            cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, 32, bytes);
            if (resident <= blocks) return resident ? bytes : 0;
        }
        return size_t(0);
    }();
    return padding;
}
""",
}
_BYTE_ORDER_MARK = "\xef\xbb\xbf"
_PRAGMAS_ABOVE = re.compile(r"(?:^[ \t]*#[ \t]*pragma\b[^\n]*\n\s*?)+[ \t]*\Z", re.MULTILINE)


@dataclass(frozen=True, order=True)
class Edit:
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Rewrite:
    """One way to change one kernel."""

    kernel: str
    line: int
    """The kernel's. Rewrites of different kernels can be combined."""
    kind: str
    setting: str
    loops: tuple[int, ...]
    edits: frozenset[Edit]


def indentation(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset].removeprefix(_BYTE_ORDER_MARK)
    return line[: len(line) - len(line.lstrip(" \t"))]


class LoopText:
    """A loop with its pragmas, and the means to replace it in the file's own indentation."""

    def __init__(self, source: Source, loop: Node) -> None:
        self.source = source
        source.header(loop)
        self.end = source.tokens[source.last_token(loop)].end
        self.indent = indentation(source.text, loop.start)
        self.unit = "\t" if "\t" in self.indent else "    "
        above = _PRAGMAS_ABOVE.search(source.text, max(0, loop.start - 1000), loop.start)
        self.pragmas = (
            [line.strip() for line in above[0].split("\n") if "#" in line] if above else []
        )
        self.start = above.start() if above else loop.start
        if not above and loop.parent and loop.parent.kind == "UNEXPOSED_STMT":
            raise RefusalError("its attribute or pragma is not on the line above it")
        self.original = source.text[loop.start : self.end]
        if re.search(r"\\\r?\n|R\"", self.original):
            raise RefusalError(
                "it has a continued line or a raw string, which indenting would alter"
            )
        depth = 0
        for directive in re.findall(r"(?m)^[ \t]*#[ \t]*(\w+)", self.original):
            depth += directive.startswith("if") - (directive == "endif")
            if depth < 0 or (not depth and directive not in ("endif", "pragma")):
                raise RefusalError(f"it has a #{directive} that cannot be moved with it")
        if depth:
            raise RefusalError("it has an #if that cannot be moved with it")

    def lines(self, text: str) -> list[str]:
        return [line.removeprefix(self.indent) for line in re.split(r"\r?\n", text)]

    def deeper(self, lines: Iterable[str]) -> list[str]:
        return [self.unit + line if line.strip() else line for line in lines]

    def unchanged(self) -> list[str]:
        return [*self.pragmas, *self.lines(self.original)]

    def replace(self, lines: Sequence[str]) -> Edit:
        first = self.indent * bool(self.pragmas) + lines[0]
        rest = (self.indent + line if line.strip() else line for line in lines[1:])
        return Edit(self.start, self.end, "\n".join([first, *rest]))


def apply(source: Source, rewrites: Iterable[Rewrite]) -> str:
    edits = {edit for rewrite in rewrites for edit in rewrite.edits}
    used, helpers = "".join(edit.text for edit in edits), ""
    for name, definition in reversed(HELPERS.items()):
        if re.search(rf"\b{name}\b", used + helpers):
            helpers = definition + helpers
    if helpers:
        # Before the first directive: outside any #if, and out of reach of the file's macros.
        first = max(source.tokens[0].start, 3 * source.text.startswith(_BYTE_ORDER_MARK))
        edits.add(Edit(first, first, f"// Added by phasepoint optimize.{helpers}\n"))
    newline = "\r\n" if "\r\n" in source.text else "\n"
    pieces, done = [], 0
    for edit in sorted(edits):
        assert edit.start >= done, "edits overlap"
        pieces += [source.text[done : edit.start], re.sub(r"\r?\n", newline, edit.text)]
        done = edit.end
    return "".join([*pieces, source.text[done:]])


def unified_diff(path: Path, before: str, after: str) -> bytes:
    """For `patch FILE`."""
    old, new = (io.BytesIO(text.encode("latin-1")).readlines() for text in (before, after))
    lines = difflib.diff_bytes(difflib.unified_diff, old, new, bytes(path), bytes(path))
    ending = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + ending for line in lines)
