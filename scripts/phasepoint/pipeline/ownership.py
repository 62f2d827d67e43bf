"""Which folders of results/ are ours, and whether Snakemake's records are about them."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from phasepoint.support.errors import InputError
from phasepoint.support.files import write_text

RECORDS = Path(".snakemake/phasepoint")
STALE_TOKEN = RECORDS / "stale"
MARK = ".phasepoint-results"


def _from_version_1(folder: Path) -> bool:
    """It left no mark, but a workload.json, or else the log of a first step."""
    with suppress(OSError, ValueError, TypeError):
        return {"format_version", "launcher"} <= set(
            json.loads((folder / "workload.json").read_bytes())
        )
    return (folder / "logs/declare.log").is_file()


def is_ours(folder: Path) -> bool:
    return (folder / MARK).exists() or _from_version_1(folder)


def _foreign(folder: Path) -> InputError:
    return InputError(
        f"{folder} holds files that phasepoint did not make, which a run could overwrite. Move "
        "them, choose another name, or work in another folder."
    )


def require_ours(folder: Path) -> None:
    if folder.exists() and not is_ours(folder) and (folder.is_file() or any(folder.iterdir())):
        raise _foreign(folder)


def _identity(folder: Path) -> str:
    """No copy of the folder has the same."""
    with suppress(FileNotFoundError):
        found = (folder / MARK).stat()
        return f"{found.st_ino} {found.st_ctime_ns}"
    return ""


def make_tokens(names: Iterable[str]) -> None:
    """Snakemake lists a folder once, and would not see a token that was made while it plans."""
    for token in (STALE_TOKEN, *(RECORDS / "analysed" / name for name in names)):
        token.mkdir(parents=True, exist_ok=True)


def analysis_token(folder: Path) -> Path:
    """A folder whose date repeats the analysis, once, if Snakemake has no record of these results.

    Only its records show Snakemake that a setting or the source of a step has changed.
    """
    file = RECORDS / "analysed" / folder.name / "identity"
    if not file.exists() or file.read_text() != _identity(folder):
        write_text(file, _identity(folder))
    return file.parent


def mark(folder: Path) -> None:
    if not (folder / MARK).exists():
        write_text(folder / MARK, "phasepoint may replace the files in this folder.\n")
        analysis_token(folder)


def claim_outputs(files: Iterable[str]) -> None:
    """`files` are the outputs and logs of the jobs about to run, the companions' included."""
    paths = [
        path for path in map(Path, files) if path.parts[0] == "results" and len(path.parts) > 2
    ]
    for folder in {Path(*path.parts[:2]) for path in paths}:
        own = [path for path in paths if path.is_relative_to(folder)]
        # The companions' version 1 folders are known by the logs of these very jobs.
        logged = any(path.suffix == ".log" and path.exists() for path in own)
        if not is_ours(folder) and not logged and any(path.exists() for path in own):
            raise _foreign(folder)
        mark(folder)
