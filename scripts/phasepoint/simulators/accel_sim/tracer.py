"""Captures from the user's tracer, which traces only the regions and the launches before them."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from phasepoint.simulators.accel_sim.capture import histories
from phasepoint.simulators.accel_sim.history import History, write_history
from phasepoint.simulators.accel_sim.kernels_list import (
    NAME,
    Copy,
    Step,
    launch_of,
    range_text,
    read_list,
)
from phasepoint.simulators.accel_sim.profile import launched_kernels
from phasepoint.simulators.accel_sim.settings import POST_PROCESSOR, AccelSimDesign
from phasepoint.simulators.accel_sim.trace_file import open_trace
from phasepoint.simulators.design import Invocation
from phasepoint.simulators.warmup import with_warmup
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_directory
from phasepoint.support.text import open_text

_FIRST_WINDOW, _GROWTH = 4, 8
_LINK = 'mkdir "$0" && ln -s "$0" "$1" && shift && exec "$@"'


def _variables(tracer: Path, folder: Path, stretches: Sequence[range]) -> dict[str, object]:
    return {
        "CUDA_INJECTION64_PATH": tracer,
        "USER_DEFINED_FOLDERS": 1,
        "TRACES_FOLDER": folder,
        "ACTIVE_FROM_START": 1,
        "TERMINATE_UPON_LIMIT": 0,
        "DYNAMIC_KERNEL_RANGE": range_text(chain(*stretches)),
        # Tracers from before May 2025 know only these, and trace all between them.
        "DYNAMIC_KERNEL_LIMIT_START": stretches[0].start + 1,
        "DYNAMIC_KERNEL_LIMIT_END": stretches[-1].stop,
    }


def _raw_list(folder: Path) -> Path:
    """Newer tracers add a folder, and write a list for each context."""
    lists = [
        path
        for path in folder.rglob("kernelslist*")
        if any(line.startswith("kernel") for line in path.read_text().splitlines())
    ]
    if not lists:
        raise InputError(
            "The tracer traced no launch. It is attached through CUDA_INJECTION64_PATH, which a "
            "wrapper script must pass on, and its NVBit must suit the driver."
        )
    if len(lists) > 1:
        raise InputError(
            f"The program launches kernels in {len(lists)} CUDA contexts, which the tracer numbers "
            "apart. Run it as one process on one GPU."
        )
    return lists[0]


def _processed(program: Path, raw: Path, stretches: Sequence[range]) -> list[Step]:
    wanted = set(chain(*stretches))
    with open_text(raw) as file:
        kept = [line for line in file if launch_of(line) in wanted or launch_of(line) is None]
    raw.unlink()
    # Every version takes a list of this name, and hands its path to a shell.
    raw.with_name("kernelslist").write_text("".join(kept))
    done = subprocess.run(
        [program, "./kernelslist"],
        cwd=raw.parent,
        capture_output=True,
        errors="replace",
        check=False,
    )
    if done.returncode or not raw.with_name(NAME).exists():
        said = "".join(f"\n  {line}" for line in done.stderr.splitlines()[-5:])
        raise InputError(f"{POST_PROCESSOR} failed, with status {done.returncode}.{said}")
    return read_list(raw.with_name(NAME))


def _require_same_launches(
    traces: Mapping[int | None, Path], stretches: Sequence[range], kernels: Sequence[str]
) -> None:
    for launch in chain(*stretches):
        found = open_trace(traces[launch])[0].kernel if launch in traces else "none"
        if found != kernels[launch]:
            raise InputError(
                f"Launch {launch + 1} was {kernels[launch]} in the profile, but the tracer has "
                f"{found}. The program must launch its kernels in a fixed order, and the tracer "
                "must see them all: older ones miss cuLaunchKernelEx and cooperative launches."
            )


def _histories(
    steps: Sequence[Step], stretches: Sequence[range], wanted: Sequence[int], l2_bytes: int
) -> Iterator[tuple[int, History]]:
    """Each stretch starts afresh, as the launches in the gap before it are not known."""
    for stretch in stretches:
        own = [s for s in steps if isinstance(s, Copy) or launch_of(s.name) in stretch]
        yield from histories(own, stretch.start, [n for n in wanted if n in stretch], l2_bytes)


@contextmanager
def _traced(
    tracer: Path, stretches: Sequence[range], run: Callable[[Invocation], Path]
) -> Iterator[Path]:
    """Yields the tracer's folder. It hands that path to a shell, so it gets a plain link."""
    with tempfile.TemporaryDirectory(prefix="phasepoint-") as links:
        link = Path(links, "traces")
        variables = (f"{k}={v}" for k, v in _variables(tracer, link, stretches).items())
        words = ["sh", "-c", _LINK, "{traces}/tracer", str(link), "env", *variables]
        folder = run(Invocation(words, runs_program=True)) / "tracer"
    yield folder
    shutil.rmtree(folder)


def from_tracer(
    design: AccelSimDesign,
    marked: Path,
    wanted: Mapping[int, Path],
    l2_bytes: int,
    run: Callable[[Invocation], Path],
) -> None:
    """A region is traced again, from further back, while it reads lines of an unknown past."""
    tracer, post_processor = design.tracing_tools()
    kernels, left = list(launched_kernels(marked).values()), dict(wanted)
    window = min(_FIRST_WINDOW, design.max_warmup)
    while left:
        stretches = with_warmup((range(number, number + 1) for number in left), window)
        with _traced(tracer, stretches, run) as scratch:
            steps = _processed(post_processor, _raw_list(scratch), stretches)
            traces = {launch_of(step.name): step for step in steps if isinstance(step, Path)}
            _require_same_launches(traces, stretches, kernels)
            for number, history in _histories(steps, stretches, list(left), l2_bytes):
                if window == design.max_warmup or not history.leaves_doubt(l2_bytes):
                    with atomic_directory(left.pop(number)) as folder:
                        write_history(folder, history)
                        shutil.move(traces[number], folder)
        window = min(_GROWTH * window, design.max_warmup)
