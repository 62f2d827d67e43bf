"""A program's numbers, from WAV, npy, text or raw binary."""

import re
import struct
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasepoint.companions.checks.execution import Finished, Invocation
from phasepoint.companions.checks.status import CheckError, Status

MAX_BYTES = 2**31
DTYPES = (
    "float16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
)
_RAW_SUFFIXES = {".f32": "float32", ".f64": "float64"}
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# An index in `y[3]` and a number before a colon name a value; they are not values.
_LABEL = re.compile(r"[A-Za-z_]\w*(?:\[[\d, ]*\])+|[A-Za-z_]\w*\([\d, ]*\)(?= *[=:])|[^\s,;:]+:")
_SEPARATORS = re.compile(r"""[\s,;=|()\[\]{}"']+""")
_NUMBER = re.compile(
    r"([-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?|nan|inf(?:inity)?))\.?"
    r"|([-+]?\d*\.\d+(?:e[-+]?\d+)?)[a-zµ%/]+",
    re.IGNORECASE | re.ASCII,
)
_HEXADECIMAL = re.compile(r"[-+]?0x[\da-f]+\.?[\da-f]*p[-+]?\d+", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?<![\d.])\d+,0\d+|\d+,\d+[;\t ]+-?\d+,\d+")


@dataclass(frozen=True)
class Output:
    values: NDArray[Any]
    rate: int | None = None
    """Of audio, whose values are frames by channels at a full scale of 1."""
    typed: bool = True
    """False for text of no stated type, where a unit in the last place means nothing."""


@dataclass(frozen=True)
class OutputFormat:
    suffix: str = ".out"
    dtype: str | None = None
    ignore: tuple[str, ...] = ()
    """Patterns of lines that hold no results, such as a time."""


def parse_text(text: str, form: OutputFormat) -> Output:
    text = _TERMINAL_COLOUR.sub("", text).replace("−", "-")
    for pattern in form.ignore:
        text = re.sub(rf"(?m)^[^\n]*?(?:{pattern})[^\n]*", "", text)
    if "." not in text and (comma := _DECIMAL_COMMA.search(text)):
        raise CheckError(
            Status.ERROR,
            f"wrote `{comma[0]}`, where a comma may be a decimal mark or a separator. "
            "Print with a decimal point (LC_ALL=C), or one number a line.",
        )
    numbers = []
    for word in _SEPARATORS.split(_LABEL.sub(" ", text) if re.search(r"[:(\[]", text) else text):
        if match := _NUMBER.fullmatch(word):
            numbers.append((match[1] or match[2]).lower().replace("d", "e"))
        elif _HEXADECIMAL.fullmatch(word):
            numbers.append(repr(float.fromhex(word)))
    # Checksums and counts can exceed the 53 bits of a double.
    if not form.dtype and all(len(n) <= 20 and n.lstrip("+-").isdigit() for n in numbers):
        return Output(np.array(numbers, dtype=np.longdouble), typed=False)
    values = np.array(numbers, dtype=np.float64)
    if form.dtype and form.dtype.startswith("float"):
        return Output(values.astype(form.dtype))
    return Output(values, typed=False)


def _read_wav(path: Path) -> Output:
    from scipy.io import wavfile

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "Reached EOF prematurely")
        rate, samples = wavfile.read(path)
    if samples.dtype.kind != "f":
        full_scale = 2.0 ** (8 * samples.itemsize - 1)
        samples = samples / full_scale - (samples.dtype.kind == "u")
    return Output(samples if samples.ndim == 2 else samples[:, np.newaxis], rate)


def _read_npy(path: Path) -> Output:
    values = np.load(path)
    if values.dtype.kind == "c":
        values = np.stack([values.real, values.imag], axis=-1)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"its type is {values.dtype}, not numbers")
    return Output(np.atleast_1d(values).astype(values.dtype.newbyteorder("="), copy=False))


def _read_raw(path: Path, dtype: str | None) -> Output:
    if dtype is None:
        raise CheckError(
            Status.ERROR,
            "wrote neither UTF-8 text, WAV nor npy. For raw numbers give their dtype, "
            "such as float32 or float64: it is never guessed.",
        )
    if (size := path.stat().st_size) % np.dtype(dtype).itemsize:
        raise CheckError(Status.FAIL, f"wrote {size:,} bytes, not a whole number of {dtype}")
    return Output(np.fromfile(path, dtype))


def read_output(path: Path, form: OutputFormat) -> Output:
    if not path.is_file():
        raise CheckError(Status.FAIL, f"wrote no {path.name} at the path that {{output}} gave it")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise CheckError(Status.ERROR, f"wrote {size:,} bytes; at most 2 GiB can be compared")
    with path.open("rb") as file:
        head = file.read(65536)
    try:
        if head[:4] in (b"RIFF", b"RIFX", b"RF64"):
            return _read_wav(path)
        if head.startswith(b"\x93NUMPY"):
            return _read_npy(path)
    except (ValueError, EOFError, UnboundLocalError, UserWarning, struct.error) as error:
        raise CheckError(Status.FAIL, f"wrote a damaged file ({error})") from error
    dtype = form.dtype or _RAW_SUFFIXES.get(path.suffix)
    undecodable = "\ufffd" in head.decode(errors="replace")[:-1]
    if _CONTROL_BYTE.search(head) or (dtype and undecodable):
        return _read_raw(path, dtype)
    return parse_text(path.read_text("utf-8-sig", "replace"), form)


def produce(command: Invocation, form: OutputFormat, stem: Path) -> tuple[Output, Path, Finished]:
    """Run the command and read what this very run wrote: `{output}`, or else its stdout."""
    to_file = command.uses("output")
    path = stem.with_name(stem.name + (form.suffix if to_file else ".txt")).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    finished = command.fill(output=path).run()
    if not to_file:
        path.write_text(finished.stdout, encoding="utf-8")
    return read_output(path, form), path, finished
