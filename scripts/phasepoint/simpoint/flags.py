"""SimPoint's flags, and the combinations that it refuses."""

import argparse
from collections.abc import Callable
from pathlib import Path

from phasepoint.support.errors import InputError

MAX_K = 5_000
NO_PROJECTION = "noProject"

LOADS = {
    "loadFVFile": "frequency vectors, plain or compressed",
    "loadVectorsTxtFmt": "projected vectors, as text",
    "loadVectorsBinFmt": "projected vectors, in binary",
    "loadProjMatrixTxtFmt": "a projection matrix, as text",
    "loadProjMatrixBinFmt": "a projection matrix, in binary",
    "loadInitCtrs": "the centres to start from",
    "loadInitLabels": "a label for each interval, to start from",
    "loadVectorWeights": "a weight for each interval; implies -fixedLength off",
}
SAVES = {
    "saveSimpoints": "each cluster's representative interval",
    "saveSimpointWeights": "each cluster's weight",
    "saveLabels": "each interval's cluster and distance from its centre",
    "saveInitCtrs": "the centres before k-means",
    "saveFinalCtrs": "the centres after k-means",
    "saveVectorWeights": "each interval's weight",
    "saveVectorsTxtFmt": "the projected vectors, as text",
    "saveVectorsBinFmt": "the projected vectors, in binary",
    "saveProjMatrixTxtFmt": "the projection matrix, as text",
    "saveProjMatrixBinFmt": "the projection matrix, in binary",
}

_PROJECTED = ("loadVectorsTxtFmt", "loadVectorsBinFmt")
_LOAD_MATRIX = ("loadProjMatrixTxtFmt", "loadProjMatrixBinFmt")
_SAVE_MATRIX = ("saveProjMatrixTxtFmt", "saveProjMatrixBinFmt")
_STARTS = ("loadInitCtrs", "loadInitLabels")
_CONFLICTS = (
    (_STARTS, ("k", "maxK", "numInitSeeds", "seedkm", "initkm", "bicThreshold", *_STARTS)),
    (_PROJECTED, ("dim", "seedproj", "numFVs", "FVDim", *_LOAD_MATRIX, *_SAVE_MATRIX)),
    (_LOAD_MATRIX, ("seedproj", *_LOAD_MATRIX)),
)
_NEEDS = {
    "numFVs": ("FVDim",),
    "FVDim": ("numFVs",),
    "seedsample": ("sampleSize",),
    "coveragePct": ("saveSimpoints", "saveSimpointWeights"),
    **dict.fromkeys(_PROJECTED, ("fixedLength",)),
}


def _integer(least: int, most: int = 2**31 - 1, word: str = "") -> Callable[[str], int | str]:
    def whole_number(text: str) -> int | str:
        if word and text == word:
            return word
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not between {least} and {most}")
        return int(text)

    return whole_number


def fraction(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def k_list(text: str) -> list[int]:
    """Empty for `search`."""
    values: list[int] = []
    for item in text.removesuffix(",").split(",") if text != "search" else ():
        numbers = [int(number) for number in item.split(":")]
        first, last = numbers[0], numbers[-1]
        step = abs(numbers[1]) if len(numbers) == 3 else 1
        if len(numbers) > 3 or not step or not 1 <= min(first, last) <= max(first, last) <= MAX_K:
            raise argparse.ArgumentTypeError(
                f"{item} is not k, first:last or first:step:last with k from 1 to {MAX_K}"
            )
        values += range(first, last + 1, step) if first <= last else range(first, last - 1, -step)
    return values


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False
    for title, files in (("files to read", LOADS), ("files to write", SAVES)):
        group = parser.add_argument_group(title)
        for name, meaning in files.items():
            group.add_argument(f"-{name}", type=Path, metavar="FILE", help=meaning)
    add = parser.add_argument
    add("-k", type=k_list, metavar="LIST", help="search (default), or a list such as 4,10:2:20")
    add("-maxK", type=_integer(1, MAX_K), metavar="K", help="the largest k to search")
    add(
        "-dim",
        type=_integer(1, word=NO_PROJECTION),
        metavar="N",
        help=f"dimensions to project to (15), or {NO_PROJECTION}",
    )
    add("-numInitSeeds", type=_integer(1), metavar="N", help="trials for each k (5)")
    add("-iters", type=_integer(0, word="off"), metavar="N", help="k-means updates (100), or off")
    add("-initkm", choices=("samp", "ff"), help="random centres (default), or furthest first")
    add("-bicThreshold", type=fraction, metavar="T", help="share of the best score to reach (0.9)")
    add("-fixedLength", choices=("on", "off"), help="on (default): intervals weigh the same")
    add("-coveragePct", type=fraction, metavar="P", help="also save the clusters that cover P")
    add("-sampleSize", type=_integer(-1), metavar="N", help="fit centres to N intervals (all)")
    add("-seedkm", type=int, metavar="SEED", help="for the initial centres (493575226)")
    add("-seedproj", type=int, metavar="SEED", help="for the projection (2042712918)")
    add("-seedsample", type=int, metavar="SEED", help="for the sample (385089224)")
    add("-saveAll", action="store_true", help="save every run, not only the best")
    add("-inputVectorsGzipped", action="store_true", help="not needed: compression is recognised")
    add("-numFVs", type=_integer(1), metavar="N", help="the expected number of intervals")
    add("-FVDim", type=_integer(1), metavar="N", help="the expected largest block id")
    add("-verbose", type=_integer(0), metavar="LEVEL", help="1 or more: print each trial's score")


def check_flags(args: argparse.Namespace) -> None:
    def given(*names: str) -> list[str]:
        return [name for name in names if getattr(args, name) is not None]

    if len(given("loadFVFile", *_PROJECTED)) != 1:
        raise InputError("give exactly one of -loadFVFile, -loadVectorsTxtFmt, -loadVectorsBinFmt.")
    for causes, others in _CONFLICTS:
        for cause in given(*causes):
            if clashing := [name for name in given(*others) if name != cause]:
                raise InputError(f"-{clashing[0]} has no effect with -{cause}. Leave one out.")
    if args.dim == NO_PROJECTION and (clashing := given("seedproj", *_SAVE_MATRIX)):
        raise InputError(f"-{clashing[0]} has no effect with -dim {NO_PROJECTION}. Leave one out.")
    for name in given(*_NEEDS):
        if not given(*_NEEDS[name]):
            raise InputError(f"-{name} needs -{' or -'.join(_NEEDS[name])} too.")
    if args.k and args.maxK:
        raise InputError("-maxK has no effect when -k lists the values to try. Leave one out.")
    if not (args.k or args.maxK or given(*_STARTS)):
        raise InputError("give -maxK, the largest number of clusters to search, or a list in -k.")
    named = {getattr(args, name).resolve(): name for name in given(*LOADS)}
    for name in given(*SAVES):
        path = getattr(args, name)
        other = named.setdefault(path.resolve(), name)
        if other != name and (path.is_file() or not path.exists()):
            raise InputError(f"-{name} would overwrite {path}, the file of -{other}.")
