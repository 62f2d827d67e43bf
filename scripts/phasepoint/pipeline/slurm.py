"""What a run on Slurm needs beyond profiles/slurm."""

import importlib.util
import shutil
import time
from pathlib import Path

from phasepoint.host.toolchain import run_tool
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
