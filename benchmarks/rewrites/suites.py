"""How to build, run and time the programs that measure.py gives to `phasepoint optimize`.

A suite is copied from its checkout, which is never changed.
"""

import json
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from phasepoint.companions.checks.benchmarking import ReportedTime

HERE = Path(__file__).resolve().parent
PROBE = ["-include", str(HERE / "probe.h")]
PROBED = "env PROBE_OUTPUT={output} {program}"


@dataclass(frozen=True)
class Case:
    name: str
    source: Path
    """Commands run in its folder."""
    flags: list[str]
    run: str
    clock: ReportedTime | None = None
    """None for the CUPTI timer."""
    options: tuple[str, ...] = ()
    small: Mapping[str, int] = field(default_factory=dict)
    """The macros that make it small enough for racecheck, by pattern."""
    small_run: str = ""
    """Or the run that does."""
    whole_run: str = ""
    """To profile, if it is longer than the run that tunes."""


def set_macros(folder: Path, macros: Mapping[str, int]) -> None:
    for path in folder.glob("*.cu*"):
        text = path.read_text("latin-1")
        for macro, value in macros.items():
            text = re.sub(rf"(# *define +(?:{macro}) +)\d+", rf"\g<1>{value}", text)
        path.write_text(text, "latin-1")


def polybench(checkout: Path, work: Path) -> Iterator[Case]:
    """github.com/sgrauerg/polybenchGpu, at its standard sizes and by its own timers."""
    programs = sorted(source.parent.name for source in checkout.glob("CUDA/*/*.cu"))
    if not programs:
        sys.exit(f"{checkout}: has no CUDA/*/*.cu. Give a checkout of PolyBench/GPU.")
    shutil.copytree(checkout / "common", work / "common", dirs_exist_ok=True)
    clock = ReportedTime(r"GPU (?:Time in seconds|Runtime):\s+([\d.]+)", "s")
    # GRAMSCHM's own matrix starts with a column of zeros, which fills its result with NaN.
    probes = {"LU": "EMPTY_LAUNCH", "DOITGEN": "RTCLOCK", "GRAMSCHM": "RANDOM_INPUT"}
    for name in programs:
        folder = work / "CUDA" / name
        shutil.copytree(checkout / "CUDA" / name, folder, dirs_exist_ok=True)
        flags = [*PROBE, "-DPROBE_END_AT_FREE", *[f"-DPROBE_{probes.get(name)}"] * (name in probes)]
        # A whole block of 256 threads and a part of one. GRAMSCHM's first block is never whole.
        small = {"N|M|N[A-Z]": 544 if name == "GRAMSCHM" else 288, "TSTEPS|TMAX": 1}
        options = ("--dtype=float32", "--rtol=1e-5")
        yield Case(name, next(folder.glob("*.cu")), flags, PROBED, clock, options, small)


# The file with the kernels, further words for the compiler, and the arguments. These are its `run`
# file's, but for backprop's and gaussian's sizes and the names of data. A program without arguments
# offers no candidate, or lacks its data.
RODINIA = {
    "b+tree": ("b+tree/kernel/kernel_gpu_cuda_wrapper.cu", "", ""),
    "backprop": ("backprop/backprop_cuda.cu", "backprop.c facetrain.c imagenet.c", "524288"),
    "bfs": ("bfs/bfs.cu", "", "graph.txt"),
    "cfd": ("cfd/euler3d.cu", "", ""),
    "dwt2d": ("dwt2d/dwt_cuda/fdwt53.cu", "", ""),
    "gaussian": ("gaussian/gaussian.cu", "-DPROBE_OLD_PROPERTIES", "-q -s 1024"),
    "heartwall": ("heartwall/main.cu", "-IAVI", ""),
    "hotspot": ("hotspot/hotspot.cu", "", ""),
    "hotspot3D": ("hotspot3D/3D.cu", "", ""),
    "huffman": ("huffman/main_test_cu.cu", "", ""),
    "hybridsort": ("hybridsort/bucketsort.cu", "", ""),
    "kmeans": ("kmeans/kmeans_cuda.cu", "", ""),
    "lavaMD": ("lavaMD/kernel/kernel_gpu_cuda_wrapper.cu", "", ""),
    "leukocyte": ("leukocyte/CUDA/find_ellipse_kernel.cu", "", ""),
    "lud": ("lud/cuda/lud_kernel.cu", "", ""),
    "mummergpu": ("mummergpu/src/mummergpu.cu", "-I.", ""),
    "myocyte": ("myocyte/main.cu", "", ""),
    "nn": ("nn/nn_cuda.cu", "", "storms.txt -r 5 -lat 30 -lng 90"),
    "nw": ("nw/needle.cu", "", "2048 10"),
    "particlefilter-float": (
        "particlefilter/ex_particle_CUDA_float_seq.cu",
        "-DPROBE_FIXED_TIME",
        "-x 128 -y 128 -z 10 -np 1000",
    ),
    "particlefilter-naive": (
        "particlefilter/ex_particle_CUDA_naive_seq.cu",
        "-DPROBE_FIXED_TIME",
        "-x 128 -y 128 -z 10 -np 1000",
    ),
    "pathfinder": ("pathfinder/pathfinder.cu", "", ""),
    "srad_v1": ("srad/srad_v1/main.cu", "", "100 0.5 502 458"),
    "srad_v2": ("srad/srad_v2/srad.cu", "", "2048 2048 0 127 0 127 0.5 2"),
    "streamcluster": ("streamcluster/streamcluster_cuda.cu", "", ""),
}


