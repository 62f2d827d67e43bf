"""The JSON that PyTorch's profiler writes, read an event at a time since it may be gigabytes."""

import json
import math
import re
from array import array
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from phasepoint.formats.launches.trace import (
    Trace,
    in_launch_order,
    label_devices,
    refuse_too_many,
)
from phasepoint.support.errors import InputError
from phasepoint.support.text import open_text

SIGNATURE = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*[{\]])')
_CHUNK, _LONGEST_EVENT = 2**22, 2**26
_EVENTS = re.compile(r'\A\s*\[|"traceEvents"\s*:\s*\[')
_BETWEEN = re.compile(r"[\s,]*")
_STOPPED_EARLY = re.compile(r"stopped early\? = 1|Exceeded max GPU buffer")
_COPIES = {"gpu_memcpy", "gpu_memset", "memcpy", "memset"}
_UNDER_A_TICK_NS = 500
"""Older releases give whole microseconds, and 0 for a shorter kernel."""


def _check_metadata(path: Path, text: str) -> None:
    """`text` is the file without its events."""
    try:
        json.loads(text, strict=False)
    except ValueError:
        raise _cut(path) from None
    if _STOPPED_EARLY.search(text):
        raise InputError(
            f"{path}: the profiler's buffers filled up, so the trace is cut short. "
            "Profile fewer steps."
        )


def _cut(path: Path) -> InputError:
    return InputError(
        f"{path}: is cut short or damaged: it is not whole JSON. Copy it or export it again."
    )


def _events(path: Path, file: TextIO) -> Iterator[Any]:
    text = file.read(_CHUNK)
    if not (opening := _EVENTS.search(text)):
        _check_metadata(path, text + file.read(_LONGEST_EVENT))
        raise InputError(
            f"{path}: has no traceEvents near its start. Give the file that PyTorch's profiler "
            "writes with export_chrome_trace."
        )
    before, at = text[: opening.end()], opening.end()
    # The profiler leaves control characters in names as they are.
    decode = json.JSONDecoder(strict=False).raw_decode
    while True:
        at = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        if text.startswith("]", at):
            return _check_metadata(path, before + text[at:] + file.read(_LONGEST_EVENT))
        try:
            event, at = decode(text, at)
        except (ValueError, RecursionError):
            if len(text) - at > _LONGEST_EVENT or not (more := file.read(_CHUNK)):
                raise _cut(path) from None
            text, at = text[at:] + more, 0
        else:
            yield event


def _read(path: Path, file: TextIO) -> Trace:
    names: dict[str, int] = {}
    rows, copies = array("d"), 0.0
    threads_of_call = {}
    for event in _events(path, file):
        category, details = str(event.get("cat")).casefold(), event.get("args") or {}
        if category in _COPIES:
            copies += 1000 * event.get("dur", 0)
        if category != "kernel" and not (category == "cuda_runtime" and "grid" in details):
            continue
        call = details.get("correlation", 0)
        threads = math.prod([*details.get("grid", ()), *details.get("block", ())])
        if category != "kernel":
            # On AMD's GPUs it is the launching call that has the shape.
            threads_of_call[call] = threads
        elif event.get("ph", "X") == "X":
            kernel = names.setdefault(str(event["name"]), len(names))
            gpu = details.get("device", event["pid"] if isinstance(event.get("pid"), int) else 0)
            rows.extend((kernel, call, float(event["ts"]), float(event["dur"]), threads, gpu))
            refuse_too_many(path, len(rows) // 6)
    if not rows:
        raise InputError(
            f"{path}: has no kernel launches. Profile with ProfilerActivity.CUDA among the "
            "activities."
        )
    kernels, calls, starts, micros, sizes, gpus = np.frombuffer(rows).reshape(-1, 6).T
    if threads_of_call:
        sizes = np.maximum(sizes, [threads_of_call.get(call, 1) for call in calls.tolist()])
    times = np.rint(1000 * micros)
    times[(micros == 0) & (starts > 0)] = _UNDER_A_TICK_NS
    trace = Trace(path, "PyTorch's profiler", list(names), kernels.astype(np.int64), sizes, times)
    devices = label_devices(gpus.astype(np.int64), np.zeros(len(gpus)))
    trace = replace(trace, copies_ns=copies or None, starts_late=True)
    return in_launch_order(trace, (calls, starts), *devices, calls)


def read_kineto(path: Path) -> Trace:
    with open_text(path) as file:
        try:
            return _read(path, file)
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"{path}: has an event unlike those of PyTorch's profiler ({error!r}). "
                "Export it again."
            ) from None
