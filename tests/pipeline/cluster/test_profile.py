"""What profiles/slurm would ask for. cancel_and_resume.sh runs it on a real Slurm."""

import os
import re
import shutil
import subprocess

import pytest
import yaml
from phasepoint.formats.workload import read_workload
from phasepoint.pipeline.node import own_cores, remember_node, require_same_node
from phasepoint.pipeline.settings import Node, Settings
from phasepoint.pipeline.slurm import offer_cores_as_slots, partition_node
from phasepoint.pipeline.snakemake import would_fail_again
from phasepoint.pipeline.workloads import Workloads
from phasepoint.support.errors import InputError
from snakemake.api import SnakemakeApi
from snakemake.settings.types import ResourceSettings

# The profile's plan, with nothing submitted.
ON_LOGIN_NODE = ("--workflow-profile=slurm", "--executor=local")


@pytest.fixture(scope="module")
def profile(root):
    return yaml.safe_load((root / "profiles/slurm/config.yaml").read_text())


@pytest.fixture(scope="module")
def submitted_rules(root, tmp_path_factory):
    """Each rule that becomes a Slurm job, and whether it may claim every core."""
    cores = 97
    with SnakemakeApi() as api:
        workflow = api.workflow(
            ResourceSettings(cores=cores),
            snakefile=root / "Snakefile",
            workdir=tmp_path_factory.mktemp("rules"),
        )._workflow
        return {
            rule.name: (asked := rule.resources["_cores"]).is_evaluable() or asked.value == cores
            for rule in workflow.rules
            if rule.shellcmd and rule.name not in workflow._localrules
        }


def test_every_submitted_rule_has_memory_and_a_run_time(profile, submitted_rules):
    assert set(profile["set-resources"]) == set(submitted_rules)
    assert all({"mem_mb", "runtime"} <= set(asked) for asked in profile["set-resources"].values())


def test_profiling_and_the_rules_that_claim_every_core_get_a_node_to_themselves(
    profile, submitted_rules
):
    exclusive = {
        name: "--exclusive" in asked.get("slurm_extra", "")
        for name, asked in profile["set-resources"].items()
    }
    profiling = ("profile_for_designs", "profile_in_simulator", "capture", "simulate_whole")
    assert exclusive == submitted_rules | dict.fromkeys([*profiling, "profile_reuse"], True)


def test_only_the_runs_of_a_cuda_workload_ask_for_a_gpu(sinfo, snakemake, tmp_path):
    config = {"workloads": {m: {"command": "true", "markers": m} for m in ("cuda", "openmp")}}
    declared = [f"results/{name}/workload.json" for name in config["workloads"]]
    snakemake(tmp_path, *declared, *ON_LOGIN_NODE, config=config)
    plan = snakemake(tmp_path, "--dry-run", *ON_LOGIN_NODE, config=config).stdout
    jobs = re.findall(
        r"rule (\w+):\n(?: .*\n)*? +wildcards: workload=(\w+).*\n(?: .*\n)*?.*gpu=1", plan
    )
    assert set(jobs) == {("profile", "cuda"), ("time", "cuda")}


def test_prepare_builds_for_whatever_the_survey_may_find_and_runs_nothing(snakemake, tmp_path):
    config = {"workloads": {"mine": {"command": "true"}}, "tools_dir": "fresh"}
    plan = snakemake(tmp_path, "prepare", "--dry-run", config=config).stdout
    assert {"cupti", "markers", "mpi", "opencl", "openmp", "valgrind"} <= set(
        re.findall(r"backend=(\w+)", plan)
    )
    assert "program=steady" in plan
    assert "results/mine" not in plan


def test_slurm_without_a_cluster_says_so(in_process, monkeypatch):
    monkeypatch.setenv("PATH", "")
    done = in_process("run", "gromacs", "--slurm", status=2)
    assert "no sbatch" in done.stderr


