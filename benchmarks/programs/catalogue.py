"""The commands of programs.yaml, with the user's programs and the inputs put in."""

import argparse
import shlex
from pathlib import Path

import yaml
from made_inputs import MAKERS
from phasepoint.support.arguments import key_and_value
from phasepoint.support.files import atomic_path

HERE = Path(__file__).resolve().parent
PROGRAMS = yaml.safe_load((HERE / "programs.yaml").read_text())


def add_program_arguments(parser: argparse.ArgumentParser, scale: float) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(PROGRAMS)}")
    parser.add_argument("--folder", type=Path, required=True, help="for inputs and results")
    parser.add_argument("--scale", type=float, default=scale, help="times each program's size")
    parser.add_argument(
        "--given",
        type=key_and_value,
        action="append",
        default=[],
        metavar="WORD=PATH",
        help="CG: NAS CG of class B, with OpenMP. LULESH: built with -march=native. SOURCES: C++ "
        "files to compile. PYTHON: with PyTorch and scikit-learn. GMX, TPR: GROMACS and its input",
    )


def _input(folder: Path, kind: str, size: int) -> str:
    make, suffix = MAKERS[kind]
    if not (path := folder / f"{kind}-{size}{suffix}").exists():
        with atomic_path(path) as scratch:
            make(scratch, size)
    return path.name


def commands(args: argparse.Namespace) -> dict[str, list[str]]:
    """They run in `args.folder`. A program whose words were not all given is left out."""
    args.folder.mkdir(parents=True, exist_ok=True)
    given, found = dict(args.given), {}
    for name in args.names or PROGRAMS:
        program = PROGRAMS[name]
        words = shlex.split(program["command"])
        if lacking := [w for w in words if w.isalpha() and w.isupper() and w not in given]:
            print(f"{name} is left out: it needs --given {lacking[0]}=PATH")
            continue
        size = max(1, round(program.get("size", 0) * args.scale))
        made = _input(args.folder, program["input"], size) if "input" in program else None
        found[name] = [
            part
            for word in words
            for part in (
                shlex.split(given[word])
                if word in given
                else [word.format(here=HERE, size=size, input=made)]
            )
        ]
    return found
