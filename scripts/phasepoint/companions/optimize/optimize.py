"""`phasepoint optimize`: plan the rewrites, try them if told how, and print the diff."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from phasepoint.companions.optimize import options
from phasepoint.companions.optimize.account import FORMAT_VERSION, Account
from phasepoint.companions.optimize.edits import apply, unified_diff
from phasepoint.companions.optimize.parsing import parse
from phasepoint.companions.optimize.planning import KINDS, Plan, make_plan
from phasepoint.companions.optimize.prediction import Profile, read_profile
from phasepoint.companions.optimize.project import DIFF, find_database
from phasepoint.companions.optimize.tree import File, Source
from phasepoint.companions.optimize.trials import Recipe, Trials
from phasepoint.companions.optimize.tuning import Outcome, Tuner, Verdict
from phasepoint.companions.optimize.whole_run import whole_run_gains
from phasepoint.host.gpus import visible_gpus
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_directory, write_json, write_text

register_parser = options.add_options


def _by_share(plan: Plan, profile: Profile, folder: Path) -> dict[str, float]:
    """Put the plan's kernels in order of their share, and drop those that never ran."""
    shares = {name: profile.share(name) for name in plan.kernels.values()}
    if not any(shares.values()):
        raise InputError(f"{folder}: launches none of {', '.join(shares)}. Is it this program's?")
    ranked = sorted(plan.kernels.items(), key=lambda kernel: -shares[kernel[1]])
    plan.kernels = {place: name for place, name in ranked if shares[name]}
    plan.rewrites = [r for place in plan.kernels for r in plan.rewrites if r.place == place]
    return {name: shares[name] for _, name in ranked}


def _untried(plan: Plan, named: bool) -> Outcome:
    """Where rewrites are named, each kernel gets its first candidate with the most of them."""
    ranked = sorted(plan.rewrites, key=lambda rewrite: -rewrite.kind.count("+"))
    chosen = {rewrite.place: rewrite for rewrite in reversed(ranked) if named}.values()
    verdicts = {
        rewrite: Verdict("proposed" if rewrite in chosen else "candidate", "not tried")
        for rewrite in plan.rewrites
    }
    return Outcome(tuple(chosen), verdicts)


def _try_rewrites(
    args: argparse.Namespace,
    source: Source,
    recipe: Recipe,
    profile: Profile | None,
    account: Account,
) -> None:
    plan = account.plan
    whole = options.chosen_command(args, "whole_run", "program") if args.whole_run else recipe.run
    with tempfile.TemporaryDirectory(prefix="phasepoint-") as folder:
        trials = Trials(source, recipe, Path(folder))
        tuner = Tuner(trials, args.runs, 1 + args.min_gain / 100)
        outcome = account.outcome = tuner.tune(plan.kernels, plan.rewrites)
        if profile and outcome.kept:
            clock = recipe.time_of_all(plan.kernels.values())
            account.whole_run = whole_run_gains(profile, trials, outcome, whole, args.runs, clock)
    account.judged_by = "kernel" if recipe.reported or recipe.timer else "process"
    account.sanitized = bool(recipe.sanitizer and outcome.kept)
    account.limitations = trials.limitations
    account.gpus = visible_gpus()


def _optimize(args: argparse.Namespace) -> tuple[Account, Source]:
    recipe, hardware = options.chosen_recipe(args), options.chosen_hardware(args)
    profile = read_profile(args.profile) if args.profile else None
    database = find_database(args.source, args.compile_commands)
    flags = [*(database.flags if database else [])]
    flags += options.parser_flags(recipe.build.words if recipe else [])
    flags += getattr(args, "command", [])
    source = parse(args.source, flags)
    for file in source.files if args.output else []:
        if file.path.resolve().is_relative_to(args.output.resolve()):
            raise InputError(
                f"{args.output}: holds {file.path}, and would be replaced. Name another."
            )
    kinds = [kind for kind in KINDS if kind in (args.rewrite or KINDS)]
    per_thread = [args.prdsize] if args.prdsize else [1, 4]
    plan = make_plan(source, hardware, kinds, per_thread, database.files if database else ())
    shares = _by_share(plan, profile, args.profile) if profile else {}
    account = Account(
        args.source, hardware, plan, _untried(plan, bool(args.rewrite)), shares=shares
    )
    account.database = database.path if database else None
    account.trying_command = options.trying_command(args, flags)
    if recipe and plan.rewrites:
        _try_rewrites(args, source, recipe, profile, account)
    return account, source


def _beside(main: File, file: File) -> Path:
    """The way from the compiled file to another, with `_` for each step up."""
    parts = Path(os.path.relpath(file.path, main.path.parent)).parts
    return Path(*("_" if part == ".." else part for part in parts))


def _answer(args: argparse.Namespace, folder: Path | None) -> None:
    account, source = _optimize(args)
    texts, main = apply(source, account.outcome.kept), source.files[0]
    diff = unified_diff(source, texts)
    said = "".join(f"{line}\n" for line in account.lines())
    if folder:
        for file, text in ({main: source.text[: main.end]} | texts).items():
            copy = folder / _beside(main, file)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(text.encode("latin-1"))
        (folder / DIFF).write_bytes(diff)
        write_text(folder / "report.txt", said)
        write_json(folder / "report.json", FORMAT_VERSION, account.document())
    else:
        sys.stdout.buffer.write(diff)
        sys.stdout.flush()
    sys.stderr.write(said)


def run(args: argparse.Namespace) -> None:
    if not args.output:
        _answer(args, None)
        return
    if args.source.resolve().is_relative_to(args.output.resolve()):
        raise InputError(
            f"{args.output}: holds {args.source}, and would be replaced. Name another."
        )
    with atomic_directory(args.output, DIFF) as folder:
        _answer(args, folder)
