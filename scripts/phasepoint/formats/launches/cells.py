"""The cells of a table of launches. Arrow holds them, since there may be ten million rows."""

import re
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute, csv

from phasepoint.formats.launches.columns import Header
from phasepoint.formats.launches.trace import Floats, Integers, refuse_too_many
from phasepoint.formats.long_tables import arrow_stream
from phasepoint.formats.tables import from_cell
from phasepoint.support.errors import InputError
from phasepoint.support.numerals import plain_numbers
from phasepoint.support.text import open_text

_BLOCK = 2**23
_LABEL = pa.dictionary(pa.int32(), pa.string())


class Cells:
    """Columns go by their place in the header. `keep` narrows the rows."""

    def __init__(self, path: Path, header: Header, numbers: set[int], labels: set[int]) -> None:
        """Of `labels` there are few distinct ones, so each is stored and parsed once."""
        self.path, self.header = path, header
        self.last_line, self.ends_in_line_break = header.line, True
        self._skipped: list[int] = []
        self._fault: InputError | None = None
        types = {str(at): pa.string() for at in numbers} | {str(at): _LABEL for at in labels}
        tables = [pa.schema(types).empty_table()]
        with open_text(path) as file:
            for _ in range(header.line):
                file.readline()
            while text := file.read(_BLOCK) + file.readline():
                tables.append(self._parse(text, types))
                self.ends_in_line_break = text.endswith("\n")
                self.last_line += text.count("\n") + (not self.ends_in_line_break)
                refuse_too_many(path, self.last_line - header.line)
        self._table = pa.concat_tables(tables)
        lines = np.arange(header.line + 1, self.last_line + 1)
        self.lines = np.delete(lines, np.array(self._skipped, int) - header.line - 1)
        if len(self.lines) != len(self._table):
            raise InputError(f"{path}: has an unclosed quote, or a line break inside a cell.")

    def _parse(self, text: str, types: dict[str, Any]) -> Any:
        data, names = text.encode(), list(map(str, range(len(self.header.names))))
        try:
            return csv.read_csv(
                arrow_stream(data),
                csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
                csv.ParseOptions(
                    delimiter=self.header.separator,
                    ignore_empty_lines=False,
                    invalid_row_handler=self._odd_row,
                ),
                csv.ConvertOptions(column_types=types, include_columns=list(types)),
            )
        except pa.ArrowInvalid as error:
            raise self._fault or InputError(f"{self.path}: is not a table ({error}).") from None

    def _odd_row(self, row: Any) -> str:
        line = self.last_line + row.number
        if not row.text.strip(f" \t{self.header.separator}") or row.text.startswith("#"):
            self._skipped.append(line)
            return "skip"
        remedy = (
            "The trace is cut short, or has other text in it. Copy it or export it again."
            if row.actual_columns < row.expected_columns
            else f"Put quotes around any cell that holds {self.header.separator!r}."
        )
        self._fault = InputError(
            f"{self.path}, line {line}: has {row.actual_columns} cells, but the header has "
            f"{row.expected_columns}. {remedy}"
        )
        return "error"

    def keep(self, rows: NDArray[np.bool_]) -> None:
        if not rows.all():
            self._table, self.lines = self._table.filter(rows), self.lines[rows]

    def labels(self, place: int) -> tuple[Integers, list[str]]:
        """For each row, its place among the column's distinct texts."""
        column = self._table[str(place)].combine_chunks()
        texts = (text.strip() for text in column.dictionary.to_pylist())
        return column.indices.to_numpy(), list(map(from_cell, texts))

    def is_blank(self, place: int) -> NDArray[np.bool_]:
        trimmed = compute.utf8_trim_whitespace(self._table[str(place)])
        return np.asarray(compute.equal(trimmed, "").to_numpy(), dtype=bool)

    def text(self, place: int, row: int) -> str:
        return str(self._table[str(place)][row].as_py()).strip()

    def refuse(self, place: int, row: int, text: str, need: str) -> InputError:
        name = self.header.names[place].strip()
        return InputError(f"{self.path}, line {self.lines[row]}: {name} is {text[:80]!r}, {need}.")

    def _respelled(self, place: int, texts: list[str]) -> NDArray[Any]:
        name, usual = self.header.names[place].strip(), self.header.separator != ";"
        plain, doubts = plain_numbers(self.path, {name: texts}, self.lines.tolist(), usual)
        if doubts:
            raise InputError(doubts[name])
        values = []
        for row, text in enumerate(plain[name]):
            try:
                values.append(number := Decimal(text))
                if not abs(number) < 2**63:
                    raise InvalidOperation
            except InvalidOperation:
                raise self.refuse(place, row, texts[row], "not a number") from None
        return np.array(values, np.float64 if any(value % 1 for value in values) else np.int64)

    def numbers(self, place: int) -> NDArray[Any]:
        """Whole numbers stay so, since a timestamp has more digits than a float."""
        column = compute.utf8_trim_whitespace(self._table[str(place)])
        with suppress(pa.ArrowInvalid):
            return np.asarray(column.cast(pa.int64()).to_numpy())
        with suppress(pa.ArrowInvalid):
            values = np.asarray(column.cast(pa.float64()).to_numpy())
            if self.header.separator != ";" and (np.abs(values) < 2**53).all():
                return values
        return self._respelled(place, column.to_pylist())

    def sizes(self, place: int) -> Floats:
        """Of a grid or block, whole or along one axis. A cell such as `64 2 1` is a product."""
        codes, texts = self.labels(place)
        values = np.ones(len(texts))
        by_axis = self.header.names[place].strip().casefold().endswith("xyz")
        for at in np.flatnonzero(np.bincount(codes, minlength=len(texts))):
            # A size is a whole number, so any mark between threes of digits only groups them.
            whole = re.sub(r"(?<=\d)\D(?=\d{3}([^\deE]|$))|[.,]0{1,2}$", "", texts[at])
            try:
                values[at] = np.prod(list(map(float, (texts[at] if by_axis else whole).split())))
            except ValueError:
                values[at] = np.nan
            if not 0 <= values[at] < 2**63:
                raise self.refuse(place, int(np.argmax(codes == at)), texts[at], "not a size")
        return values[codes]
