"""Time every rewrite of relax.cu at several sizes, and print each one's gain over the original.

Each version runs all sizes in one process, in turn with the others. Every output must be the
original's, bit for bit. Options are those of `phasepoint optimize`, --build among them.
"""

import argparse
import re
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from phasepoint.companions.checks.benchmarking import schedule
from phasepoint.companions.optimize import options
from phasepoint.companions.optimize.parsing import parse
from phasepoint.companions.optimize.planning import KINDS, make_plan
from phasepoint.companions.optimize.trials import ORIGINAL, Trials, Version

# Rows, columns and points. 33,792 threads are one block for each of an H100's 132 SMs.
SIZES = (
    "8192 1000 1024  33792 1000 8192  67584 1000 16896  135168 1000 33792 "
    "270336 1000 67584  270336 1024 135168  1081344 256 270336"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    options.add_options(parser)
    parser.add_argument("--sizes", default=SIZES, help="rows, columns and points, repeated")
    parser.add_argument("--steps", type=int, default=3, help="launches of a kernel in each run")
    parser.set_defaults(
        build="nvcc -O3 -arch=native {source} -o {program}", dtype="float32", runs=3
    )
    args = parser.parse_args()
    args.run = f"{{program}} {{output}} {args.steps} {args.sizes}"
    recipe = options.chosen_recipe(args)
    assert recipe
    source = parse(args.source, list(options.parser_flags(recipe.build.words)))
    rewrites = make_plan(source, options.chosen_hardware(args), KINDS, [1, 4]).rewrites
    versions: list[Version] = [ORIGINAL, *((rewrite,) for rewrite in rewrites)]
    times_ms: dict[tuple[Version, str], list[list[float]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        trials = Trials(source, recipe, Path(folder))
        trials.build(versions)
        for _, number in schedule([str(n) for n in range(len(versions))], args.runs):
            said = trials.checked_run(versions[int(number)], recipe.run).stdout
            for kernel in ("multiply", "attract"):
                found = re.findall(rf"{kernel}: (\S+) ms", said)
                times_ms[versions[int(number)], kernel].append([float(ms) for ms in found])

    sizes = np.array(args.sizes.split(), int).reshape(-1, 3)
    labels = {
        "multiply": [f"{rows:,} × {columns:,}" for rows, columns, _ in sizes],
        "attract": [f"{points:,}" for points in sizes[:, 2]],
    }
    for kernel, names in labels.items():
        original = np.median(times_ms[ORIGINAL, kernel], axis=0)
        columns = {kernel: names, "Original, ms": [f"{ms / args.steps:.3g}" for ms in original]}
        for rewrite in (rewrite for rewrite in rewrites if rewrite.kernel == kernel):
            gains = original / np.median(times_ms[(rewrite,), kernel], axis=0)
            columns[f"{rewrite.kind}, {rewrite.setting}"] = [f"{gain:.2f}" for gain in gains]
        for row in (columns, ["---"] * len(columns), *zip(*columns.values(), strict=True)):
            print(f"| {' | '.join(row)} |")
        print()
    spread = max(
        (np.ptp(runs, axis=0) / np.median(runs, axis=0)).max() for runs in times_ms.values()
    )
    print(f"Medians of {args.runs} runs, which differ by at most {spread:.1%}.")


if __name__ == "__main__":
    main()
