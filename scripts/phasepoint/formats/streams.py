"""Vectors in memory, and `vectors.npz`, the compact file that holds them (docs/formats.md)."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_path, check_version

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Stream:
    """One processor's instruction counts: a row per slice, a column per basic block.

    The pipeline's streams are `cpu` and `gpu`, with uint64 counts; text files give float64.
    """

    name: str
    counts: csr_array

    @property
    def slices(self) -> int:
        return int(self.counts.shape[0])

    def instructions(self) -> NDArray[np.float64]:
        """Each slice's total."""
        return np.asarray(self.counts.sum(axis=1), dtype=np.float64)


def write_npz(path: Path, streams: Sequence[Stream]) -> None:
    arrays: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "streams": [stream.name for stream in streams],
    }
    for stream in streams:
        for part in ("shape", "indptr", "indices", "data"):
            arrays[f"{stream.name}.{part}"] = getattr(stream.counts, part)
    # As numpy.savez_compressed, which offers no faster level.
    with (
        atomic_path(path) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, np.asarray(array), allow_pickle=False)


def read_npz(path: Path) -> list[Stream]:
    try:
        with np.load(path) as arrays:
            check_version(path, arrays["format_version"].item(), FORMAT_VERSION)
            return [
                Stream(
                    name,
                    csr_array(
                        tuple(arrays[f"{name}.{part}"] for part in ("data", "indices", "indptr")),
                        shape=tuple(arrays[f"{name}.shape"]),
                    ),
                )
                for name in arrays["streams"].tolist()
            ]
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise InputError(f"{path}: not a whole phasepoint vectors file ({error})") from error
