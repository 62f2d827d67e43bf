"""Run our Snakefile for a user who has not met Snakemake: steps, progress, one error message."""

import ctypes
import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from phasepoint.host.processes import kill_tree
from phasepoint.support.errors import InputError
from phasepoint.support.shipped import SNAKEFILE

_PR_SET_PDEATHSIG = 1
_STOP_S = 20
_FULL_BYTES = 1 << 20
# Snakemake prints this before it has a logger.
_PROFILE_NOTICE = " for setting default command line arguments.\n"
_MESSAGE = re.compile(r"^error: (.*)", re.MULTILINE | re.DOTALL)
# How record/recorder.py tells of a program that Slurm or the kernel ended, or of its script.
_ENDED_FROM_OUTSIDE = re.compile(r"signal \((Killed|Terminated)\)|status (137|143)\b")


@dataclass(frozen=True)
class _Said:
    """An entry of our logger's record."""

    text: str
    exception: str | None
    failed_logs: list[str]

    def step_message(self) -> str | None:
        """The step's own log comes before the program's output and Slurm's."""
        if not self.failed_logs or not (log := Path(self.failed_logs[0])).exists():
            return None
        found = _MESSAGE.search(log.read_text("utf-8", "replace"))
        return found[1].strip() if found else None


def would_fail_again(message: str | None) -> bool:
    """Whether a step ended with a message for the user, which more memory or time cannot mend."""
    return message is not None and not _ENDED_FROM_OUTSIDE.search(message)


def _tie_to_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # A shell starts a background command with SIGINT ignored, and `_stop` relies on it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _stop(snakemake: psutil.Process) -> None:
    """SIGINT makes it cancel a cluster's jobs, but it would wait for the local ones."""
    jobs = snakemake.children(recursive=True)
    snakemake.send_signal(signal.SIGINT)
    for job in jobs:
        with suppress(psutil.Error):
            job.terminate()


@contextmanager
def _orderly_end(process: subprocess.Popen[str]) -> Iterator[None]:
    """After a signal, Snakemake gets time to cancel its jobs and remove their partial outputs."""

    def on_signal(number: int, _: object) -> None:
        with suppress(psutil.Error):
            _stop(psutil.Process(process.pid))
        raise SystemExit(128 + number)

    ending = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) != signal.SIG_IGN]
    before = {number: signal.signal(number, on_signal) for number in ending}
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        for number in ending:
            signal.signal(number, signal.SIG_IGN)
        try:
            process.communicate(timeout=_STOP_S)
        except subprocess.TimeoutExpired:
            kill_tree(process.pid)
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _relay_progress(lines: Iterable[str]) -> str:
    """Returns what is held back: an error and all after it, which could bury it."""
    held: list[str] = []
    for line in lines:
        if held or line.startswith("error: "):
            held.append(line)
        elif not line.endswith(_PROFILE_NOTICE):
            print(line, end="", file=sys.stderr, flush=True)
    return "".join(held)


def _run_once(words: Sequence[str]) -> tuple[int, list[_Said]]:
    # The record is in memory, so that it can tell of a full disk.
    with os.fdopen(os.memfd_create("snakemake"), encoding="utf-8") as record:
        logger = f"--logger-phasepoint-record=/proc/{os.getpid()}/fd/{record.fileno()}"
        process = subprocess.Popen(
            [*words, "--logger=phasepoint", logger],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            preexec_fn=_tie_to_parent,
        )
        with process, _orderly_end(process):
            assert process.stdout is not None
            held = _relay_progress(process.stdout)
            process.wait()
        # Snakemake fails with 1. This is the Snakefile's own refusal.
        if process.returncode == 2 and held:
            raise InputError(held.removeprefix("error: ").strip())
        return process.returncode, [_Said(**json.loads(line)) for line in record if "\n" in line]


def _explain(said: Sequence[_Said], target: Path) -> str | None:
    for entry in said:
        if message := entry.step_message():
            return message
        if entry.exception == "MissingRuleException":
            return f"Nothing makes {target}. `phasepoint run --help` lists the targets."
        if entry.exception == "MissingInputException":
            lines = entry.text.partition("affected files:\n")[2].splitlines()
            files = ", ".join(map(str.strip, lines))
            return f"{files}: not found. Check the workload's command, inputs and directory."
    # On a full disk a step cannot even write its message to its log.
    if shutil.disk_usage(".").free < _FULL_BYTES or any(
        os.strerror(errno.ENOSPC) in entry.text for entry in said
    ):
        return f"The disk of {Path.cwd()} is full. Free some space, and run the same command."
    return None


def run_snakemake(
    target: Path, configs: Sequence[Path], flags: Sequence[str], tries: int = 1
) -> int:
    """Snakemake's own retries would also repeat a run that a user's mistake has ended."""
    words = [sys.executable, f"-Xutf8={sys.flags.utf8_mode}", "-m", "snakemake", str(target)]
    words += [f"--snakefile={SNAKEFILE}", *flags, "--configfile", *map(str, configs)]
    for attempt in range(1, tries + 1):
        status, said = _run_once([*words, f"--attempt={attempt}"])
        if status in (0, 2):
            return status
        failures = [entry.step_message() for entry in said if entry.failed_logs]
        if attempt == tries or not failures or any(map(would_fail_again, failures)):
            break
        print("A job was ended. Trying again with more memory and time.", file=sys.stderr)
    if message := _explain(said, target):
        raise InputError(message)
    print(*(entry.text for entry in said), sep="\n", file=sys.stderr)
    return 1
