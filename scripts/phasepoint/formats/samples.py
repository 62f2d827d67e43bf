"""`samples.npz`: a native profile's samples of the program's work (docs/formats.md)."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phasepoint.support.errors import InputError
from phasepoint.support.files import check_version

FORMAT_VERSION = 1
FILE = "samples.npz"
_PIECES = {"module": str, "function": str, "offset": np.int64}
_TAKEN = ("ns", "weight", "piece", "thread", "rank")


@dataclass(frozen=True)
class Samples:
    means: str
    """`counters`, where a sample's weight is in instructions; else it is in nanoseconds."""
    pieces: pd.DataFrame
    """A row for each piece of a function that was sampled."""
    taken: pd.DataFrame
    """A row for each sample."""


def write_samples(profile: Path, samples: Samples) -> None:
    arrays: dict[str, Any] = {"format_version": FORMAT_VERSION, "means": samples.means}
    arrays |= {
        name: np.array(samples.pieces[name].tolist(), kind) for name, kind in _PIECES.items()
    }
    arrays |= {name: samples.taken[name].to_numpy() for name in _TAKEN}
    np.savez_compressed(profile / FILE, **arrays)


def read_samples(profile: Path) -> Samples | None:
    """None if the profile is not a native one."""
    if not (path := profile / FILE).exists():
        return None
    try:
        with np.load(path) as arrays:
            check_version(path, arrays["format_version"].item(), FORMAT_VERSION)
            pieces, taken = (pd.DataFrame({n: arrays[n] for n in ns}) for ns in (_PIECES, _TAKEN))
            return Samples(arrays["means"].item(), pieces, taken)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise InputError(f"{path}: is cut short or damaged. Profile the program again.") from error
