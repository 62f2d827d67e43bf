"""Changes to the files' text, the helper functions that they need, and the diff."""

import difflib
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from phasepoint.companions.optimize.kernel import Kernel
from phasepoint.companions.optimize.tree import File, Node, RefusalError, Source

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
    "pp_value": """
// Only its type is used: that of an element, without its const.
template <class pp_type>
__device__ pp_type pp_value(const pp_type &);
""",
    "pp_load_rows": """
// Fills a tile from its rows. Neighbouring threads read neighbouring elements, which coalesce.
template <unsigned pp_block, unsigned pp_depth, class pp_type, unsigned pp_height, unsigned pp_wide>
static __device__ inline void pp_load_rows(pp_type (&pp_tile)[pp_height][pp_wide],
                                           const pp_type *(&pp_rows)[pp_height]) {
    constexpr unsigned pp_cells = pp_height * pp_depth, pp_share = (pp_cells - 1) / pp_block + 1;
    pp_type pp_held[pp_share];  // so that all loads are under way before the first store
#pragma unroll
    for (unsigned pp_slot = 0; pp_slot < pp_share; ++pp_slot) {
        const unsigned pp_at = pp_slot * pp_block + pp_thread();
        if (pp_cells % pp_block == 0 || pp_at < pp_cells)
            pp_held[pp_slot] = pp_rows[pp_at / pp_depth][pp_at % pp_depth];
    }
#pragma unroll
    for (unsigned pp_slot = 0; pp_slot < pp_share; ++pp_slot) {
        const unsigned pp_at = pp_slot * pp_block + pp_thread();
        if (pp_cells % pp_block == 0 || pp_at < pp_cells)
            pp_tile[pp_at / pp_depth][pp_at % pp_depth] = pp_held[pp_slot];
    }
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
    scope: int = 0
    """The number of the call in whose copy of a function it is made; 0 for the file itself."""


@dataclass(frozen=True)
class Rewrite:
    """One way to change one kernel."""

    kernel: str
    place: int
    """Where the kernel's body starts. Rewrites of different kernels can be applied together."""
    kind: str
    """Several are joined by +."""
    setting: str
    file: str
    loops: tuple[int, ...]
    """Their lines in that file, or else the kernel's."""
    edits: frozenset[Edit]


def edited(text: str, start: int, end: int, edits: Iterable[Edit]) -> str:
    """A part of the text, with those of the edits that fall in it."""
    pieces = []
    for edit in sorted({edit for edit in edits if start <= edit.start and edit.end <= end}):
        assert edit.start >= start, "edits overlap"
        pieces += [text[start : edit.start], edit.text]
        start = edit.end
    return "".join([*pieces, text[start:end]])


def indentation(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset].removeprefix(_BYTE_ORDER_MARK)
    return line[: len(line) - len(line.lstrip(" \t"))]


class LoopText:
    """A loop with its pragmas, and the means to replace it in the file's own indentation."""

    def __init__(self, kernel: Kernel, loop: Node) -> None:
        source = self.source = kernel.source
        self.kernel, self.loop, self.header = kernel, loop, source.header(loop)
        self.swaps: list[Edit] = []
        """What changes within the loop, wherever its text is used."""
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
        original = source.text[loop.start : self.end]
        if re.search(r"\\\r?\n|R\"", original):
            raise RefusalError(
                "it has a continued line or a raw string, which indenting would alter"
            )
        depth = 0
        for directive in re.findall(r"(?m)^[ \t]*#[ \t]*(\w+)", original):
            depth += directive.startswith("if") - (directive == "endif")
            if depth < 0 or (not depth and directive not in ("endif", "pragma")):
                raise RefusalError(f"it has a #{directive} that cannot be moved with it")
        if depth:
            raise RefusalError("it has an #if that cannot be moved with it")

    def lines(self, text: str) -> list[str]:
        return [line.removeprefix(self.indent) for line in re.split(r"\r?\n", text)]

    def deeper(self, lines: Iterable[str]) -> list[str]:
        return [self.unit + line if line.strip() else line for line in lines]

    def without_start(self) -> list[Edit]:
        first, stop = (self.source.tokens[index] for index in self.header[0])
        return [Edit(first.start, stop.start, "")]

    def part(self, number: int) -> str:
        """The start, the condition or the step."""
        first, stop = self.header[number]
        if number == 0 and self.without_start()[0] in self.swaps:
            return ""
        return self.source.between(first, stop)

    def body(self, swaps: Iterable[Edit]) -> str:
        start = self.source.tokens[self.header[-1][1]].end
        return edited(self.source.text, start, self.end, [*self.swaps, *swaps])

    def unchanged(self, swaps: Iterable[Edit] = ()) -> list[str]:
        text = edited(self.source.text, self.loop.start, self.end, [*self.swaps, *swaps])
        return [*self.pragmas, *self.lines(text)]

    def holding(self, lines: list[str]) -> list[str]:
        """What stands for the loop, within whatever the swaps need before and after it."""
        return lines

    def replace(self, lines: Sequence[str]) -> Edit:
        first = self.indent * bool(self.pragmas) + lines[0]
        rest = (self.indent + line if line.strip() else line for line in lines[1:])
        return Edit(self.start, self.end, "\n".join([first, *rest]), self.kernel.number)


def _helpers(used: str, guarded: bool) -> str:
    helpers = ""
    for name, definition in reversed(HELPERS.items()):
        if re.search(rf"\b{name}\b", used + helpers):
            guard = f"\n#ifndef {name.upper()}\n#define {name.upper()}{definition}#endif\n"
            helpers = (guard if guarded else definition) + helpers
    return helpers and f"// Added by phasepoint optimize.{helpers}\n"


def _rewritten(source: Source, file: File, edits: list[Edit], guarded: bool) -> str:
    if helpers := _helpers("".join(edit.text for edit in edits), guarded):
        if file is source.files[0]:
            # Before the first directive: outside any #if, and out of reach of the file's macros.
            first = max(source.tokens[0].start, 3 * source.text.startswith(_BYTE_ORDER_MARK))
        else:
            # Under the same #if as the kernel, since a host compiler may read the header too.
            first = max(start for start in file.outermost if start <= min(edits).start)
        edits = [*edits, Edit(first, first, helpers)]
    newline = "\r\n" if "\r\n" in source.text[file.start : file.end] else "\n"
    edits = [Edit(e.start, e.end, re.sub(r"\r?\n", newline, e.text)) for e in edits]
    return edited(source.text, file.start, file.end, edits)


def apply(
    source: Source, rewrites: Iterable[Rewrite], more: Iterable[Edit] = ()
) -> dict[File, str]:
    """The new text of each file that changes."""
    edits: dict[File, list[Edit]] = {}
    for edit in sorted({*more, *(edit for rewrite in rewrites for edit in rewrite.edits)}):
        edits.setdefault(source.file_at(edit.start), []).append(edit)
    guarded = any(file is not source.files[0] for file in edits)
    return {file: _rewritten(source, file, own, guarded) for file, own in edits.items()}


def unified_diff(source: Source, texts: Mapping[File, str]) -> bytes:
    """For `patch -p0`."""
    lines: list[bytes] = []
    for file, after in texts.items():
        before, name = source.text[file.start : file.end], bytes(file.path)
        old, new = (io.BytesIO(text.encode("latin-1")).readlines() for text in (before, after))
        name += b"\t" * (b" " in name)  # or patch takes the name to end at its first space
        lines += difflib.diff_bytes(difflib.unified_diff, old, new, name, name)
    ending = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + ending for line in lines)
