"""What profiles/slurm would ask for. cancel_and_resume.sh runs it on a real Slurm."""

import re

import pytest
import yaml
from phasepoint.pipeline.snakemake import would_fail_again
from snakemake.api import SnakemakeApi
from snakemake.settings.types import ResourceSettings


@pytest.fixture(scope="module")
def profile(root):
    return yaml.safe_load((root / "profiles/slurm/config.yaml").read_text())


@pytest.fixture(scope="module")
def submitted_rules(root, tmp_path_factory):
    """Each rule that becomes a Slurm job, and whether it claims every core."""
    cores = 97
    with SnakemakeApi() as api:
        workflow = api.workflow(
            ResourceSettings(cores=cores),
            snakefile=root / "Snakefile",
            workdir=tmp_path_factory.mktemp("rules"),
        )._workflow
        return {
            rule.name: rule.resources["_cores"].value == cores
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
    assert exclusive == submitted_rules | {"profile": True}


def test_only_the_runs_of_a_cuda_workload_ask_for_a_gpu(snakemake, tmp_path):
    config = {"workloads": {m: {"command": "true", "markers": m} for m in ("cuda", "openmp")}}
    plan = snakemake(tmp_path, "--dry-run", "--workflow-profile=slurm", config=config).stdout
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


def test_slurm_without_a_cluster_says_so(phasepoint, tmp_path):
    done = phasepoint("run", "gromacs", "--slurm", status=2, cwd=tmp_path, env={"PATH": ""})
    assert "no sbatch" in done.stderr


@pytest.mark.parametrize(
    ("script", "hopeless"),
    [("exit 7", True), ("kill -KILL $$", False), ("kill $$", False), ("exit 137", False)],
)
def test_a_program_is_tried_again_only_if_it_was_ended_from_outside(stages, script, hopeless):
    assert not would_fail_again(None)
    said = stages.record("survey", ["sh", "-c", script], ["markers"], status=2).stderr
    assert would_fail_again(said) == hopeless
