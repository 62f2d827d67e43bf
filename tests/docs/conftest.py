"""The files that the manual's commands name, and what its simulators would have written."""

import gzip
import lzma
import os
import re
import sys
import wave
from pathlib import Path

import pytest
import yaml
from phasepoint.cli import main
from phasepoint.formats.regions import read_regions
from phasepoint.support.files import write_text

# Forty slices of two kinds, whose lengths drift.
KINDS = [1, 2] * 20
LENGTHS = [1000 * kind + 7 * number for number, kind in enumerate(KINDS)]
VECTORS = [f"T:{kind}:{length}" for kind, length in zip(KINDS, LENGTHS, strict=True)]
KERNELS = [f"kernel{kind}" for kind in KINDS]
PORT = '#!/bin/sh\ncp "$1" "$2"; echo "kernel: 1.5 ms"\n'


def write_lines(name, lines):
    write_text(Path(name), "".join(f"{line}\n" for line in lines))


def write_profiles():
    intervals = [f"T:{kind}:{10**7 - length} :3:{length}" for kind, length in enumerate(LENGTHS, 4)]
    Path("m5out").mkdir()
    for name, lines in {
        "cpu.bb.gz": VECTORS,
        "gpu.bb.gz": VECTORS,
        "simpoint.bb.gz": intervals,
        "m5out/simpoint.bb.gz": intervals,
    }.items():
        Path(name).write_bytes(gzip.compress("".join(f"{line}\n" for line in lines).encode()))
    write_lines("markers.txt", KERNELS)
    for noise, name in enumerate(("pilot.csv", "run1.csv", "run2.csv")):
        rows = (f"{number},{ns + noise},{ns // 2 + noise}" for number, ns in enumerate(LENGTHS))
        write_lines(name, ["slice,wall_ns,gpu_ns", *rows])


def write_xpupoint_files():
    Path("app").unlink()  # here it is the name of a folder
    for name in ("cpu/T.0.bb", "gpu/global.bbv"):
        ends = (f"# Slice ending at kernel: {k} call: {n // 2 + 1}" for n, k in enumerate(KERNELS))
        write_lines(name, map("\n".join, zip(ends, VECTORS, strict=True)))
    for run in ("first", "second"):
        ticks = (f"{n} OnComplete {k} TSC {sum(LENGTHS[: n + 1])}" for n, k in enumerate(KERNELS))
        end = f"{len(KERNELS)} GPU_Fini : TSC {sum(LENGTHS) + len(run)}"
        write_lines(f"{run}/gpu.onkernelperf.out", ["0 GPU_Init : TSC 0", *ticks, end])


def write_programs(program):
    Path("build").mkdir()
    for name in ("app", "heat", "my_program", "my_opencl_program", "solver", "build/solver"):
        Path(name).write_text(f'#!/bin/sh\nexec "{program}" 30\n')
        Path(name).chmod(0o755)
    for name in ("input.dat", "big.mesh", "train.py"):
        Path(name).touch()


