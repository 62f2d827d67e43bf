"""The instructions that are worth a trial as markers, in the functions where a run was sampled."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import pandas as pd
from iced_x86 import (
    Decoder,
    FlowControl,
    Instruction,
    InstructionInfoFactory,
    Mnemonic,
    OpAccess,
    RegisterExt,
)

from phasepoint.backends.native.binary import Binary, open_binary
from phasepoint.backends.native.places import PROGRAM
from phasepoint.formats.survey import Site

Function = tuple[Binary, int]

MOST_SITES, MOST_IN_FUNCTION = 4096, 400
CALLEES, MOST_CALLERS = 40, 100
"""The callers of so many of the busiest functions are tried too: they may hold the outer loop."""
JUMP_BYTES = 5
FARTHEST_FROM_HEAD = 24
LONGEST_SPIN_LOOP = 16
"""Both are in instructions."""

_JUMPS = (FlowControl.CONDITIONAL_BRANCH, FlowControl.UNCONDITIONAL_BRANCH)
_GOES_ON = (FlowControl.NEXT, FlowControl.CONDITIONAL_BRANCH, FlowControl.INDIRECT_CALL)
_READS = (OpAccess.READ, OpAccess.COND_READ, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE)
_ONLY_READS = (OpAccess.READ, OpAccess.COND_READ, OpAccess.NO_MEM_ACCESS)


def sampled_functions(places: pd.DataFrame) -> list[Function]:
    """The program's own, the busiest first."""
    weights: Counter[Function] = Counter()
    for module, rows in places[places["kind"] == PROGRAM].groupby("module"):
        if binary := open_binary(str(module)):
            functions = binary.function_at(binary.addresses(rows["file_offset"].to_numpy()))
            totals = rows["weight"].groupby(functions).sum().drop(-1, errors="ignore")
            for number, total in zip(totals.index.tolist(), totals.tolist(), strict=True):
                weights[binary, number] = total
    return [function for function, _ in weights.most_common()]


def spins(loop: Sequence[Instruction]) -> bool:
    """A loop waits if it says so, or if a pass leaves nothing behind for the next to work on."""
    if any(each.mnemonic in (Mnemonic.PAUSE, Mnemonic.RDTSC) for each in loop):
        return True
    factory = InstructionInfoFactory()
    inherited: set[int] = set()
    written: set[int] = set()
    for each in loop:
        used = factory.info(each)
        is_atomic = each.has_lock_prefix or each.mnemonic == Mnemonic.XCHG
        if not is_atomic and any(m.access not in _ONLY_READS for m in used.used_memory()):
            return False
        named = [(RegisterExt.full_register(r.register), r.access) for r in used.used_registers()]
        inherited |= {name for name, access in named if access in _READS} - written
        written |= {name for name, access in named if access not in _ONLY_READS}
    return not inherited & written


def _is_direct_call(instruction: Instruction) -> bool:
    return instruction.is_call_near and len(instruction) == JUMP_BYTES


def _site(binary: Binary, instruction: Instruction) -> Site | None:
    """If the tracer can put a jump over the instruction, and run it elsewhere."""
    size, flow = len(instruction), instruction.flow_control
    is_branch = flow in _JUMPS or _is_direct_call(instruction)
    if size < JUMP_BYTES or not (is_branch or flow == FlowControl.NEXT):
        return None
    # Padding may never run, and other tools patch it.
    if instruction.mnemonic == Mnemonic.NOP:
        return None
    code = binary.code(instruction.ip, size)
    decoder = Decoder(64, code)
    parts = decoder.get_constant_offsets(decoder.decode())
    if is_branch and parts.immediate_size != 4:
        return None
    relative_at = parts.displacement_offset * instruction.is_ip_rel_memory_operand
    return Site(
        module=binary.name,
        offset=instruction.ip - binary.base,
        file_offset=binary.file_offset(instruction.ip) or 0,
        code=code.hex(),
        relative_at=parts.immediate_offset if is_branch else relative_at,
    )


def sites_in(binary: Binary, function: int) -> Iterator[Site]:
    """For the entry, each loop's head and each call: the first instruction there that can serve."""
    code = binary.instructions(function)
    numbers = {each.ip: number for number, each in enumerate(code)}
    start, end = binary.functions[function].tolist()
    jumps = [
        (numbers.get(each.near_branch_target, -1), number)
        for number, each in enumerate(code)
        if each.flow_control in _JUMPS and start <= each.near_branch_target < end
    ]
    # Either shows data among the instructions, which could then be misread.
    if any(each.is_invalid for each in code) or any(target < 0 for target, _ in jumps):
        return
    loops = [(head, last) for head, last in jumps if head <= last]
    taken = {
        number
        for head, last in loops
        if last - head < LONGEST_SPIN_LOOP and spins(code[head : last + 1])
        for number in range(head, last + 1)
    }
    calls = [number for number, each in enumerate(code) if _is_direct_call(each)]
    for head in dict.fromkeys([0, *(head for head, _ in loops), *calls]):
        for number, each in enumerate(code[head : head + FARTHEST_FROM_HEAD], head):
            if number not in taken and (site := _site(binary, each)):
                taken.add(number)
                yield site
                break
            if each.flow_control not in _GOES_ON:
                break


def _with_callers(functions: Sequence[Function]) -> list[Function]:
    busiest = functions[:CALLEES]
    callers = [
        (binary, caller)
        for binary in dict.fromkeys(binary for binary, _ in busiest)
        for caller in binary.callers([n for b, n in busiest if b is binary]).tolist()
    ]
    return list(dict.fromkeys([*busiest, *callers[:MOST_CALLERS], *functions]))


def find_candidates(functions: Sequence[Function]) -> list[Site]:
    tried = _with_callers(functions)
    # First a few of each function, so that every phase of the run has some.
    few = max(8, MOST_SITES // (2 * len(tried) or 1))
    found = [list(islice(sites_in(*f), MOST_IN_FUNCTION)) for f in tried[: MOST_SITES // few]]
    ordered = [
        site for part in (slice(few), slice(few, None)) for own in found for site in own[part]
    ]
    unique = {site.marker: site for site in ordered if "\n" not in site.module}
    return list(unique.values())[:MOST_SITES]