def _write_rodinia_inputs(work: Path) -> None:
    """Random ones of the usual sizes, as Rodinia's data is a download of its own."""
    chance, nodes, degree = np.random.default_rng(0), 65536, 6
    graph = [str(nodes), *(f"{node * degree} {degree}" for node in range(nodes)), "0"]
    graph += [
        str(nodes * degree),
        *(f"{to} 1" for to in chance.integers(nodes, size=nodes * degree)),
    ]
    places = chance.uniform(7, 70, (42764, 2))
    storms = (f"{'1992  3 22  0  7 ALBERTO':<27}{a:5.1f}{b:6.1f}{'':10}" for a, b in places)
    files = {
        "cuda/bfs/graph.txt": graph,
        "cuda/nn/storms.txt": ["storms.db"],
        "cuda/nn/storms.db": storms,
        "data/srad/image.pgm": [
            "P2",
            "458 502",
            "255",
            *map(str, chance.integers(256, size=229916)),
        ],
    }
    for name, lines in files.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_text("\n".join(lines) + "\n")


def rodinia(checkout: Path, work: Path) -> Iterator[Case]:
    """github.com/yuhc/gpu-rodinia (3.1). Every byte copied from the GPU must stay the same."""
    if not (checkout / "cuda/bfs/bfs.cu").exists():
        sys.exit(f"{checkout}: has no cuda/bfs/bfs.cu. Give a checkout of Rodinia.")
    shutil.copytree(checkout / "cuda", work / "cuda", dirs_exist_ok=True)
    _write_rodinia_inputs(work)
    for name, (source, words, arguments) in RODINIA.items():
        run = arguments and f"{PROBED} {arguments}"
        flags = [*PROBE, "-w", *words.split()]
        yield Case(name, work / "cuda" / source, flags, run, None, ("--dtype=uint8",))


def knn(checkout: Path, work: Path) -> Iterator[Case]:
    """github.com/vincentfpgarcia/kNN-CUDA with its own test, less the search on the CPU."""
    if not (checkout / "code/knncuda.cu").exists():
        sys.exit(f"{checkout}: has no code/knncuda.cu. Give a checkout of kNN-CUDA.")
    folder = Path(shutil.copytree(checkout / "code", work / "code", dirs_exist_ok=True))
    test = (folder / "test.cpp").read_text().replace("if (!knn_c(", "if (false && !knn_c(")
    test = re.sub(r'.*"knn_c", .*', "", test).replace(" 100);", ' atoi(getenv("SEARCHES")));')
    (folder / "test.cpp").write_text(test.replace("= 16384;", '= atoi(getenv("POINTS"));'))
    # As its build would write it. It shows that no other file launches the kernels.
    names = ("knncuda.cu", "test.cpp")
    commands = [{"directory": ".", "file": name, "command": f"nvcc -c {name}"} for name in names]
    (folder / "compile_commands.json").write_text(json.dumps(commands))
    flags = [*PROBE, "-DPROBE_FIXED_TIME", "-DPROBE_COPY_ROWS", "test.cpp", "-lcublas"]
    short, small, whole = (
        PROBED.replace("env", f"env SEARCHES={searches} POINTS={points}")
        for searches, points in ((1, 16384), (1, 64), (10, 16384))
    )
    options = ("--dtype=uint8",)
    yield Case("kNN", folder / names[0], flags, short, None, options, {}, small, whole)


def relax(_: Path, work: Path) -> Iterator[Case]:
    """Only the best rewrite of a kernel is confirmed, so each kind runs alone."""
    run, small = (f"{{program}} {{output}} {n}" for n in ("3 270336 1000 67584", "1 600 300 700"))
    for kind in ("register", "rows", "preload", "warps", "blocks"):
        (work / kind).mkdir(parents=True, exist_ok=True)
        source = Path(shutil.copy(HERE / "relax.cu", work / kind))
        flags = ["-DSUM_IN_MEMORY"] * (kind == "register")
        options = (f"--rewrite={kind}", "--dtype=float32")
        clock = ReportedTime(r"{kernel}: (\S+) ms")
        yield Case(f"relax-{kind}", source, flags, run, clock, options, small_run=small)


SUITES = {suite.__name__: suite for suite in (polybench, rodinia, knn, relax)}