@pytest.mark.parametrize(
    ("script", "hopeless"),
    [("exit 7", True), ("kill -KILL $$", False), ("kill $$", False), ("exit 137", False)],
)
def test_a_program_is_tried_again_only_if_it_was_ended_from_outside(stages, script, hopeless):
    assert not would_fail_again(None)
    said = stages.record("survey", ["sh", "-c", script], ["markers"], status=2).stderr
    assert would_fail_again(said) == hopeless


# As sinfo prints them for a cluster with three kinds of GPU node.
NODES = """cpu*|128|(null)|rome
cpu*|96|(null)|icelake
gpu|64|gpu:a100:4(S:0-1),nvme:1|rome,a100
gpu|112|gpu:h100:2(S:0),gpu:l4:1|h100
gpu|32|gpu:1|(null)
"""


@pytest.fixture
def sinfo(tmp_path, monkeypatch):
    (tmp_path / "sinfo").write_text(f"#!/bin/sh\nprintf %s '{NODES}'")
    # Snakemake's Slurm plugin does not load where there is sinfo but no squeue.
    (tmp_path / "squeue").write_text("#!/bin/sh")
    for name in ("sinfo", "squeue"):
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize(
    ("partition", "constraint", "cores", "gpus"),
    [
        ("", "", 96, 0),
        ("", "rome", 128, 0),
        ("gpu", "", 32, 1),
        ("gpu", "h100", 112, 3),
        ("cpu,gpu", "rome&a100|icelake", 64, 4),
    ],
)
def test_the_partitions_nodes_give_the_cores_and_gpus(sinfo, partition, constraint, cores, gpus):
    assert partition_node(partition, constraint) == {"cores": cores, "gpus": gpus}


def test_an_unknown_partition_is_named(sinfo):
    with pytest.raises(InputError, match="no node of the partition gpus"):
        partition_node("gpus", "")


def test_the_login_node_does_not_decide_the_plan(sinfo, snakemake, tmp_path):
    config = {"workloads": {"mine": {"command": "true"}}}
    flags = [*ON_LOGIN_NODE, "--default-resources", "slurm_partition=gpu", "constraint='h100'"]
    snakemake(tmp_path, "results/mine/workload.json", *flags, config=config)
    environment = read_workload(tmp_path / "results/mine/workload.json").environment
    assert environment["OMP_NUM_THREADS"] == "112"
    assert (tmp_path / "results/mine/node.json").exists()
    plan = snakemake(tmp_path, "results/mine/survey.json", "-n", *flags, config=config).stdout
    assert re.search(r"checkpoint survey:\n.*native/cupti.*\n(?: .*\n)*?.*gpu=1", plan)


def test_results_keep_their_node_and_are_not_measured_on_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    remember_node("mine", Node(cores=1000, gpus=4))
    workloads = Workloads(Settings(workloads={name: {"command": "true"} for name in ("mine", "b")}))
    assert workloads["mine"].variables()["OMP_NUM_THREADS"] == "1000"
    assert workloads["b"].variables()["OMP_NUM_THREADS"] == str(own_cores())
    with pytest.raises(InputError, match="Add --slurm"):
        require_same_node("mine", Node())


def test_mpirun_gets_a_slot_for_each_core_of_a_job_step(monkeypatch):
    if not shutil.which("mpirun"):
        pytest.skip("needs mpirun")
    # What `srun -n1` leaves, and Open MPI reads.
    step = {"SLURM_JOBID": "1", "SLURM_NODELIST": "localhost", "SLURM_STEP_NUM_TASKS": "1"}
    step |= {"SLURM_TASKS_PER_NODE": "1", "OMPI_MCA_plm": "^slurm"}
    step |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    monkeypatch.setattr(os, "environ", os.environ | step)
    offer_cores_as_slots()
    ranks = subprocess.check_output(["mpirun", "--bind-to", "none", "echo"], env=os.environ)
    assert len(ranks) == own_cores()
