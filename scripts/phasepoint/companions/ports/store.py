"""Outputs kept by source and input hash, so that two machines' outputs can be compared."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from phasepoint.companions.checks.outputs import Output, OutputFormat, read_output
from phasepoint.companions.checks.status import CheckError, Status
from phasepoint.support.files import file_sha256, read_json, write_json

FORMAT_VERSION = 1
_RECEIPT = "made.json"


@dataclass(frozen=True)
class Made:
    output: Output
    device: str
    origin: str | None = None
    """Where and when, if not in this run."""


def record(path: Path, device: str) -> None:
    """Vouch for an output that was just made, in a folder named by its key."""
    receipt = {
        "key": path.parent.name,
        "file": path.name,
        "sha256": file_sha256(path),
        "device": device,
        "host": platform.node(),
        "date": datetime.now(UTC).date().isoformat(),
    }
    write_json(path.with_name(_RECEIPT), FORMAT_VERSION, receipt)


def look_up(key: str, folders: Sequence[Path], form: OutputFormat) -> Made | None:
    for folder in folders:
        for receipt_path in sorted(folder.rglob(f"{key}/{_RECEIPT}")):
            receipt = read_json(receipt_path, FORMAT_VERSION)
            path = receipt_path.with_name(receipt["file"])
            if (
                receipt["key"] != key
                or not path.is_file()
                or file_sha256(path) != receipt["sha256"]
            ):
                raise CheckError(Status.ERROR, f"{path} is not the file that was made. Copy again.")
            origin = f"the host {receipt['host']}, on {receipt['date']}"
            return Made(read_output(path, form), receipt["device"], origin)
    return None
