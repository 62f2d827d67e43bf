"""Our side of a study, on what a real gem5 wrote. Runs that need gem5 are in test_runs.py."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from phasepoint.formats.reuse import Slices
from phasepoint.simulate.designs import read_designs
from phasepoint.simulators.design import Job, Source
from phasepoint.simulators.gem5 import Gem5
from phasepoint.simulators.gem5.tasks import read_task
from phasepoint.simulators.gem5.warmup import cold_lines, reuse_tables, warmup_starts
from phasepoint.support.errors import InputError

RECORDED = Path(__file__).with_name("recorded")


def design(**settings):
    return read_designs({"a": {"simulator": "gem5", "binary": "true", **settings}})["a"]


def folder_of(invocation):
    return Path(invocation.words[-1]).parent


@pytest.fixture
def study(tmp_path):
    """The recorded profile, as a job for slice 19 that has no capture yet."""

    def profile(invocation):
        shutil.copytree(RECORDED / "profile", folder_of(invocation), dirs_exist_ok=True)
        (folder_of(invocation) / "result.json").write_text("{}")

    for name in ("profile", "job", "captured"):
        (tmp_path / name).mkdir()
    source = Source(tmp_path / "profile", 100_000)
    streams, slices = Gem5().profile([design()], source, profile)
    return streams, Job("app", source, slices, 19, tmp_path / "job", tmp_path / "captured/19", {})


def capture(job, wanted, possible=lambda place: True, **settings):
    """Returns the places at which gem5 was asked for a checkpoint."""
    asked = []

    def run(invocation):
        asked.extend(read_task(folder := folder_of(invocation))["places"])
        for number, place in enumerate(asked):
            if possible(place):
                (folder / str(number)).mkdir()
        (folder / "result.json").write_text("{}")

    paths = {number: job.capture.with_name(str(number)) for number in wanted}
    Gem5().capture([design(**settings)], job.source, job.slices, paths, run)
    return asked


def measure(job, **settings):
    Gem5().command(chosen := design(**settings), job)
    shutil.copytree(RECORDED / "region", job.folder, dirs_exist_ok=True)
    return Gem5().outcome(chosen, job)


def test_the_profile_has_gem5s_own_counts_and_no_tiny_last_slice(study):
    (code, stalls), slices = study[0], study[1].slices
    assert len(slices) == code.slices == stalls.slices == 26
    assert slices.instructions.sum() == 2_690_092 and slices.instructions[-1] == 190_092
    assert code.instructions()[:-1] == pytest.approx(slices.instructions[:-1], rel=2e-3)


def test_a_region_is_restored_then_warmed_in_two_steps(study):
    job = study[1]
    assert capture(job, [0, 19], max_warmup=500_000) == [1_400_000]
    assert not (job.capture.with_name("0") / "checkpoint").exists()
    found = measure(job, statistics=["numCycles", "dram.readBursts", "writeBursts"])
    task = read_task(job.folder)
    assert [task[key] for key in ("switch", "begin", "ends")] == [1_850_000, 1_900_000, [2_000_000]]
    assert found.counts["cycles"] == found.counts["numCycles"] == 68_253
    assert found.counts["instructions"] == 100_000  # simInsts ran on through the warm-up
    assert (found.counts["dram.readBursts"], found.counts["writeBursts"]) == (5, 0)
    assert 50_000 < found.warmup < 500_000 and "dptw_misses" not in found.counts


def test_what_a_short_warm_up_leaves_cold_is_reported(study):
    capture(study[1], [19], max_warmup=0)
    found = measure(study[1])
    assert found.doubts["l2_misses"] == found.counts["l2_misses"] and found.cold_share > 0


def test_an_earlier_checkpoint_stands_in_for_one_that_is_impossible(study):
    job = study[1]
    capture(job, [12, 19], lambda place: place < 1_000_000, max_warmup=500_000)
    Gem5().command(design(), job)
    assert read_task(job.folder)["start"] == 7


def test_a_dump_without_its_result_is_no_outcome(study):
    job = study[1]
    capture(job, [19])
    measure(job)
    (job.folder / "result.json").unlink()
    with pytest.raises(InputError, match="stopped before"):
        Gem5().outcome(design(), job)


def test_a_region_that_did_other_work_is_refused(study):
    job = replace(study[1], slice=0, capture=None)
    with pytest.raises(InputError, match="did other work"):
        measure(job)


def test_a_rate_is_not_scaled_up(study):
    capture(study[1], [19])
    with pytest.raises(InputError, match="does not add up"):
        measure(study[1], statistics=["ipc"])


@pytest.mark.parametrize("seed", range(5))
def test_a_warm_up_reaches_the_last_use_of_nearly_every_line(seed):
    random = np.random.default_rng(seed)
    used = [set(random.integers(0, random.integers(50, 900), 200)) for _ in range(60)]
    last, uses, ages = {}, [], []
    for number, lines in enumerate(used):
        before = [last[line] for line in lines if line in last]
        pairs = np.transpose(np.unique(before, return_counts=True)).tolist()
        uses.append((len(lines) - len(before), pairs))
        ages.append(number - np.array(before))
        last |= dict.fromkeys(lines, number)
    new = np.array([count for count, _ in uses])
    slices = Slices(300_000, 1, np.full(60, 300_000), new, *reuse_tables(uses, 60))
    for number, start in enumerate(warmup_starts(slices, 1 << 20, None)):
        truly_cold = np.count_nonzero(ages[number] > number - start)
        assert truly_cold <= cold_lines(slices, number, start, 1 << 20) <= 10


@pytest.mark.parametrize(
    "words", ["--l2 256KiB --cpu timing", ["--l2=256kb", "--cpu", "timing"]], ids=["text", "list"]
)
def test_arguments_describe_our_machine(words):
    assert design(arguments=words).cache_bytes() == 256 << 10
    assert "1 timing core at 3GHz" in design(arguments=words).describe()


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"arguments": ["--l2"]}, "needs one value"),
        ({"arguments": ["--l3", "8MiB"]}, "l3"),
        ({"arguments": ["--l2", "3MiB"]}, "power of two of sets"),
        ({"script": "board.py"}, "largest_cache"),
    ],
)
def test_a_design_that_gem5_would_refuse_is_refused_at_once(settings, problem):
    with pytest.raises(InputError, match=problem):
        design(**settings)


def test_designs_that_cannot_share_checkpoints_are_refused():
    with pytest.raises(InputError, match="same cores"):
        Gem5().profile_kind([design(), design(cores=2)], None)


def test_the_task_holds_names_of_variables_and_no_values(study, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    job = replace(study[1], slice=None, capture=None)
    Gem5().command(design(), replace(job, source=replace(job.source, variables=["TOKEN"])))
    task = read_task(job.folder)
    assert task["variables"] == ["TOKEN"] and "hunter2" not in json.dumps(task)
    assert len(task["ends"]) == 26 and task["ends"][-1] is None
