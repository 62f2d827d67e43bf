"""What the timer and the profilers add to a GPU program's main loop, beside plain activity tracing.

    python benchmarks/gpu_overhead.py --reported-time 'main loop: (\\S+)' -- COMMAND

The ways take turns, and the program's own clock judges them. The back ends must be built, as after
any `phasepoint run` of a CUDA program.
"""

import argparse
import os
import re
import statistics
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from phasepoint.backends import BACKENDS
from phasepoint.backends.base import Launch
from phasepoint.backends.cupti import link_flags
from phasepoint.host.toolchain import read_tool, run_tool

ON_GPU = ("markers", "cupti")
WAYS = {
    "bare": ((), None),
    "tracing": ((), None),
    "timer": (ON_GPU, None),
    "bursts": (ON_GPU, "bursts"),
    "joint": ((*ON_GPU, "native"), "bursts"),
    "exact": (ON_GPU, "instructions"),
}
"""Each one's back ends and `gpu_counts`."""


def build_floor(tools: Path, library: Path) -> None:
    compiler, kit = (read_tool(tools / f"tools/{name}.json") for name in ("compiler", "cupti"))
    source = Path(__file__).with_name("gpu") / "floor.cpp"
    flags = ["-O2", "-shared", "-fPIC", *link_flags(kit)]
    run_tool([compiler.find("bin/g++"), source, "-o", library, *flags])


def main_loop_s(args: argparse.Namespace, way: str, floor: Path) -> float:
    backends, counts = WAYS[way]
    with TemporaryDirectory() as traces:
        options = {"gpu_counts": counts} if counts else {}
        launch = Launch(Path(traces), bool(counts), options, os.environ)
        for name in backends:
            BACKENDS[name](args.tools.absolute() / "native" / name).wrap(launch)
        if way == "tracing":
            launch.variables["CUDA_INJECTION64_PATH"] = str(floor)
        done = subprocess.run(
            [*launch.wrappers, *args.command],
            env=os.environ | launch.variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    if done.returncode or not (found := args.reported_time.findall(done.stdout)):
        raise SystemExit(f"The run with {way} failed:\n{done.stdout[-2000:]}")
    return float(found[-1])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--reported-time", type=re.compile, required=True, metavar="REGEX")
    parser.add_argument("--tools", type=Path, default=Path(".phasepoint"))
    parser.add_argument("--ways", nargs="+", choices=list(WAYS)[1:], default=list(WAYS)[1:-1])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    times: dict[str, list[float]] = {way: [] for way in ("bare", *args.ways)}
    with TemporaryDirectory() as scratch:
        build_floor(args.tools, floor := Path(scratch, "floor.so"))
        for number in range(args.rounds):
            for way in list(times)[:: (-1) ** number]:
                times[way].append(main_loop_s(args, way, floor))
    bare = statistics.median(times["bare"])
    for way, own in times.items():
        print(f"{way:>8} {statistics.median(own) / bare:6.3f}×", *(f"{s:7.3f} s" for s in own))


if __name__ == "__main__":
    main()
