"""An instruction count names a place only in a program that does its work in one thread."""

from collections.abc import Sequence
from pathlib import Path

from phasepoint.formats.blocks import notes_beside, read_blocks
from phasepoint.formats.regions import Region
from phasepoint.support.errors import InputError

_NOTABLE_SHARE = 0.01


def _in_older_profile(path: Path) -> str | None:
    """Such a profile has no count of threads, but shows whether any were started."""
    notes = notes_beside(path)
    if notes is None or notes.interval is None or notes.threads == 1:
        return None
    if notes.threads or notes.ranks > 1 or notes.share_left_out > _NOTABLE_SHARE:
        return "works in several threads or processes"
    functions = read_blocks(path.with_name("blocks.csv.gz"))["function"]
    if functions.str.match(r"_*(pthread_create|start_thread)").any():
        return "starts threads (a new profile would show whether they do any work)"
    return None


def refuse_threads(path: Path, regions: Sequence[Region], export: str) -> None:
    if threads := regions[0].threads:
        fault = f"works in {threads} threads or processes" if threads > 1 else None
    else:
        fault = _in_older_profile(path)
    if fault:
        raise InputError(
            f"{path}: the program {fault}. They interleave differently in each run, so an "
            f"instruction count names no repeatable place, and `{export}` would point at other "
            "code. Profile one thread of one process (--threads 1), or profile without --interval "
            "and export `looppoint` or `sniper`, which then go by address."
        )
