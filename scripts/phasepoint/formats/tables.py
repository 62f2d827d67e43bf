"""CSV and TSV as people save them, and cells that a spreadsheet leaves alone."""

import _csv
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from phasepoint.support.errors import InputError
from phasepoint.support.numerals import plain_numbers
from phasepoint.support.text import open_text

MAX_ROWS = 20_000_000
_SEPARATORS = ",\t;| "
_LINES_ABOVE_HEADER = 200
_END = "\uffff"
_NOT_PLAIN_TEXT = re.compile(r"[=+\-@'\s]|[\d.][\d\s.,:/%eE+-]*$|(?i:true|false)$")
_ASIDE = re.compile(
    r"#(?![A-Z/0]+[!?]$|N/A$).*|(?i:(grand )?(totals?|sum|mean|average|wholeprogram):?)"
)


class Cells(NamedTuple):
    table: pd.DataFrame
    doubts: dict[str, str]
    """What is wrong with each column that has no one reading."""
    percentages: set[str]
    """The columns that were written with a % sign."""


def to_cell(value: object) -> object:
    """Put an apostrophe, which means text, before what a spreadsheet would run or reformat."""
    return f"'{value}" if isinstance(value, str) and _NOT_PLAIN_TEXT.match(value) else value


def from_cell(cell: str) -> str:
    return cell.removeprefix("'")


def column_key(name: str) -> str:
    """`First slice` and `first_slice` are the same column."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _split(lines: Iterable[str], separator: str) -> "_csv.Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _rows(
    path: Path, lines: Iterable[str], separator: str, lines_above: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its first line."""
    # A quote that is never closed swallows the rest of the file, and so this line too.
    reader = _split(chain(lines, [_END]), separator)
    start = following = lines_above + 1
    with suppress(csv.Error):
        for row in reader:
            start, following = following, lines_above + reader.line_num + 1
            if row == [_END]:
                return
            if row and row[-1].endswith(_END):
                break
            yield start, row
            start = following
    raise InputError(f"{path}, line {start}: has an unclosed quote, or is not a table.")


def _find_header(
    path: Path, head: Sequence[str], required: Sequence[str], optional: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The header's line number, separator and names."""
    needed = {column_key(name) for name in required}
    known = needed | {column_key(name) for name in optional}
    candidates = [
        (number, separator, row)
        for number, line in enumerate(head, 1)
        if line.strip()
        for separator in _SEPARATORS
        for row in _split([line.lstrip("# ").rstrip("\n")[:100_000]], separator)
    ]
    if not candidates:
        raise InputError(f"{path}: is empty. Expected a table with a header row.")

    def likeness(candidate: tuple[int, str, list[str]]) -> tuple[bool, bool, int, bool]:
        _, separator, row = candidate
        keys = {column_key(name) for name in row}
        # A title may mention a column too, so blanks are the separator of last resort.
        return needed <= keys, separator != " ", len(known & keys), len(row) > 1

    number, separator, names = max(candidates, key=likeness)
    keys = [column_key(name) for name in names]
    if missing := [name for name in required if column_key(name) not in keys]:
        found = ", ".join(name.strip() for name in names if name.strip())
        if not found.isprintable():
            raise InputError(f"{path}: is not UTF-8 text. Save it as CSV (UTF-8).")
        raise InputError(
            f"{path}: has no column {', '.join(missing)}. Line {number} has: {found[:300]}. "
            "The table needs a header row that names its columns."
        )
    if twice := [key for key in keys if key in known and keys.count(key) > 1]:
        raise InputError(f"{path}, line {number}: two columns are named {twice[0]}. Rename one.")
    return number, separator, names


def _is_aside(row: Sequence[str], header: Sequence[str], needed: Sequence[int]) -> bool:
    """Whether the row is empty, a comment, a total or the header again."""
    filled = {place: cell.strip() for place, cell in enumerate(row) if cell.strip()}
    if not filled or row == header:
        return True
    first = min(filled)
    # A row of data may start with a kernel that is called `sum`.
    has_data = first not in needed and filled.keys() >= set(needed)
    return not has_data and bool(_ASIDE.fullmatch(filled[first]))


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] | None = None
) -> pd.DataFrame:
    """Stripped text cells, indexed by line number, with numbers respelled for `float`.

    Columns that were asked for keep the caller's spelling, and others are named by `column_key`.
    With `optional`, only the columns asked for are kept.
    """
    with open_text(path) as file:
        cells, doubts, _ = parse_table(
            path, file, required, optional or (), others=optional is None
        )
    asked = (*required, *(optional or ()))
    if doubt := next((doubts[name] for name in asked if name in doubts), None):
        raise InputError(doubt)
    return cells.rename(columns=lambda name: name if name in asked else column_key(name))


def parse_table(
    path: Path, text: Iterator[str], required: Sequence[str], optional: Sequence[str], others: bool
) -> Cells:
    """With `others`, the columns not asked for are kept too, as the header spells them."""
    head = list(islice(text, _LINES_ABOVE_HEADER))
    header_line, separator, header = _find_header(path, head, required, optional)
    asked = {column_key(name): name for name in (*optional, *required)}
    keys = list(map(column_key, header))
    places = {
        asked.get(key, header[place].strip()): place
        for place, key in enumerate(keys)
        if key in asked or (key and others and keys.count(key) == 1)
    }
    columns: dict[str, list[str]] = {name: [] for name in places}
    needed = [place for name, place in places.items() if name in asked.values()]
    lines = []
    for line, row in _rows(path, chain(head[header_line:], text), separator, header_line):
        if not (row and row[0].isdigit()) and _is_aside(row, header, needed):
            continue
        lines.append(line)
        if len(row) != len(header):
            if any(map(str.strip, row[len(header) :])):
                raise InputError(
                    f"{path}, line {line}: has {len(row)} cells, but the header has "
                    f"{len(header)}. Put quotes around any cell that holds {separator!r}."
                )
            row += [""] * (len(header) - len(row))
        for name, place in places.items():
            columns[name].append(row[place].strip())
        if len(lines) > MAX_ROWS:
            raise InputError(f"{path}: has more than the {MAX_ROWS:,} rows that can be read.")
    percentages = {name for name, cells in columns.items() if "%" in "".join(cells[:100])}
    columns, doubts = plain_numbers(path, columns, lines, point_is_usual=separator != ";")
    index = pd.Index(lines, name="line", dtype="int64")
    return Cells(pd.DataFrame(columns, index=index, dtype=object), doubts, percentages)
