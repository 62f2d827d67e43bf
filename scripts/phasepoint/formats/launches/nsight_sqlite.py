"""What `nsys export --type sqlite` writes."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np

from phasepoint.formats.launches.trace import (
    Trace,
    in_launch_order,
    label_devices,
    refuse_too_many,
)
from phasepoint.support.errors import InputError, warn

SIGNATURE = b"SQLite format 3\0"
_KERNELS, _GRAPHS = "CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
_COPIES = ("CUPTI_ACTIVITY_KIND_MEMCPY", "CUPTI_ACTIVITY_KIND_MEMSET")
_DRIVERS_OWN_GRIDS = 64
"""The driver's own kernels take grid ids too, so a program's first need not have id 1."""
_FIELDS = ("name", "start", "time", "threads", "call", "gpu", "process", "grid")


def _refuse_cut(path: Path) -> None:
    """SQLite itself notices only the missing pages that a query needs."""
    with path.open("rb") as file:
        header = file.read(32)
    if not header.startswith(SIGNATURE):
        raise InputError(f"{path}: is a compressed database. Unpack it first.")
    page = int.from_bytes(header[16:18])
    whole = (65536 if page == 1 else page) * int.from_bytes(header[28:32])
    if path.stat().st_size < whole:
        raise InputError(
            f"{path}: is cut short: it has {path.stat().st_size:,} of its {whole:,} bytes. "
            "Copy it or export it again."
        )


def _check_recording(path: Path, database: sqlite3.Connection, tables: set[str]) -> None:
    if _GRAPHS in tables and database.execute(f"select 1 from {_GRAPHS}").fetchone():
        raise InputError(
            f"{path}: has CUDA graphs that were traced as a whole, so their kernels are missing. "
            "Trace again with `nsys profile --cuda-graph-trace=node`."
        )
    if _KERNELS not in tables:
        raise InputError(
            f"{path}: has no kernel launches (no table {_KERNELS}). Give an export of "
            "`nsys profile --trace=cuda`, or for AMD's GPUs the CSV of `rocprofv3 --kernel-trace`."
        )
    refuse_too_many(path, database.execute(f"select count(*) from {_KERNELS}").fetchone()[0])
    if "DIAGNOSTIC_EVENT" in tables:
        doubt = database.execute(
            "select text from DIAGNOSTIC_EVENT where text like 'Not all CUDA events%'"
        ).fetchone()
        if doubt:
            warn(f"{path}: Nsight Systems says: {doubt[0]} Only those in the trace are sampled.")


def _read(path: Path, database: sqlite3.Connection) -> Trace:
    tables = {name for (name,) in database.execute("select name from sqlite_master")}
    _check_recording(path, database, tables)
    columns = {row[1] for row in database.execute(f"pragma table_info({_KERNELS})")}

    def known(*names: str, otherwise: str = "0") -> str:
        return f"coalesce({', '.join([*(n for n in names if n in columns), otherwise, '0'])})"

    name = known("demangledName", "mangledName", "shortName")
    threads = "*".join(
        known(part + axis, otherwise="1") for part in ("grid", "block") for axis in "XYZ"
    )
    rest = ", ".join(map(known, ("correlationId", "deviceId", "globalPid", "gridId")))
    rows = np.fromiter(
        database.execute(f'select {name}, start, "end" - start, {threads}, {rest} from {_KERNELS}'),
        np.dtype([(field, float if field == "threads" else np.int64) for field in _FIELDS]),
    )
    ids, kernels = np.unique(rows["name"], return_inverse=True)
    names = [
        database.execute("select value from StringIds where id = ?", (at,)).fetchone()[0]
        for at in ids.tolist()
    ]
    copies = sum(
        database.execute(f'select total("end" - start) from {table}').fetchone()[0]
        for table in tables.intersection(_COPIES)
    )
    trace = Trace(
        path,
        "Nsight Systems' SQLite export",
        names,
        kernels,
        rows["threads"],
        rows["time"].astype(float),
        copies_ns=copies or None,
        starts_late=bool(len(rows) and rows["grid"].min() > _DRIVERS_OWN_GRIDS),
    )
    # A graph's kernels share one call.
    keys = rows["call"], rows["start"]
    return in_launch_order(trace, keys, *label_devices(rows["gpu"], rows["process"]), keys[0])


def read_sqlite(path: Path) -> Trace:
    _refuse_cut(path)
    try:
        address = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            return _read(path, database)
    except (sqlite3.DatabaseError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: is cut short, damaged or not of Nsight Systems ({error}). Export it again."
        ) from None
