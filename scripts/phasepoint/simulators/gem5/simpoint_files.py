"""SimPoint's simpoints and weights files, read as regions."""

import re
from pathlib import Path

from phasepoint.formats.regions import Region
from phasepoint.support.errors import InputError
from phasepoint.support.text import open_text

_INTERVAL = r"\d{1,15}"
_WEIGHT = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?"


def _by_cluster(path: Path, value: str, meaning: str) -> dict[int, str]:
    values: dict[int, str] = {}
    with open_text(path) as file:
        for number, line in enumerate(map(str.strip, file), 1):
            if not line or line.startswith("#"):
                continue
            if not (row := re.fullmatch(rf"({value})(?:(?:\s+|\s*[,;]\s+|;)(\d{{1,9}}))?", line)):
                raise InputError(
                    f"{path}, line {number}: is {line[:60]!r}, but must be {meaning}, a blank "
                    "and a cluster's number."
                )
            # Lists made by hand leave the clusters out, and are paired by line.
            cluster = int(row[2]) if row[2] else len(values)
            if cluster in values:
                raise InputError(f"{path}, line {number}: cluster {cluster} is listed twice.")
            values[cluster] = row[1]
    if not values:
        raise InputError(f"{path}: is empty. Expected {meaning} on each line.")
    return values


def read_simpoints(simpoints: Path, weights: Path, interval: int | None) -> list[Region]:
    """The files do not say how long the run is, so the multipliers are the weights."""
    points = _by_cluster(simpoints, _INTERVAL, "an interval's number")
    shares = _by_cluster(weights, _WEIGHT, "a weight")
    if lone := sorted(points.keys() ^ shares.keys()):
        lacking, other = (weights, simpoints) if lone[0] in points else (simpoints, weights)
        raise InputError(
            f"{lacking}: lacks cluster {lone[0]}, which {other} has. Both files must be whole, "
            "and from one run of SimPoint."
        )
    rows = [(cluster, int(at), float(shares[cluster])) for cluster, at in points.items()]
    return [
        Region(cluster, at, at, weight, weight, interval=interval, unscaled=1)
        for cluster, at, weight in rows
    ]
