"""Raw sweeps: asking a probe for them, and keeping them in a file."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from phasepoint.support.errors import InputError
from phasepoint.support.files import read_json, write_text

FORMAT_VERSION = 1
Answer = list[float]


@dataclass
class Recording:
    """Each sweep is a list of (x, the probe's answer), in the order measured."""

    device: str
    facts: dict[str, Any]
    sweeps: dict[str, list[tuple[int, Answer]]] = field(default_factory=dict)

    def family(self, prefix: str) -> dict[int, str]:
        """The sweeps named PREFIX/NUMBER, by number."""
        parts = (name.rpartition("/") for name in self.sweeps)
        return {int(last): f"{head}/{last}" for head, _, last in parts if head == prefix}

    def pooled(self, name: str) -> Answer:
        return [number for _, answer in self.sweeps[name] for number in answer]


def write_recording(path: Path, recording: Recording) -> None:
    document = {"format_version": FORMAT_VERSION, **vars(recording)}
    write_text(path, json.dumps(document, separators=(",", ":")) + "\n")


def read_recording(path: Path) -> Recording:
    document = read_json(path, FORMAT_VERSION)
    try:
        recording = Recording(**document)
        valid = recording.device in ("cpu", "gpu") and all(
            x >= 0 and len(answer) and np.isfinite(answer).all()
            for points in recording.sweeps.values()
            for x, answer in points
        )
    except (TypeError, ValueError, AttributeError):
        valid = False
    if not valid or not recording.sweeps:
        raise InputError(f"{path}: not a cpu-sweeps.json or gpu-sweeps.json of this command")
    return recording


class Probe:
    """A running program of native/companions/topology, and what it has answered so far."""

    def __init__(self, device: str, process: "subprocess.Popen[str]") -> None:
        self._process = process
        self.recording = Recording(device, self.ask("facts"))

    def ask(self, verb: str, **numbers: int) -> Any:
        requests, answers, complaints = (
            self._process.stdin,
            self._process.stdout,
            self._process.stderr,
        )
        assert requests and answers and complaints
        with suppress(BrokenPipeError):
            print(
                verb, *(f"{key}={int(n)}" for key, n in numbers.items()), file=requests, flush=True
            )
        if not (line := answers.readline()):
            said = complaints.read().strip() or f"status {self._process.wait()}"
            raise InputError(f"the topology probe stopped: {said}")
        return json.loads(line)

    def record(self, name: str, x: int, verb: str, **numbers: int) -> Answer:
        answer: Answer = self.ask(verb, **numbers)
        self.recording.sweeps.setdefault(name, []).append((int(x), answer))
        return answer


@contextmanager
def start_probe(device: str, command: Sequence[str | Path]) -> Iterator[Probe]:
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
    try:
        yield Probe(device, process)
    finally:
        process.communicate()
