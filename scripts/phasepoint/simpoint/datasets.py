"""SimPoint's files of weighted rows (vectors, centres, matrices), as text and in binary."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from phasepoint.simpoint.algorithm.points import Points, equal_weights
from phasepoint.support.errors import InputError
from phasepoint.support.text import open_bytes, open_text


def _record(columns: int, weighted: bool) -> np.dtype[np.void]:
    weight = [("weight", "f8")] if weighted else []
    return np.dtype([*weight, ("columns", "u4"), ("row", "f8", (columns,))])


def as_text(points: Points) -> Iterator[bytes]:
    yield b"%d:w\n" % len(points)
    columns = points.rows.shape[1]
    layout = b"%.20g %d: " + b"%.20g " * columns + b"\n"
    for weight, row in zip(points.weights, points.rows, strict=True):
        yield layout % (weight, columns, *row.tolist())


def as_binary(points: Points) -> Iterator[bytes]:
    yield np.array([len(points), 1], dtype=np.uint32).tobytes()
    records = np.empty(len(points), dtype=_record(points.rows.shape[1], weighted=True))
    records["weight"], records["row"] = points.weights, points.rows
    records["columns"] = points.rows.shape[1]
    yield records.tobytes()


def _checked(path: Path, points: Points) -> Points:
    sound = np.isfinite(points.rows).all(axis=1) & np.isfinite(points.weights)
    if len(wrong := np.flatnonzero(~sound | (points.weights < 0))):
        raise InputError(
            f"{path}, row {wrong[0]}: has a negative weight or a value that is not a finite number."
        )
    return Points(points.rows.copy(), points.weights.copy())


def read_text(path: Path) -> Points:
    with open_text(path) as file:
        text = file.read()
    try:
        if not (header := re.match(r"\s*([1-9]\d*):(w?)", text)):
            raise ValueError("it does not start with <rows>:w")
        count, weighted = int(header[1]), len(header[2])
        numbers = np.array(text[header.end() :].replace(":", " ").split(), dtype=np.float64)
        if len(numbers) % count or len(numbers) // count < weighted + 2:
            raise ValueError(f"it does not hold {count} whole rows")
        table = numbers.reshape(count, -1)
        if (table[:, weighted] != table.shape[1] - weighted - 1).any():
            raise ValueError(f"it does not hold {count} rows of the stated length")
    except ValueError as error:
        raise InputError(f"{path}: not a whole file in SimPoint's text format: {error}.") from error
    weights = table[:, 0] if weighted else equal_weights(count)
    return _checked(path, Points(table[:, weighted + 1 :], weights))


def read_binary(path: Path) -> Points:
    with open_bytes(path) as file:
        content = file.read()
    try:
        count, weighted = np.frombuffer(content, np.uint32, 2).tolist()
        columns = int(np.frombuffer(content, np.uint32, 1, 16 if weighted else 8)[0])
        records = np.frombuffer(content, _record(columns, weighted), count, 8)
        if not count or not columns or (records["columns"] != columns).any():
            raise ValueError("its rows are empty or differ in length")
    except ValueError as error:
        raise InputError(
            f"{path}: not a whole file in SimPoint's binary format: {error}."
        ) from error
    weights = records["weight"] if weighted else equal_weights(count)
    return _checked(path, Points(records["row"], weights))
