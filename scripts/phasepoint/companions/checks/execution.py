"""Run one command once, without a shell."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from phasepoint.companions.checks.status import CheckError, Status
from phasepoint.support.errors import InputError

DEFAULT_TIMEOUT_S = 600.0
_SHELL_OPERATOR = re.compile(r"\|\|?|&&|;|\d?>>?|<|2>&1")


def split_command(command: str | Sequence[object]) -> list[str]:
    if not isinstance(command, str):
        return [str(word) for word in command]
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"cannot read the command `{command}`: {error}.") from error
    if not words:
        raise InputError("a command is empty.")
    if operator := next(filter(_SHELL_OPERATOR.fullmatch, words), None):
        raise InputError(
            f"`{command}` holds {operator}, but commands run without a shell. "
            "Write it as sh -c '...'."
        )
    return words


@dataclass(frozen=True)
class Finished:
    wall_ms: float
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Invocation:
    """A command whose words may hold placeholders such as `{input}`."""

    words: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    timeout_s: float = DEFAULT_TIMEOUT_S
    values: Mapping[str, object] = field(default_factory=dict)

    def uses(self, placeholder: str) -> bool:
        return any(f"{{{placeholder}}}" in word for word in self.words)

    def fill(self, **values: object) -> "Invocation":
        return replace(self, values={**self.values, **values})

    def _filled_words(self) -> list[str]:
        """In one pass, so that braces in a value stay as they are."""

        def value(match: re.Match[str]) -> str:
            return str(self.values.get(match[1], match[0]))

        return [re.sub(r"\{(\w+)\}", value, word) for word in self.words]

    def run(self) -> Finished:
        """Raises CheckError unless the command exits with status 0 in time."""
        with tempfile.TemporaryDirectory(prefix="phasepoint-") as folder:
            stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
            code, wall_ms = self._wait(stdout, stderr)
            said = [path.read_text("utf-8-sig", "replace") for path in (stdout, stderr)]
        if code != 0:
            how = f"exited with status {code}"
            if code < 0:
                how = f"was killed by a signal ({signal.strsignal(-code)})"
            last_lines = "\n".join("".join(said).strip().splitlines()[-12:])[-2000:]
            raise CheckError(Status.FAIL, f"{how}:\n{last_lines}" if last_lines else how)
        return Finished(wall_ms, *said)

    def _wait(self, stdout: Path, stderr: Path) -> tuple[int, float]:
        def stop() -> None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        words = self._filled_words()
        # Popen's own timeout polls, which would add up to 50 ms to a time.
        alarm = threading.Timer(self.timeout_s, stop)
        with stdout.open("wb") as out, stderr.open("wb") as err:
            start = time.perf_counter()
            try:
                process = subprocess.Popen(
                    words,
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=err,
                    env={**os.environ, **self.environment},
                    start_new_session=True,
                )
            except OSError as error:
                message = f"could not start: {words[0]}: {error.strerror}"
                raise CheckError(Status.ERROR, message) from error
            try:
                alarm.start()
                code = process.wait()
                seconds = time.perf_counter() - start
            finally:
                alarm.cancel()
                stop()
        if code == -signal.SIGKILL and seconds >= self.timeout_s:
            raise CheckError(Status.TIMEOUT, f"was stopped after {self.timeout_s:g} s")
        return code, seconds * 1e3
