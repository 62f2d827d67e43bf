"""What a rule file asks of the config. Each one starts with `flow = Flow(config, checkpoints)`."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from snakemake.exceptions import IncompleteCheckpointException

from phasepoint.formats.sections import validated
from phasepoint.formats.survey import read_survey
from phasepoint.host.toolchain import read_tool
from phasepoint.pipeline.guards import require_encodable
from phasepoint.pipeline.kept_profile import keeping_exact_profile
from phasepoint.pipeline.node import gpu_count, remember_node, require_same_node
from phasepoint.pipeline.plan import Plan, declared_markers, survey_backends
from phasepoint.pipeline.settings import Settings
from phasepoint.pipeline.workloads import Workloads, WorkloadSettings, trace_cannot_run
from phasepoint.support.errors import InputError
from phasepoint.support.files import file_sha256

T = TypeVar("T")
Wildcards = Any


@contextmanager
def plain_errors() -> Iterator[None]:
    """Report a user's mistake as the CLI does: one message, status 2."""
    try:
        yield
    except InputError as error:
        print(f"error: {error}", file=sys.stderr, flush=True)
        # Snakemake would catch SystemExit and print a traceback.
        os._exit(2)


def certain_jobs(jobs: Iterable[Any]) -> list[Any]:
    """A job that awaits a new declaration may turn out to have current results."""
    jobs = list(jobs)
    declaring = {job.wildcards.workload for job in jobs if job.rule.name == "declare"}
    return [
        job
        for job in jobs
        if job.wildcards.get("workload") not in declaring or not Path(job.output[0]).exists()
    ]


def files_in(*folders: Path) -> list[str]:
    return sorted(str(path) for folder in folders for path in folder.rglob("*") if path.is_file())


def contents_of(files: Iterable[str]) -> list[str]:
    """As a param, it tells of a user's file that was replaced by an older one."""
    paths = (Path(file) for file in files if not file.startswith("results/"))
    return [file_sha256(path) for path in paths if path.is_file()]


def repeated(flag: str, values: Iterable[object]) -> list[str]:
    return [f"{flag}={value}" for value in values]


def metric_of(wildcards: Wildcards) -> str:
    return str(wildcards.fitted).rstrip("/") or "wall_ns"


def timing_files(wildcards: Wildcards, runs: Iterable[str], suffix: str = ".parquet") -> list[str]:
    return [f"results/{wildcards.workload}/timing/{run}{suffix}" for run in runs]


_checked: dict[str, tuple[Settings, Workloads]] = {}


def _check(config: dict[str, Any]) -> tuple[Settings, Workloads]:
    if (key := repr(config)) not in _checked:
        with plain_errors():
            settings = validated(Settings, config)
            require_encodable(config.get("workloads"))
            _checked[key] = settings, Workloads(settings)
    return _checked[key]


class Flow:
    """A method that takes `wildcards`, or returns a function of them, is for a rule's fields."""

    def __init__(self, config: dict[str, Any], checkpoints: Any) -> None:
        self.settings, self.workloads = _check(config)
        self.tools_dir = self.settings.tools_dir
        self.steady = self.machine_program("steady")
        self.tune_flags = ["--tune"] * self.settings.machine.tune
        self._checkpoints = checkpoints

    def tool_receipt(self, name: str) -> str:
        """Depend on this to have workflow/envs/NAME.yaml installed; `read_tool` reads it."""
        return f"{self.tools_dir}/tools/{name}.json"

    def tool_program(self, name: str, pattern: str) -> Callable[[Wildcards, Any], str]:
        """The path of a tool's program. Taking `input` defers it until the tool is installed."""
        return lambda wildcards, input: str(read_tool(Path(self.tool_receipt(name))).find(pattern))

    def existing_prefixes(self, wildcards: Wildcards) -> list[str]:
        return repeated("--existing", self.settings.tools.get(wildcards.tool, []))

    def built(self, backends: Iterable[str]) -> list[str]:
        return [f"{self.tools_dir}/native/{name}" for name in backends]

    def machine_program(self, name: str) -> str:
        return f"{self.tools_dir}/machine/{name}"

    def await_declaration(self, wildcards: Wildcards) -> None:
        """It tells whether earlier measurements still hold. Without any, a dry run can go on."""
        folder = Path("results", wildcards.workload)
        if any((folder / name).exists() for name in ("survey.json", "profile", "timing")):
            self._checkpoints.declare.get(workload=wildcards.workload)

    def plan(self, wildcards: Wildcards) -> Plan:
        return self.from_plan(lambda plan, _: plan)(wildcards)

    def from_settings(self, choose: Callable[[WorkloadSettings], T]) -> Callable[[Wildcards], T]:
        def of_wildcards(wildcards: Wildcards) -> T:
            with plain_errors():
                return choose(self.workloads[wildcards.workload])

        return of_wildcards

    def from_plan(self, choose: Callable[[Plan, Wildcards], T]) -> Callable[[Wildcards], T]:
        """The plan may have to await the survey."""

        def of_wildcards(wildcards: Wildcards) -> T:
            self.await_declaration(wildcards)
            with plain_errors():
                settings = self.workloads[wildcards.workload]
                if settings.trace:
                    raise trace_cannot_run(settings.name)
                # A study of traced launches reports the profile's counts of them.
                is_traced = any("tracer" in design for design in self.settings.designs.values())
                if is_traced and settings.gpu_counts == "auto":
                    settings = settings.model_copy(update={"gpu_counts": "instructions"})
                if markers := declared_markers(settings):
                    plan = Plan(settings, markers)
                else:
                    survey = self._checkpoints.survey.get(workload=wildcards.workload).output.survey
                    plan = Plan.after(settings, read_survey(Path(survey)))
                folder = Path("results", wildcards.workload)
                return choose(keeping_exact_profile(plan, folder), wildcards)

        return of_wildcards

    def gpus_needed(self, wildcards: Wildcards) -> int:
        # Snakemake cannot list a job whose resource awaits a checkpoint. It asks again afterwards.
        try:
            return self.plan(wildcards).gpus
        except IncompleteCheckpointException:
            markers = self.from_settings(declared_markers)(wildcards)
            return Plan(self.workloads[wildcards.workload], markers).gpus if markers else 0

    def gpu_count(self) -> int:
        """On the node that runs the program."""
        return gpu_count(self.settings.node)

    def survey_backends(self, wildcards: Wildcards) -> list[str]:
        return self.from_settings(lambda s: survey_backends(gpu_count(s.node)))(wildcards)

    def remember_node(self, jobs: Sequence[Any]) -> None:
        for job in certain_jobs(jobs):
            if job.resources.get("timeout_s"):
                require_same_node(job.wildcards.workload, self.settings.node)
        for folder in filter(None, {job.wildcards.get("workload") for job in jobs}):
            remember_node(folder, self.settings.node)

    def timeout_s(self, wildcards: Wildcards) -> int:
        """Rules take it as a resource, because a change to a param would repeat the run."""
        return self.from_settings(lambda settings: max(1, round(settings.timeout)))(wildcards)

    def regions(self, wildcards: Wildcards, fitted: str = "") -> Path:
        """Awaits the selection."""
        chosen = self._checkpoints.select.get(workload=wildcards.workload, fitted=fitted)
        return Path(chosen.output.regions)
