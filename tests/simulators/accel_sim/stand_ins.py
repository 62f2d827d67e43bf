"""Stands in for Accel-Sim's tools, by the name that it is called under.

`app` is a program under the tracer. It launches the kernels in its argument, and follows the
variables and writes the files of the tracer's source: that of October 2024 if the tracer's file
says `old`, and otherwise that of 2025, with ranges and a list for each context.
"""

import lzma
import os
import sys
from collections import OrderedDict
from itertools import zip_longest
from pathlib import Path


def read(path):
    return (lzma.open if str(path).endswith(".xz") else open)(path, "rt").read().splitlines()


def simulate():
    """A launch takes 1,000 cycles, one for each instruction, and 20 for each miss in an LRU L2."""
    config = dict(line.split() for line in read(sys.argv[2]))
    _, sets, _, ways = config["-gpgpu_cache:dl2"].split(",")[0].split(":")
    room, cache = int(sets) * int(ways) * int(config["-gpgpu_n_mem"]), OrderedDict()
    misses = launches = 0

    def is_missing(line):
        missing = cache.pop(line, True)
        cache[line] = False
        if len(cache) > room:
            cache.popitem(last=False)
        return missing

    for entry in read(sys.argv[4]):
        if entry.startswith("Memcpy"):
            _, start, size = entry.split(",")
            for address in range(int(start, 16), int(start, 16) + int(size), 128):
                is_missing(address // 128)
            continue
        print(f"Processing kernel ./{entry}", flush=True)
        launches, cycles, lanes = launches + 1, 1000, 0
        # The blocks run side by side.
        blocks = [block.splitlines() for block in "\n".join(read(entry)).split("#BEGIN_TB")]
        for line in (line for lines in zip_longest(*blocks, fillvalue="") for line in lines):
            if line == "-kernel name = " + config.get("-abort_in", ""):
                print("accel-sim.out: shader.cc:9: Assertion `active.any() == false' failed.")
                sys.stdout.flush()
                os.abort()
            if line.startswith("00"):
                fields = line.split()
                cycles, lanes = cycles + 1, lanes + int(fields[1], 16).bit_count()
                address = next((int(f, 16) for f in fields if f.startswith("0x")), None)
                if address and is_missing(address // 128) and "LDG" in line:
                    cycles, misses = cycles + 20, misses + 1
        print(f"kernel_name = k\nkernel_launch_uid = {launches}\ngpu_sim_cycle = {cycles}")
        print(f"gpu_sim_insn = {lanes}\nL2_total_cache_misses = {misses}")
    print("GPGPU-Sim: *** exit detected ***")


def trace():
    """Each line of the argument has a kernel's name, and the first and the count of its lines."""
    if "CUDA_INJECTION64_PATH" not in os.environ:
        return
    old = Path(os.environ["CUDA_INJECTION64_PATH"]).read_text() == "old"
    folder = Path(os.environ["TRACES_FOLDER"], "" if old else "traces")
    assert " " not in str(folder), "it goes to a shell unquoted"
    if not old:
        folder.mkdir()
    context = "" if old else "ctx_0x55d0"
    spans = [span.split("-") for span in os.environ["DYNAMIC_KERNEL_RANGE"].split()]
    if old:
        spans = [[os.environ[f"DYNAMIC_KERNEL_LIMIT_{end}"] for end in ("START", "END")]]
    listed = ["MemcpyHtoD,0x00007f0000000000,256"]
    for number, launch in enumerate(read(sys.argv[1]), 1):
        if not any(int(span[0]) <= number <= int(span[-1]) for span in spans):
            continue
        name, first, count = launch.split()
        text = f"-kernel name = {name}\n-kernel id = {number}\n-grid dim = (1,1,1)\n"
        text += "-block dim = (32,1,1)\n-binary version = 70\n-accelsim tracer version = 5\n"
        text += "\n#traces format = \n\n"
        for line in range(int(first), int(first) + int(count)):
            text += f"0 0 0 0 0000 ffffffff 1 R2 LDG.E 1 R4 4 1 {(1 << 40) + 128 * line:#x} 4 0\n"
        text += "0 0 0 0 0010 ffffffff 0 EXIT 0 0 0\n"
        listed.append(f"kernel-{number}.trace" if old else f"kernel-{number}-{context}.trace.xz")
        data = text.encode() if old else lzma.compress(text.encode(), preset=0)
        (folder / listed[-1]).write_bytes(data)
    (folder / f"kernelslist_{context}".rstrip("_")).write_text("\n".join([*listed, ""]))


def post_process():
    listed = Path(sys.argv[1])
    for name in (name for name in read(listed) if name.startswith("kernel")):
        lines = read(listed.parent / name)
        own = [line[8:] for line in lines if line.startswith("0")]
        lines = [line for line in lines if not line.startswith("0")]
        lines += ["#BEGIN_TB", "thread block = 0,0,0", "warp = 0", f"insts = {len(own)}", *own]
        data = "\n".join([*lines, "#END_TB\n"]).encode()
        data = lzma.compress(data, preset=0) if name.endswith(".xz") else data
        (listed.parent / name.replace(".trace", ".traceg")).write_bytes(data)
    listed.with_name("kernelslist.g").write_text(listed.read_text().replace(".trace", ".traceg"))


ROLES = {"accel-sim.out": simulate, "app": trace, "post-traces-processing": post_process}
ROLES[Path(sys.argv[0]).name]()
