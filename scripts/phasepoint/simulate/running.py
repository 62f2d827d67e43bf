"""Running the workload's program for a simulator, or inside one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from phasepoint.formats.outcomes import INSTRUCTIONS
from phasepoint.formats.reuse import Slices
from phasepoint.record.recorder import Recorder
from phasepoint.simulators.base import Runnable
from phasepoint.simulators.design import Invocation
from phasepoint.support.errors import InputError

_BEYOND_ANY_RUN = 1 << 62


def run_program(
    recorder: Recorder, invocation: Invocation, traces: Path, follower: Sequence[str] = ()
) -> Path:
    recorder.options |= invocation.options
    if invocation.words:
        # A simulator passes no markers, and may end the program with its files half written.
        recorder.timeout_s = float("inf")
        recorder.options.setdefault("last_slice", str(_BEYOND_ANY_RUN))
    words = [word.replace("{traces}", str(traces.absolute())) for word in invocation.words]
    recorder.record(traces, profiling=True, wrappers=[*follower, *words])
    return traces


def require_fixed_places(simulator: Runnable[Any], slices: Slices) -> None:
    if slices.threads > 1 and slices.unit == INSTRUCTIONS and not simulator.takes_threads:
        raise InputError(
            f"{slices.threads} threads did work, so a count of instructions is no fixed place "
            "in the program. Run it with one thread."
        )
