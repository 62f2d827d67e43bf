"""Our Valgrind tool's records, against an independent decoder of the same instructions."""

import json
import subprocess
from collections import Counter

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from iced_x86 import Decoder, FlowControl, InstructionInfoFactory, OpAccess, Register, RegisterExt
from phasepoint.formats.reuse import read_slices
from phasepoint.simulators.champsim.records import FLAGS, INSTRUCTION_POINTER, RECORD, STACK_POINTER

KINDS = {
    FlowControl.UNCONDITIONAL_BRANCH: "BRANCH_DIRECT_JUMP",
    FlowControl.INDIRECT_BRANCH: "BRANCH_INDIRECT",
    FlowControl.CONDITIONAL_BRANCH: "BRANCH_CONDITIONAL",
    FlowControl.CALL: "BRANCH_DIRECT_CALL",
    FlowControl.INDIRECT_CALL: "BRANCH_INDIRECT_CALL",
    FlowControl.RETURN: "BRANCH_RETURN",
}
PINS_ORDER = [
    "RDI",
    "RSI",
    "RBP",
    "RSP",
    "RBX",
    "RDX",
    "RCX",
    "RAX",
    *(f"R{n}" for n in range(8, 16)),
]
NUMBERS = {getattr(Register, name): number for number, name in enumerate(PINS_ORDER, 3)}
READS = {OpAccess.READ, OpAccess.COND_READ, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE}
WRITES = {OpAccess.WRITE, OpAccess.COND_WRITE, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE}


@pytest.fixture(scope="module")
def records(whole_trace, load):
    return load(whole_trace)


@pytest.fixture(scope="module")
def decoded(records, static_sweeps):
    """Each instruction of the program, by the place of its first record."""
    with static_sweeps.open("rb") as file:
        (code,) = (part for part in ELFFile(file).iter_segments("PT_LOAD") if part["p_flags"] & 1)
        start, text = code["p_vaddr"], code.data()
    addresses, places = (a.tolist() for a in np.unique(records["address"], return_index=True))
    return {
        place: Decoder(64, text[address - start :][:15], ip=address).decode()
        for address, place in zip(addresses, places, strict=True)
    }


def true_kind(instruction):
    return None if str(instruction) == "syscall" else KINDS.get(instruction.flow_control)


def inferred_kind(record):
    """What ChampSim makes of the registers."""
    read, written = set(record["read"].tolist()) - {0}, set(record["written"].tolist())
    if INSTRUCTION_POINTER not in written:
        return None
    other = bool(read - {STACK_POINTER, FLAGS, INSTRUCTION_POINTER})
    use = (STACK_POINTER in read, STACK_POINTER in written, INSTRUCTION_POINTER in read)
    match (*use, FLAGS in read, other):
        case (False, _, _, False, False):
            return "BRANCH_DIRECT_JUMP"
        case (False, _, False, False, True):
            return "BRANCH_INDIRECT"
        case (False, False, True, _, _):
            return "BRANCH_CONDITIONAL"
        case (True, True, True, False, _):
            return "BRANCH_INDIRECT_CALL" if other else "BRANCH_DIRECT_CALL"
        case (True, True, False, _, _):
            return "BRANCH_RETURN"
    return "BRANCH_OTHER"


def test_the_profile_and_the_trace_are_of_the_busiest_process(traced, records):
    slices = read_slices(traced.folder / "profile/slices.npz")
    assert slices.instructions.sum() == pytest.approx(len(records), rel=1e-3)
    assert set(slices.instructions[:-1]) == {30_000} and slices.instructions[-1] >= 30_000


def test_every_branch_has_the_registers_of_its_kind(records, decoded):
    kinds = {place: true_kind(instruction) for place, instruction in decoded.items()}
    assert {place: inferred_kind(records[place]) for place in decoded} == kinds
    assert set(kinds.values()) == {None, *KINDS.values()}


def test_the_records_follow_each_other_as_their_directions_say(records, decoded):
    by_address = sorted(decoded.values(), key=lambda instruction: instruction.ip)
    which = np.searchsorted([each.ip for each in by_address], records["address"][:-1].astype(int))
    falls_to, repeats = np.array([(i.next_ip, i.is_string_instruction) for i in by_address])[
        which
    ].T
    jumped = records["address"][1:] != falls_to
    # A REP of no repetitions has no record.
    assert np.count_nonzero((jumped != records["taken"][:-1]) & (repeats == 0)) < 10


def test_registers_and_accesses_are_those_of_the_instructions(records, decoded):
    factory, differing = InstructionInfoFactory(), []
    for place, instruction in decoded.items():
        info, record = factory.info(instruction), records[place]
        used = [(RegisterExt.full_register(u.register), u.access) for u in info.used_registers()]
        for ours, accesses, ways in (("read", "loads", READS), ("written", "stores", WRITES)):
            wanted = {NUMBERS[full] for full, way in used if way in ways and full in NUMBERS}
            got = set(record[ours].tolist()) & set(NUMBERS.values())
            count = sum(memory.access in ways for memory in info.used_memory())
            if got != wanted or np.count_nonzero(record[accesses]) != count:
                differing.append(str(instruction).split()[0])
    # A CMOV waits for its destination, and an SBB of a register from itself does not.
    known = ("cmov", "sbb", "bsf", "bsr", "tzcnt", "cpuid", "syscall", "xgetbv", "prefetch")
    assert len([name for name in differing if not name.startswith(known)]) < 0.005 * len(decoded)


def test_champsim_itself_finds_each_kind_of_branch(champsim, records, decoded, tmp_path):
    """It counts wrong predictions by kind, and a taken branch that it never saw is one."""
    taken = [place for place in decoded if records["taken"][place]]
    trace = np.zeros(2 * len(taken) + 5000, RECORD)
    trace[100 : 100 + 2 * len(taken) : 2] = records[taken]
    trace["address"] = 0x400000 + 16 * np.arange(len(trace))
    trace.tofile(tmp_path / "branches")
    words = [champsim, "--json", tmp_path / "found.json", tmp_path / "branches"]
    subprocess.run(words, check=True, capture_output=True)
    (core,) = json.loads((tmp_path / "found.json").read_text())[0]["roi"]["cores"]
    assert core["mispredict"] == Counter(true_kind(decoded[place]) for place in taken)
