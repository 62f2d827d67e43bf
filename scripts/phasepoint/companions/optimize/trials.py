"""Build and run versions of the user's program. Every run's output is checked."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from phasepoint.companions.checks.benchmarking import Clock, ReportedTime, Timings, interleave
from phasepoint.companions.checks.comparison import Tolerance, compare
from phasepoint.companions.checks.execution import Finished, Invocation
from phasepoint.companions.checks.outputs import Output, OutputFormat, produce
from phasepoint.companions.checks.status import CheckError, Status
from phasepoint.companions.optimize.edits import Edit, Rewrite, apply
from phasepoint.companions.optimize.timer import KernelClock, timer_environment, with_kernel_times
from phasepoint.companions.optimize.tree import File, Source
from phasepoint.support.errors import InputError

Version = tuple[Rewrite, ...]
ORIGINAL: Version = ()
SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck")


@dataclass(frozen=True)
class Recipe:
    build: Invocation
    run: Invocation
    form: OutputFormat
    tolerance: Tolerance
    reported: ReportedTime | None = None
    """Its pattern may hold `{kernel}`, where each kernel's time is printed apart."""
    sanitizer: Sequence[str] = ()
    jobs: int = 1
    timer: Path | None = None
    sanitizer_run: Invocation | None = None

    @property
    def times_each_kernel(self) -> bool:
        return bool(self.timer or (self.reported and "{kernel}" in self.reported.pattern))

    def time_of(self, kernels: Iterable[str]) -> Clock | None:
        if self.timer:
            return KernelClock(tuple(kernels))
        if not self.reported:
            return None
        names = rf"\b(?:{'|'.join(map(re.escape, kernels))})\b"
        return replace(self.reported, pattern=self.reported.pattern.replace("{kernel}", names))

    def time_of_all(self, kernels: Iterable[str]) -> Clock | None:
        """The timer also sees the kernels of other files and of libraries."""
        return KernelClock() if self.timer else self.time_of(kernels)


def write_copies(source: Source, version: Version, folder: Path) -> dict[File, Path]:
    """Of the changed files and of those that lead to them, which include the copies instead."""
    main = source.files[0]
    needed = {main, *(source.file_at(edit.start) for r in version for edit in r.edits)}
    while more := {f for f in source.files for *_, to in f.includes if to in needed} - needed:
        needed |= more
    copies = {
        file: folder / f"header{number}" / file.path.name if number else folder / file.path.name
        for number, file in enumerate(source.files)
        if file in needed
    }
    # All by full path, since a copy no longer lies beside what it includes.
    redirected = [
        Edit(
            start, end, f'#include "{bytes(copies.get(to, to.path.absolute())).decode("latin-1")}"'
        )
        for file in copies
        for start, end, to in file.includes
        if len(copies) > 1
    ]
    texts = apply(source, version, redirected)
    for file, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(texts.get(file, source.text[file.start : file.end]).encode("latin-1"))
    return copies


class Trials:
    def __init__(self, source: Source, recipe: Recipe, folder: Path) -> None:
        self.source, self.recipe, self.folder = source, recipe, folder.absolute()
        self._programs: dict[Version, Path | CheckError] = {}
        self._references: dict[tuple[str, ...], Output] = {}
        self.limitations: list[str] = []
        self.form = recipe.form
        if recipe.reported:
            any_time = recipe.reported.pattern.replace("{kernel}", r"\w+")
            self.form = replace(self.form, ignore=(*self.form.ignore, any_time))

    def _compile(self, version: Version, folder: Path) -> Path | CheckError:
        copies, program = write_copies(self.source, version, folder), folder / "program"
        copy = copies[self.source.files[0]]
        # A copy must find the headers beside its original, whatever the compiler's flags.
        search = [*(str(file.path.absolute().parent) for file in copies), os.environ.get("CPATH")]
        build = replace(self.recipe.build, environment={"CPATH": ":".join(filter(None, search))})
        try:
            build.fill(source=copy, program=program).run()
        except CheckError as problem:
            return CheckError(problem.status, f"does not compile: the build {problem}")
        if not program.exists():
            return CheckError(Status.ERROR, "does not compile: the build wrote no {program}")
        return program

    def build(self, versions: Iterable[Version]) -> None:
        """All at once, and never while something is being timed."""
        new = [version for version in dict.fromkeys(versions) if version not in self._programs]
        folders = [self.folder / str(len(self._programs) + n) for n in range(len(new))]
        with ThreadPoolExecutor(self.recipe.jobs) as pool:
            self._programs.update(zip(new, pool.map(self._compile, new, folders), strict=True))

    def _command(self, version: Version, run: Invocation) -> Invocation:
        program = self._programs[version]
        if isinstance(program, CheckError):
            raise program
        return run.fill(program=program)

    def _produce(self, command: Invocation) -> tuple[Output, Finished]:
        with tempfile.TemporaryDirectory(dir=self.folder) as traces:
            if timer := self.recipe.timer:
                command = replace(command, environment=timer_environment(timer, Path(traces)))
            output, _, finished = produce(command, self.form, self.folder / "out")
            return output, with_kernel_times(finished, Path(traces)) if timer else finished

    def checked_run(self, version: Version, run: Invocation) -> Finished:
        output, finished = self._produce(self._command(version, run))
        reference = self._references.setdefault(tuple(run.words), output)
        result = compare(reference, output, self.recipe.tolerance)
        if result.status == Status.ERROR:
            raise CheckError(Status.ERROR, f"cannot be checked: {result.summary}")
        if not result.ok:
            change = "gives another output" if version else "gives another output each time"
            advice = "" if version else ". Use --ignore for lines of times, or --rtol for rounding"
            raise CheckError(Status.FAIL, f"{change}: {result.summary}{advice}")
        self.limitations += [note for note in result.limitations if note not in self.limitations]
        return finished

    def check_original(self, run: Invocation) -> Finished:
        """Its first run is the reference, and a warm-up."""
        self.build([ORIGINAL])
        try:
            return self.checked_run(ORIGINAL, run)
        except CheckError as problem:
            raise InputError(f"{self.source.path}: the original {problem}") from problem

    def time(
        self,
        versions: Sequence[Version],
        runs: int,
        reported: Clock | None,
        run: Invocation | None = None,
    ) -> Mapping[Version, Timings]:
        """A fault of the original ends everything; another version's is in its timings."""
        self.build(versions)
        variants: dict[str, Callable[[], Finished]] = {
            str(number): partial(self.checked_run, version, run or self.recipe.run)
            for number, version in enumerate(versions)
        }
        timings = dict(zip(versions, interleave(variants, runs, 0, reported).values(), strict=True))
        if ORIGINAL in timings and (problem := timings[ORIGINAL].problem):
            raise InputError(f"{self.source.path}: the original {problem}")
        return timings

    def sanitize(self, version: Version) -> None:
        run = self._command(version, self.recipe.sanitizer_run or self.recipe.run)
        run = run.fill(output=self.folder / "sanitized")
        for tool in SANITIZER_TOOLS if self.recipe.sanitizer else ():
            words = [*self.recipe.sanitizer, "--tool", tool, "--error-exitcode", "9", *run.words]
            try:
                replace(run, words=words).run()
            except CheckError as problem:
                raise CheckError(
                    problem.status, f"did not pass {tool}, which {problem}"
                ) from problem
