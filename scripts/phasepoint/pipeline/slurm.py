"""What a run on Slurm needs beyond profiles/slurm."""

import importlib.util
import os
import re
import shutil
import time
from pathlib import Path
from typing import Any

from phasepoint.formats.sections import validated
from phasepoint.host.toolchain import run_tool
from phasepoint.pipeline.node import own_cores
from phasepoint.pipeline.settings import Node
from phasepoint.support.errors import InputError
from phasepoint.support.shipped import ROOT

_PROFILE = Path("profiles/slurm")
# The profile's slurm-jobname-prefix, as the executor joins it to a run's id.
_JOB_PREFIX = "phasepoint_"
_CANCEL_WAIT_S = 120
SLURM_TRIES = 3


def slurm_flags() -> list[str]:
    """A copy of the profile in the working folder takes the place of ours."""
    if not importlib.util.find_spec("snakemake_executor_plugin_slurm"):
        raise InputError(
            "--slurm needs Snakemake's Slurm executor: pip install snakemake-executor-plugin-slurm"
        )
    if not shutil.which("sbatch"):
        raise InputError("--slurm found no sbatch on the PATH. Run it on a cluster's login node.")
    return [
        f"--workflow-profile={_PROFILE if _PROFILE.is_dir() else ROOT / _PROFILE}",
        "--retries=0",
    ]


def _has_features(features: str, constraint: str) -> bool:
    """Of Slurm's constraints, those with & and |. Others may match any node."""
    if not re.fullmatch(r"[\w.&,|-]+", constraint):
        return True
    offered = set(features.split(","))
    return any(set(re.split("[&,]", wanted)) <= offered for wanted in constraint.split("|"))


def partition_node(partition: str, constraint: str) -> dict[str, int]:
    """The cores that each node for our jobs has at least, and the GPUs of one that has some."""
    listing = run_tool(["sinfo", "--noheader", "--exact", "--format=%P|%c|%G|%f"])
    kinds = []
    for row in (line.split("|") for line in listing.splitlines() if line.count("|") == 3):
        name, cores, resources, features = row
        chosen = name.rstrip("*") in partition.split(",") if partition else name.endswith("*")
        if chosen and _has_features(features, constraint):
            counts = re.findall(r"\bgpu(?::[^:,(]+)*?:(\d+)(?=[,(]|$)", resources)
            kinds.append((int(cores), sum(map(int, counts))))
    if not kinds:
        wanted = f"the partition {partition}" if partition else "a default partition"
        raise InputError(
            f"sinfo lists no node of {wanted}{f' with {constraint}' * bool(constraint)}. Set "
            "slurm_partition in the profile, or node.cores and node.gpus in the config."
        )
    return {
        "cores": min(cores for cores, _ in kinds),
        "gpus": min((gpus for _, gpus in kinds if gpus), default=0),
    }


def with_cluster_node(config: dict[str, Any], workflow: Any) -> dict[str, Any]:
    """Snakemake names its executor only after the Snakefile is read, so the profile must tell."""
    resources = workflow.resource_settings
    timing = resources.overwrite_resources.get("time", {})
    given = validated(Node, config.get("node", {}), "node").model_dump(exclude_none=True)
    submits = "slurm_extra" in timing and not workflow.remote_exec and shutil.which("sinfo")
    if not submits or given.keys() == Node.model_fields.keys():
        return config
    asked = {**(resources.default_resources or {}), **timing}
    partition, constraint = (
        str(asked[key].raw).strip("'\"") if key in asked else ""
        for key in ("slurm_partition", "constraint")
    )
    return config | {"node": partition_node(partition, constraint) | given}


def offer_cores_as_slots() -> None:
    """Slurm starts us as a job step's only task, and mpirun would start no more ranks than that."""
    if os.environ.get("SLURM_STEP_NUM_TASKS") == "1":
        os.environ["SLURM_TASKS_PER_NODE"] = str(own_cores())
        # As a launcher, srun would wait for the cores that our own step holds.
        os.environ["SLURM_OVERLAP"] = "1"
        os.environ.pop("SLURM_CPUS_PER_TASK", None)


def _jobs_in(folder: Path) -> list[str]:
    queue = run_tool(["squeue", "--me", "--noheader", "--format=%i|%j|%Z"])
    jobs = (line.split("|", 2) for line in queue.splitlines())
    return [job[0] for job in jobs if job[2:] == [str(folder)] and job[1].startswith(_JOB_PREFIX)]


def cancel_leftover_jobs(folder: Path) -> None:
    """A killed Snakemake's jobs stay in the queue, and would write the same files as ours."""
    if jobs := _jobs_in(folder):
        run_tool(["scancel", *jobs])
    deadline = time.monotonic() + _CANCEL_WAIT_S
    while jobs:
        if time.monotonic() > deadline:
            raise InputError(
                f"Slurm jobs {', '.join(jobs)} of an earlier run in {folder} were cancelled but "
                "have not ended. Run again once squeue no longer lists them."
            )
        time.sleep(1)
        jobs = _jobs_in(folder)
