"""Names as people read them."""

import ctypes
import re
from functools import cache

from phasepoint.support.pages import duration

METRICS = {"wall_ns": "wall time", "gpu_ns": "GPU time"}
METHODS = {
    "pilot": "With a pilot",
    "vectors-only": "Vectors only",
    "cpu-only": "CPU vectors only",
    "gpu-only": "GPU vectors only",
    "simpoint": "SimPoint 3.2",
    "random": "Random sampling",
}


def metric_name(metric: str) -> str:
    return METRICS.get(metric, metric)


def stream_name(stream: str) -> str:
    return stream.upper() if stream in ("cpu", "gpu") else stream


def work_name(stream: str, cpu_unit: str) -> str:
    """What a stream's vectors hold."""
    sampled = stream == "cpu" and cpu_unit != "instructions"
    return cpu_unit if sampled else f"{stream_name(stream)} instructions"


def work_amount(stream: str, cpu_unit: str, value: float) -> str:
    sampled = stream == "cpu" and cpu_unit != "instructions"
    return duration(value) if sampled else f"{int(value):,}"


def amount(metric: str, value: float) -> str:
    return duration(value) if metric.endswith("_ns") else f"{value:,.6g}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


@cache
def demangle(symbol: str) -> str:
    if not symbol.startswith("_Z"):
        return symbol
    # GCC appends suffixes such as ._omp_fn.0, which the demangler does not all know.
    name, dot, suffix = symbol.partition(".")
    runtime = ctypes.CDLL("libstdc++.so.6")
    function = runtime["__cxa_demangle"]
    function.restype = ctypes.c_void_p
    address = function(name.encode(), None, None, None)
    if not address:
        return symbol
    text = ctypes.string_at(address).decode(errors="replace")
    runtime.free(ctypes.c_void_p(address))
    return f"{text} [{suffix}]" if dot else text


@cache
def brief(symbol: str) -> str:
    """Demangled, without the return type, template arguments and parameters."""
    name = symbol.partition(".")[0]
    text = demangle(name)
    if text == name:
        return symbol
    text = text.replace("(anonymous namespace)::", "")
    inner = re.compile(r"<[^<>]*>|\([^()]*\)")
    while inner.search(text):
        text = inner.sub("", text)
    text = text.replace(" const", "")
    return text if "operator" in text else text.rpartition(" ")[2]


def describe_machine(hardware: dict[str, str]) -> str:
    return ", ".join(f"{v} cores" if key == "Cores" else v for key, v in hardware.items())
