"""Accel-Sim and GPGPU-Sim."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from phasepoint.formats.outcomes import Outcome
from phasepoint.formats.reuse import Counts, Slices
from phasepoint.simulators.accel_sim.kernels_list import list_in, read_list, traces_in
from phasepoint.simulators.accel_sim.settings import AccelSimDesign
from phasepoint.simulators.base import Boundary, Export, Exporter, Runnable
from phasepoint.simulators.design import Invocation, Job, Source
from phasepoint.support.errors import InputError
from phasepoint.support.files import file_sha256

if TYPE_CHECKING:
    from phasepoint.formats.statistics import Measurements
    from phasepoint.formats.streams import Stream

_USUAL_L2_BYTES = 8 << 20


def _l2_bytes(designs: Sequence[AccelSimDesign]) -> int:
    """What a capture provides for. Rounding up lets most new designs use the same one."""
    largest = max(_USUAL_L2_BYTES, *(design.config().l2_bytes for design in designs))
    return 1 << (largest - 1).bit_length()


def _tracing(designs: Sequence[AccelSimDesign]) -> AccelSimDesign:
    named = [design for design in designs if design.tracer]
    if not named:
        raise InputError(
            "Accel-Sim runs traces. Give the workload's kernelslist.g as its `trace`, in place of "
            "a command, or name your tracer_tool.so as a design's `tracer`."
        )
    if len({design.tracer for design in named}) > 1:
        raise InputError("The designs of a study share their traces, so name only one `tracer`.")
    longest = max(design.max_warmup for design in designs)
    return named[0].model_copy(update={"max_warmup": longest})


class AccelSim(Runnable[AccelSimDesign]):
    name = "accel-sim"
    exports = (Export("accel-sim", "sh", (Boundary.LAUNCHES,), fitted_to_gpu=True),)
    signature = (
        r"^\s*(Accel-Sim \[build|\*\*\* GPGPU-Sim|GPGPU-Sim[: ]"
        r"|(kernel_launch_uid|gpu_sim_cycle) *=)"
    )
    settings = AccelSimDesign
    takes_traces = True

    def exporter(self, name: str) -> Exporter:
        from phasepoint.simulators.accel_sim import export

        return export

    def read(self, path: Path, lines: Iterator[str]) -> "Measurements":
        from phasepoint.simulators.accel_sim import reader

        return reader.read(path, lines)

    def profile_kind(self, designs: Sequence[AccelSimDesign], trace: Path | None) -> str:
        if not trace:
            _tracing(designs)
        return "trace" if trace else "launches"

    def needs_markers(self, designs: Sequence[AccelSimDesign], trace: Path | None) -> bool:
        return trace is None

    def trace_files(self, trace: Path) -> list[Path]:
        return [list_in(trace), *traces_in(read_list(trace))]

    def profile(
        self, designs: Sequence[AccelSimDesign], source: Source, run: Callable[[Invocation], Path]
    ) -> "tuple[list[Stream], Slices]":
        from phasepoint.simulators.accel_sim import profile

        if source.trace:
            return profile.from_traces(source.trace, source.folder)
        assert source.marked
        return profile.from_markers(source.marked)

    def warmups(self, slices: Slices, design: AccelSimDesign | None) -> Counts:
        from phasepoint.simulators.accel_sim.warmup import expected_warmups

        return expected_warmups(slices, design.config().l2_bytes if design else _USUAL_L2_BYTES)

    def capture_kind(self, designs: Sequence[AccelSimDesign]) -> str:
        tools = {file_sha256(tool) for design in designs for tool in design.tracing_tools()}
        longest = max(design.max_warmup for design in designs)
        return f"{_l2_bytes(designs)} {longest} {sorted(tools)}"

    def capture(
        self,
        designs: Sequence[AccelSimDesign],
        source: Source,
        slices: Slices,
        wanted: Mapping[int, Path],
        run: Callable[[Invocation], Path],
    ) -> None:
        from phasepoint.simulators.accel_sim.capture import from_trace
        from phasepoint.simulators.accel_sim.tracer import from_tracer

        if source.trace:
            from_trace(source.trace, wanted, _l2_bytes(designs))
        else:
            assert source.marked
            from_tracer(_tracing(designs), source.marked, wanted, _l2_bytes(designs), run)

    def command(self, design: AccelSimDesign, job: Job) -> Invocation:
        from phasepoint.simulators.accel_sim.job import command

        return command(design, job)

    def outcome(self, design: AccelSimDesign, job: Job) -> Outcome:
        from phasepoint.simulators.accel_sim.job import outcome

        return outcome(design, job)
