"""Run our Snakefile for a user who has not met Snakemake: steps, progress, one error message."""

import ctypes
import errno
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from phasepoint.support.errors import InputError
from phasepoint.support.shipped import SNAKEFILE

_PR_SET_PDEATHSIG = 1
_STOP_S = 20
# Snakemake shows a failed job's log between rows of equals signs.
_MESSAGE = re.compile(r"^error: (.*?)\n?(?=^={8,}$|\Z)", re.MULTILINE | re.DOTALL)
_MISSING_INPUTS = re.compile(
    r"^MissingInputException.*?affected files:\n((?: +[^\n]+\n)+)", re.M | re.S
)
_FULL_BYTES = 1 << 20
_FINISHED = re.compile(r"Finished jobid: \d+ \(Rule: (\w+)\)")
_STEPS = re.compile(r"(\d+) of (\d+) steps")


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


@contextmanager
def _time_to_stop(process: subprocess.Popen[str]) -> Iterator[None]:
    """Ctrl-C reaches Snakemake too, which must live long enough to cancel a cluster's jobs."""
    try:
        yield
    except KeyboardInterrupt:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_S)
        raise


def _relay_progress(lines: Iterable[str]) -> None:
    failed = False
    for line in lines:
        failed = failed or line.startswith("error: ")
        if not failed:
            print(line, end="", file=sys.stderr, flush=True)


def _explain(said: str, target: Path) -> str | None:
    if message := _MESSAGE.search(said):
        return message[1]
    if "MissingRuleException" in said:
        return f"Nothing makes {target}. `phasepoint run --help` lists the targets."
    if missing := _MISSING_INPUTS.search(said):
        files = ", ".join(line.strip() for line in missing[1].splitlines())
        return f"{files}: not found. Check the workload's command, inputs and directory."
    return None


def run_snakemake(target: Path, configs: Sequence[Path], flags: Sequence[str]) -> int:
    words = [
        sys.executable,
        f"-Xutf8={sys.flags.utf8_mode}",
        "-m",
        "snakemake",
        str(target),
        f"--snakefile={SNAKEFILE}",
    ]
    process = subprocess.Popen(
        [*words, *flags, "--nocolor", "--configfile", *map(str, configs)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        preexec_fn=_die_with_parent,
    )
    with process, _time_to_stop(process):
        assert process.stdout is not None and process.stderr is not None
        # Jobs write their progress to stdout; stderr is Snakemake's own.
        relay = threading.Thread(target=_relay_progress, args=[process.stdout], daemon=True)
        relay.start()
        said, rule = [], ""
        for line in process.stderr:
            said.append(line)
            if finished := _FINISHED.match(line):
                rule = finished[1].replace("_", " ")
            elif steps := _STEPS.match(line):
                print(f"[{steps[1]}/{steps[2]}] {rule}", file=sys.stderr, flush=True)
        relay.join()
    if process.returncode == 0:
        return 0
    message = _explain("".join(said), target)
    # On a full disk a step cannot even write its message to its log.
    if not message and (
        shutil.disk_usage(".").free < _FULL_BYTES or os.strerror(errno.ENOSPC) in "".join(said)
    ):
        message = f"The disk of {Path.cwd()} is full. Free some space, and run the same command."
    if message:
        raise InputError(message)
    sys.stderr.writelines(said)
    return 1