def write_ports():
    for name in ("cpu", "gpu"):
        Path(name).write_text(PORT)
        Path(name).chmod(0o755)
    with wave.open("a.wav", "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(range(200)))


def select(markers, *flags):
    write_lines("markers.txt", markers)
    words = ["--vectors=gpu.bb.gz", "--markers=markers.txt", "--regions=4", "--output=regions.csv"]
    assert main(["select", *words, *flags]) == 0


def openmp_regions():
    select([f"app+{16 * kind:#x}" for kind in KINDS])
    starts = (
        f"S: {0x400000 + 16 * kind:#x} {n // 2 + 1} /bin/app 0x400000 + {16 * kind:#x} # a.c:1"
        for n, kind in enumerate(KINDS)
    )
    write_lines("app.global.bb", map("\n".join, zip(starts, VECTORS, strict=True)))


def kernel_regions():
    select(KERNELS, "--pilot=pilot.csv", "--metric=gpu_ns")
    write_lines("traces/kernelslist.g", (f"kernel-{n + 1}.traceg" for n in range(len(KERNELS))))


def gem5_checkpoints():
    for number in range(len(read_regions(Path("regions.csv")))):
        write_lines(f"m5out/cpt.simpoint_{number:02}_inst_0_weight_0.1/m5.cpt", [])


def gem5_statistics():
    for region in read_regions(Path("regions.csv")):
        write_lines(
            f"region-{region.region}/stats.txt",
            [
                "---------- Begin Simulation Statistics ----------",
                "system.switch_cpus.numCycles 300 # cycles",
                "---------- End Simulation Statistics   ----------",
            ],
        )


def two_designs():
    for name, cpi in (("small.csv", 3), ("large.csv", 2)):
        rows = (f"{n},{length},{cpi * length + n}" for n, length in enumerate(LENGTHS))
        write_lines(name, ["slice,instructions,cycles", *rows])


def pinpoints_file():
    write_lines("app.pinpoints.csv", ["cluster 0 from slice 2,0,1,2001,3000,1.00000"])


def accel_sim_log():
    kernels = (
        f"Processing kernel traces/kernel-{n}.traceg\nkernel_name = k\nkernel_launch_uid = {n}\n"
        "gpu_sim_cycle = 300\ngpu_sim_insn = 900"
        for n in range(1, len(KERNELS) + 1)
    )
    write_lines("sim.log", ["Accel-Sim [build 0]", *kernels, "GPGPU-Sim: *** exit detected ***"])


def launch_traces():
    for noise, name in enumerate(("trace.csv", "again.csv")):
        rows = (f"kernel{n % 5},{1000 * (n % 5 + 1) + n * (7 + noise) % 31}" for n in range(2000))
        write_lines(name, ["kernel,gpu_ns", *rows])


def ncu_tables():
    for region in read_regions(Path("regions.csv")):
        launches = range(region.last_slice - region.first_slice + 1)
        write_lines(
            f"ncu/region-{region.region}.csv",
            ['"ID","Kernel Name","dram__bytes_read.sum"', '"","","byte"']
            + [f'"{launch}","k","4096"' for launch in launches],
        )


# What must be there before a command that matches.
NEEDED = {
    r"export (looppoint|sniper)": openmp_regions,
    r"--launches trace": launch_traces,
    r"export (accel-sim|ncu)(?!.*range\.sh)": kernel_regions,
    r"import xpupoint": write_xpupoint_files,
    r"--baseline small\.csv": two_designs,
    r"import pinpoints": pinpoints_file,
    r"phasepoint (verify|benchmark)": write_ports,
    r"--checkpoints m5out": gem5_checkpoints,
    r"region-\*/stats\.txt": gem5_statistics,
    r"--measurements sim\.log": accel_sim_log,
    r"--measurements ncu/": ncu_tables,
}


@pytest.fixture
def prepare_for(root, tools_config, compile_program, tmp_path, monkeypatch):
    """Work in a user's folder, with this environment's programs. Returns what readies a command."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    write_profiles()
    write_programs(compile_program("phases.c", "-fopenmp"))
    for name in ("Snakefile", "rules", "examples"):
        Path(name).symlink_to(root / name)
    Path(".venv").symlink_to(sys.prefix)
    quick = {"timing": {"pilots": 1, "runs": 1, "baselines": 0}, "select": {"regions": 5}}
    Path("config.yaml").write_text(yaml.safe_dump(yaml.safe_load(tools_config.read_text()) | quick))
    Path("mine.yaml").write_text("workloads: {solver: {command: ./solver big.mesh}}")
    sweeps = (root / "tests/companions/machine/topology/recorded/h100.json.xz").read_bytes()
    Path("gpu-sweeps.json").write_bytes(lzma.decompress(sweeps))

    def prepare(command):
        for pattern, write in NEEDED.items():
            if re.search(pattern, command):
                write()

    return prepare
