# Names that every rule file uses.

import os
import sys
from contextlib import contextmanager
from pathlib import Path

from snakemake.exceptions import IncompleteCheckpointException

from phasepoint.pipeline.config import DEFAULTS, SCHEMA, check_config
from phasepoint.support.errors import InputError
from phasepoint.support.shipped import ENVIRONMENTS, NATIVE, PACKAGE, ROOT
from phasepoint.formats.survey import read_survey
from phasepoint.host.toolchain import read_tool
from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.guards import require_encodable
from phasepoint.pipeline.names import RESERVED_NAMES
from phasepoint.pipeline.plan import Plan, declared_markers
from phasepoint.pipeline.settings import with_defaults
from phasepoint.pipeline.workloads import Workloads

PYTHON = sys.executable
# To log a module's command, Snakemake looks its names up in the outermost workflow.
workflow.modifier_stack[0].globals.setdefault("PYTHON", PYTHON)


@contextmanager
def plain_errors():
    """Report a user's mistake as the CLI does: one message, status 2."""
    try:
        yield
    except InputError as error:
        print(f"error: {error}", file=sys.stderr, flush=True)
        # Snakemake would catch SystemExit and print a traceback.
        os._exit(2)


# Snakemake skips our `configfile` when another workflow gives this module a config.
config = with_defaults(config, DEFAULTS)

with plain_errors():
    check_config(config, SCHEMA)
    require_encodable(config["workloads"])
    WORKLOADS = Workloads(config)

TOOLS_DIR = config["tools_dir"]


wildcard_constraints:
    workload=f"(?!_|(?:{'|'.join(RESERVED_NAMES)})/)[^/]+",
    run=r"(?:pilot|run)\d+",
    # Where a selection lives: the one for wall time is in the workload's own folder.
    fitted="(?:gpu_ns/)?",


def tool_receipt(name):
    """Depend on this to have workflow/envs/NAME.yaml installed; `read_tool` reads it."""
    return f"{TOOLS_DIR}/tools/{name}.json"


def tool_program(name, pattern):
    """A param for the path of a tool's program. Taking `input` defers it until that is installed."""
    return lambda wildcards, input: str(read_tool(Path(tool_receipt(name))).find(pattern))


def files_in(*folders):
    return sorted(str(path) for folder in folders for path in folder.rglob("*") if path.is_file())


def repeated(flag, values):
    return [f"{flag}={value}" for value in values]


def from_settings(choose):
    """A function of wildcards, from one of the workload's settings."""

    def of_wildcards(wildcards):
        with plain_errors():
            return choose(WORKLOADS[wildcards.workload])

    return of_wildcards


def from_plan(choose):
    """A function of wildcards, from one of (plan, wildcards). It may have to await the survey."""

    def of_wildcards(wildcards):
        with plain_errors():
            settings = WORKLOADS[wildcards.workload]
            markers = declared_markers(settings) or read_survey(
                Path(checkpoints.survey.get(workload=wildcards.workload).output.survey)
            )
            return choose(Plan(settings, markers), wildcards)

    return of_wildcards


def gpus_needed(wildcards):
    # Snakemake cannot list a job whose resource awaits a checkpoint. It asks again afterwards.
    try:
        return from_plan(lambda plan, _: plan.gpus)(wildcards)
    except IncompleteCheckpointException:
        return 0


def timing_files(wildcards, runs, suffix=".csv"):
    return [f"results/{wildcards.workload}/timing/{run}{suffix}" for run in runs]


# Rules take it as a resource, because a change to a param would repeat the run.
timeout_s = from_settings(lambda settings: max(1, round(settings.timeout)))
