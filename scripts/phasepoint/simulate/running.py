"""Running the workload's program for a simulator, or inside one."""

from collections.abc import Sequence
from pathlib import Path

from phasepoint.record.recorder import Recorder
from phasepoint.simulators.design import Invocation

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
