"""`alternatives.csv`: the selections of other methods and sizes, a row for each region."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from phasepoint.formats.regions import REQUIRED, Region
from phasepoint.support.errors import InputError
from phasepoint.support.files import check_version, write_text

FORMAT_VERSION = 1
_KEY = ["method", "regions_asked", "seed"]


@dataclass(frozen=True)
class Alternative:
    method: str
    regions_asked: int
    seed: int
    regions: Sequence[Region]


def write_alternatives(path: Path, alternatives: Sequence[Alternative]) -> None:
    rows = [
        [getattr(alternative, name) for name in _KEY] + [getattr(region, name) for name in REQUIRED]
        for alternative in alternatives
        for region in alternative.regions
    ]
    table = pd.DataFrame(rows, columns=[*_KEY, *REQUIRED]).assign(format_version=FORMAT_VERSION)
    write_text(path, table.to_csv(index=False, lineterminator="\n"))


def read_alternatives(path: Path) -> list[Alternative]:
    try:
        table = pd.read_csv(path)
        check_version(path, int(table["format_version"].max()), FORMAT_VERSION)
        return [
            Alternative(
                str(rows["method"].iloc[0]),
                int(rows["regions_asked"].iloc[0]),
                int(rows["seed"].iloc[0]),
                [Region(*row) for row in rows[list(REQUIRED)].itertuples(index=False)],
            )
            for _, rows in table.groupby(_KEY, sort=False)
        ]
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: not a file from `phasepoint compare` ({error})") from error
