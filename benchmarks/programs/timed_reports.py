"""A timed report for each real program of programs.yaml, from plain `phasepoint run`.

Options that this script does not know, such as --runs=3, go to `phasepoint run`. Use an idle
machine. Errors are in percent; selection_accuracy.py gives their means over seeds.
"""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

import pandas as pd
from catalogue import add_program_arguments, commands
from phasepoint.formats.blocks import read_notes
from phasepoint.formats.runs import read_run
from phasepoint.formats.survey import read_survey
from phasepoint.support.files import read_json


def figures(results: Path) -> dict[str, object]:
    summary, survey = read_json(results / "summary.json", 1), read_survey(results / "survey.json")
    runs = [read_run(path.parent) for path in results.glob("timing/*/run.json")]
    bare = statistics.median(run.baseline.wall_ns for run in runs if run.baseline)
    score = summary["metrics"]["wall_ns"]
    return {
        "bare s": bare / 1e9,
        "markers": f"{survey.markers}, {len(survey.sites)} found",
        "slices": summary["slices"],
        "profiler": read_notes(results / "profile.json").sampling or "exact",
        "profile ÷ bare": read_run(results / "profile").duration.wall_ns / bare,
        "timed ÷ bare": statistics.median(run.duration.wall_ns for run in runs) / bare,
        "error": score["error_percent"],
        "without stalls": score["sampling_error_percent"],
        "noise": score["noise_percent"],
        "spread": score["spread_percent"],
        "transfer": score["transfer_error_percent"],
        "by function": score.get("transfer_by_function_percent"),
        "speed-up": score["speedup"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add_program_arguments(parser, scale=1)
    args, options = parser.parse_known_args()
    rows: dict[str, dict[str, object]] = {}
    for name, command in commands(args).items():
        run = [sys.executable, "-m", "phasepoint", "run", name, *options, "--", *command]
        results = args.folder / "results" / name
        if subprocess.run(run, cwd=args.folder, stdin=subprocess.DEVNULL).returncode:
            rows[name] = {"markers": "failed"}
        elif (results / "summary.json").exists():
            is_timed = read_json(results / "summary.json", 1)["metrics"]
            rows[name] = figures(results) if is_timed else {"markers": "none"}
    print(pd.DataFrame.from_dict(rows, orient="index").round(2).to_string())


if __name__ == "__main__":
    main()
