"""A table with a launch to a row: of `nsys stats`, of rocprof, or a plain one."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phasepoint.formats.launches.cells import Cells
from phasepoint.formats.launches.columns import LINES_ABOVE_HEADER, find_header
from phasepoint.formats.launches.trace import (
    Floats,
    Integers,
    Trace,
    in_launch_order,
    label_devices,
)
from phasepoint.support.errors import InputError
from phasepoint.support.text import open_text

_COPY = re.compile(r"\[CUDA (mem|Unified Memory)", re.IGNORECASE)
_GRAPH = re.compile(r"\[.*graph.*\]", re.IGNORECASE)
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_NUMBER = re.compile(r".*\((\d{1,9})\)|(?:Agent )?(\d{1,20})(?:\.0)?")


def _times(cells: Cells) -> Floats:
    places, units = cells.header.places, cells.header.units
    if "time" in places:
        return np.asarray(cells.numbers(places["time"]) * units["time"], dtype=np.float64)
    for place in (places["start"], places["end"]):
        if len(cells.lines) and "e+" in (text := cells.text(place, 0)).casefold():
            raise cells.refuse(place, 0, text, "rounded by a spreadsheet. Give the original file")
    start, end = (cells.numbers(places[role]) for role in ("start", "end"))
    if units["start"] == units["end"]:
        return np.asarray((end - start) * units["end"], dtype=np.float64)
    return np.asarray(end * float(units["end"]) - start * float(units["start"]))


def _leave_out_asides(cells: Cells) -> None:
    """Empty rows, comments, the header again, and a spreadsheet's total."""
    header = cells.header
    codes, names = cells.labels(header.places["kernel"])
    timed = header.places.get("time", header.places.get("end", 0))
    blank, unnamed = cells.is_blank(timed), np.array([not name for name in names], bool)[codes]
    aside = blank & unnamed
    for at, name in enumerate(names):
        if name.startswith("#") or name == header.names[header.places["kernel"]].strip():
            rows = np.flatnonzero(codes == at)
            aside[rows] = [not cells.text(timed, row)[:1].isdigit() for row in rows.tolist()]
    cells.keep(~aside)
    codes, unnamed = codes[~aside], unnamed[~aside]
    # A kernel may be called `sum`, so a total must also add up.
    if len(codes) > 2 and "time" in header.places and _TOTAL.fullmatch(names[codes[-1]] or "sum"):
        times = _times(cells)
        if np.isclose(times[-1], times[:-1].sum(), rtol=1e-4):
            cells.keep(np.arange(len(codes)) < len(codes) - 1)
            unnamed = unnamed[:-1]
    if unnamed.any():
        place = header.places["kernel"]
        raise cells.refuse(place, int(np.argmax(unnamed)), "", "but every launch needs a name")


def _leave_out_copies(cells: Cells) -> float | None:
    """Returns their time."""
    codes, names = cells.labels(cells.header.places["kernel"])
    if any(map(_GRAPH.fullmatch, names)):
        raise InputError(
            f"{cells.path}: has CUDA graphs that were traced as a whole, so their kernels are "
            "missing. Trace again with `nsys profile --cuda-graph-trace=node`."
        )
    copies = np.array([bool(_COPY.match(name)) for name in names], bool)[codes]
    time = float(_times(cells)[copies].sum()) if copies.any() else None
    # rocprof lists the packets at which a queue waits.
    cells.keep(~copies & np.array([name != "<barrier packet>" for name in names], bool)[codes])
    return time


def _refuse_cut_row(cells: Cells, trace: Trace) -> None:
    """The tools end every line. People may not, so in their tables the last row is judged."""
    if cells.ends_in_line_break:
        return
    if not cells.header.source:
        alike = (trace.kernels == trace.kernels[-1]) & (trace.threads == trace.threads[-1])
        others = trace.times[:-1][alike[:-1]]
        # A number that has lost a digit is a tenth of what it was.
        if cells.lines[-1] < cells.last_line or (
            len(others) and trace.times[-1] > others.min() / 2
        ):
            return
    raise InputError(
        f"{cells.path}, line {cells.last_line}: has no line break at its end, so the trace seems "
        "cut short. Copy it or export it again. If that row is whole, add the line break."
    )


def _refuse_gaps(cells: Cells) -> None:
    """A `slice` column must agree with the numbers that regions will have."""
    place = cells.header.places["slice"]
    slices = cells.numbers(place)
    order = np.argsort(slices, kind="stable")
    if len(wrong := np.flatnonzero(slices[order] != np.arange(len(slices)))):
        row = int(order[wrong[0]])
        need = f"where {wrong[0]} is due. Slices count from 0, each once, so rows may be missing"
        raise cells.refuse(place, row, cells.text(place, row), need)


def _identities(cells: Cells, role: str) -> Any:
    if role not in cells.header.places:
        return pd.Categorical.from_codes(np.zeros(len(cells.lines), np.int8), pd.Index([""]))
    codes, texts = cells.labels(place := cells.header.places[role])
    numbers = (_NUMBER.fullmatch(re.sub(r"(?<=\d)\D(?=\d{3})", "", text)) for text in texts)
    short = [str(int(m[1] or m[2])) if m else text for m, text in zip(numbers, texts, strict=True)]
    # Nsight Systems' Device is a name, and any other tool's a number.
    if cells.header.names[place].strip().casefold() != "device":
        for row in np.flatnonzero(~np.array(list(map(str.isdigit, short)))[codes])[:1]:
            raise cells.refuse(place, row, texts[codes[row]], "not a number")
    distinct = sorted(set(short), key=lambda text: (len(text), text))
    places = np.array(list(map(distinct.index, short)), int)
    return pd.Categorical.from_codes(places[codes], pd.Index(distinct), ordered=True)


def _devices(cells: Cells) -> tuple[Integers, list[str]]:
    if not cells.header.source:
        return np.zeros(len(cells.lines), np.int64), [""]
    return label_devices(_identities(cells, "gpu"), _identities(cells, "process"))


def read_launch_table(path: Path) -> Trace:
    with open_text(path) as file:
        header = find_header(path, list(islice(file, LINES_ABOVE_HEADER)))
    places = header.places
    numbers = {places[role] for role in ("time", "start", "end", "call") if role in places}
    labels = {places[role] for role in ("kernel", "gpu", "process") if role in places}
    cells = Cells(path, header, numbers, labels | set(header.threads))
    _leave_out_asides(cells)
    copies = _leave_out_copies(cells)
    if not len(cells.lines):
        raise InputError(f"{path}: has a header but no kernel launches.")
    if "slice" in places:
        _refuse_gaps(cells)
    threads = np.ones(len(cells.lines))
    for place in header.threads:
        threads *= cells.sizes(place)
    kernels, names = cells.labels(places["kernel"])
    trace = Trace(
        path, header.source or "a table of launches", names, kernels, threads, _times(cells)
    )
    _refuse_cut_row(cells, trace)
    if len(wrong := np.flatnonzero(~(trace.times > 0))):
        place, row = places.get("time", places.get("end", 0)), int(wrong[0])
        need = "but a launch must take some time. Trace the program again"
        raise cells.refuse(place, row, cells.text(place, row), need)
    # A plain table is in order, unless it numbers its slices.
    roles = ("call", "start") if header.source else ("slice",)
    keys = [cells.numbers(places[role]) for role in roles if role in places]
    calls = keys[0] if header.source and "call" in places else None
    return in_launch_order(replace(trace, copies_ns=copies), keys, *_devices(cells), calls)
