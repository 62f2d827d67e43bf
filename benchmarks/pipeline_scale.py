"""CPU time and peak memory of each of the pipeline's own steps, on a long GPU run.

    python benchmarks/pipeline_scale.py FOLDER --launches run1.csv.xz run2.csv.xz [--slices 1000000]

The tables are real runs of one program, with the columns kernel, blocks, threads and gpu_ns. They
are repeated to the length asked for, and written into FOLDER as the traces of a profile, two pilots
and five scoring runs: 0.8 GB for a million slices, with the results. The host's times and the
instruction counts are made up. Every step then runs as its rule runs it.
"""

import argparse
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

PILOTS, RUNS = ["pilot1", "pilot2"], ["run1", "run2", "run3", "run4", "run5"]
CUDA_SOURCE, LAUNCH_NS, NAME_BYTES = 3, 4000, 150
AS_RULE = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
"""Snakemake sets these to a rule's threads."""


def write_stamps(folder: Path, names: list[str], kernels: Any, gpu_ns: Any, wall_ns: Any) -> None:
    import numpy as np
    from phasepoint.formats.runs import Duration, Run, write_run
    from phasepoint.formats.stamps import HEADER, KERNEL_TIME, STAMP

    folder.mkdir(parents=True, exist_ok=True)
    records = np.zeros(len(kernels) + 3, STAMP)
    records[:1].view(HEADER)[["magic", "version", "rank"]] = b"PPMARKS", 1, -1
    records["tag"][2:-1] = CUDA_SOURCE << 24 | kernels
    records["launch"][2:-1] = launches = np.arange(len(kernels))
    ends = np.cumsum(np.r_[1, wall_ns, LAUNCH_NS])
    records["wall_ns"][1:], records["tsc_ticks"][1:] = ends, 3 * ends
    records.tofile(folder / "1.marks")
    np.rec.fromarrays([launches, gpu_ns], KERNEL_TIME).tofile(folder / "1.kernels")
    (folder / "1.names").write_text("".join(f"{name:_<{NAME_BYTES}}\0" for name in names))
    write_run(folder, Run(Duration(int(ends[-1])), ["markers", "cupti"], {}, {}))


def write_counts(path: Path, names: list[str], kernels: Any, warps: Any, entries: int) -> None:
    import numpy as np

    def record(kind: int, body: bytes) -> bytes:
        return np.array([kind, len(body)], "<u4").tobytes() + body

    layout = [("kind", "<u4"), ("size", "<u4"), ("slice", "<u8"), ("entry", "<u4,<u8", entries)]
    slices = np.zeros(len(kernels), layout)
    slices["kind"], slices["size"], slices["slice"] = 3, 8 + 12 * entries, np.arange(len(kernels))
    slices["entry"]["f0"] = entries * kernels[:, None] + np.arange(entries)
    slices["entry"]["f1"] = warps[:, None] * (1 + np.arange(entries))
    with path.open("wb") as file:
        file.write(b"PPCOUNTS\1\0\0\0" + record(4, (1).to_bytes(8, "little")))
        for number, name in enumerate(names):
            file.write(record(1, name.encode()))
            for block in range(entries):
                fields = number, number, 256 * block, 0, 256, 16, 0, 0
                file.write(record(2, np.array(fields, "<u4").tobytes()))
        slices.tofile(file)
        file.write(record(5, b""))


def write_traces(args: argparse.Namespace) -> None:
    import numpy as np
    import pandas as pd

    tables = [pd.read_csv(path) for path in args.launches]
    kernels, names = pd.factorize(tables[0]["kernel"])
    kernels, random = np.resize(kernels, args.slices), np.random.default_rng(0)
    for number, name in enumerate(["profile", *(f"timing/{run}" for run in PILOTS + RUNS)]):
        gpu_ns = np.resize(tables[number % len(tables)]["gpu_ns"], args.slices)
        gpu_ns = np.ceil(gpu_ns * random.uniform(0.98, 1.02, args.slices)).astype(np.int64)
        wall_ns = gpu_ns + (LAUNCH_NS * random.uniform(0.8, 1.2, args.slices)).astype(np.int64)
        write_stamps(args.folder / name, list(names), kernels, gpu_ns, wall_ns)
    warps = np.resize(-(-tables[0]["threads"] // 32) * tables[0]["blocks"], args.slices)
    write_counts(args.folder / "profile/1.gpu", list(names), kernels, warps, args.entries)
    (args.folder / "workload.json").touch()


def steps() -> Iterator[str]:
    pilots, runs = (" ".join(f"timing/{r}.parquet" for r in each) for each in (PILOTS, RUNS))
    markers, vectors = "--markers slices.parquet", "--vectors vectors.npz"
    described = "--blocks blocks.csv.gz --notes profile.json"
    yield "aggregate --profile profile --output ."
    for run in PILOTS + RUNS:
        outputs = f"timing/{run}.parquet timing/{run}.csv"
        yield f"match --timing timing/{run} --profile profile {markers} --output {outputs}"
    yield f"window {markers} {vectors} {described} --runs {pilots} --output window.json"
    markers += " --window window.json"
    for metric, at in (("wall_ns", ""), ("gpu_ns", "gpu_ns/")):
        seen = f"{vectors} {markers} --pilot {pilots} --metric {metric}"
        timed = f"--regions {at}regions.csv --measurements {runs} --metric {metric}"
        yield f"select {seen} --phases {at}phases.csv --output {at}regions.csv"
        yield f"compare {seen} --output {at}alternatives.csv"
        yield f"extrapolate {timed} --repeats --output {at}estimate.json"
        yield f"score {timed} {markers} --alternatives {at}alternatives.csv --output {at}score.json"
    yield (
        f"report {vectors} {markers} {described} --profile profile --phases phases.csv "
        f"--regions regions.csv gpu_ns/regions.csv --estimates score.json gpu_ns/score.json "
        f"--measurements {runs} --summary summary.json --output report.html"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="its traces are used again, if it has any")
    parser.add_argument("--launches", type=Path, nargs="+", required=True)
    parser.add_argument("--slices", type=int, default=1_000_000)
    parser.add_argument("--entries", type=int, default=4, help="basic blocks that a launch runs")
    parser.add_argument("--only", nargs="+", metavar="STEP", help="after a run of them all")
    args = parser.parse_args()
    if not (args.folder / "workload.json").exists():
        # A child's peak memory starts from its parent's, so this process stays small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_traces, args).result()

    costs: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for words in map(str.split, steps()):
        if args.only and words[0] not in args.only:
            continue
        command = [sys.executable, "-m", "phasepoint", *words]
        child = subprocess.Popen(command, cwd=args.folder, env=AS_RULE, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"failed: {' '.join(command)}")
        seconds, gib = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20
        print(f"{words[0]:12} {seconds:6.1f} s {gib:5.2f} GiB", file=sys.stderr, flush=True)
        for name in (words[0], "all"):
            costs[name].append((seconds, gib))
    print("| Step | Calls | CPU seconds | Peak GiB |\n|---|---|---|---|")
    for name in sorted(costs, key=lambda name: name == "all"):
        times, peaks = zip(*costs[name], strict=True)
        print(f"| {name} | {len(times)} | {sum(times):.1f} | {max(peaks):.2f} |")
    if (page := args.folder / "report.html").exists():
        print(f"The report has {page.stat().st_size / 1e6:.2f} MB.")


if __name__ == "__main__":
    main()
