"""Tables of whole numbers with a row for each slice: Parquet, and plain CSV for interchange."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv, parquet

from phasepoint.formats.tables import column_key
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_path, check_version
from phasepoint.support.text import open_bytes

FORMAT_VERSION = 1
_VERSION_KEY = b"phasepoint.format_version"
_PLAIN_HEADER = re.compile(rb"\w+(?:,\w+)+\r?\n")

Columns = Mapping[str, NDArray[Any]]


def write_long_table(path: Path, columns: Columns) -> None:
    """As Parquet if the name ends in .parquet, and else as CSV."""
    table = pa.table(dict(columns), metadata={_VERSION_KEY: str(FORMAT_VERSION)})
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        if path.suffix.casefold() == ".parquet":
            whole = [field.name for field in table.schema if pa.types.is_integer(field.type)]
            parquet.write_table(
                table,
                file,
                use_dictionary=[name for name in columns if name not in whole],
                column_encoding=dict.fromkeys(whole, "DELTA_BINARY_PACKED"),
                write_page_checksum=True,
            )
        else:
            # Arrow would put quotes around the names.
            file.write(f"{','.join(columns)}\n".encode())
            csv.write_csv(table, file, csv.WriteOptions(include_header=False))


def read_parquet(path: Path, wanted: Callable[[str], bool]) -> Any:
    """An Arrow table of the columns that are `wanted`."""
    try:
        with parquet.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read(list(filter(wanted, file.schema_arrow.names)))
            metadata = file.schema_arrow.metadata or {}
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: is cut short or damaged ({error}). Make it again.") from None
    version = metadata.get(_VERSION_KEY, b"1")
    check_version(path, int(version) if version.isdigit() else version, FORMAT_VERSION)
    return table


def arrow_stream(data: bytes) -> Any:
    """A copy for Arrow to read. If its threads release a Python object late, the exit aborts."""
    copy = pa.BufferOutputStream()
    copy.write(data)
    return pa.BufferReader(copy.getvalue())


def _read_plain_csv(path: Path, names: list[str]) -> Any:
    options = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.int64()), null_values=[])
    with open_bytes(path) as file:
        stream = arrow_stream(file.read())
    try:
        # An empty line would put the line numbers in messages out.
        return csv.read_csv(stream, None, csv.ParseOptions(ignore_empty_lines=False), options)
    except pa.ArrowInvalid:
        return None


def read_long_table(path: Path, wanted: Callable[[str], bool] = bool) -> Columns | None:
    """The columns of numbers, or None unless it is Parquet or a CSV of whole numbers alone."""
    # A pipe cannot be read again by the reader of other tables.
    if not path.is_file():
        return None
    with open_bytes(path) as file:
        header = file.readline(10_000)
    if header.startswith(b"PAR1") and not _PLAIN_HEADER.fullmatch(header):
        table = read_parquet(path, wanted)
    elif _PLAIN_HEADER.fullmatch(header):
        names = header.decode().strip().split(",")
        distinct = len(set(map(column_key, names))) == len(names)
        table = _read_plain_csv(path, names) if distinct else None
    else:
        return None
    if table is None:
        return None
    return {
        field.name: column.to_numpy()
        for field, column in zip(table.schema, table.columns, strict=True)
        if wanted(field.name)
        and (pa.types.is_integer(field.type) or pa.types.is_floating(field.type))
    }
