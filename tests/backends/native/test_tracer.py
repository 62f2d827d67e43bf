"""Under the tracer a program behaves as in a bare run, and every pass of a site is counted."""

import os
import signal
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from phasepoint.backends.base import Launch
from phasepoint.backends.native import Native
from phasepoint.backends.native.binary import open_binary
from phasepoint.backends.native.candidates import find_candidates, sites_in
from phasepoint.formats.stamps import read_processes
from phasepoint.formats.survey import sites_as_text

LINKED = {"dynamic": (), "static": ("-static", "-DSTATIC")}


def entry_of(module, name, stride=1):
    binary = open_binary(str(module))
    number = binary.names_at(binary.functions[:, 0]).index(name)
    return replace(next(sites_in(binary, number)), stride=stride)


@pytest.fixture
def traced(tracer, tmp_path):
    def run(command, sites, *flags, **options):
        launch = Launch(tmp_path, False, {"sites": sites_as_text(sites), **options}, os.environ)
        Native(tracer.parent).wrap(launch)
        words = [*launch.wrappers[:-1], *flags, "--", *command]
        return subprocess.run(words, capture_output=True, timeout=60)

    return run


def passes(folder):
    return [marker for process in read_processes(folder) for marker in process.markers]


@pytest.mark.parametrize("linking", LINKED)
@pytest.mark.parametrize("flags", [(), ("--sample=ptrace",)], ids=["timed", "sampled"])
def test_output_status_signals_and_children_are_a_bare_runs(
    subject, traced, tmp_path, linking, flags
):
    command = [subject(*LINKED[linking]), "family", "7"]
    bare = subprocess.run(command, capture_output=True)
    assert bare.returncode == 7 and b"wrote 4194304" in bare.stdout
    site = entry_of(command[0], "mix")
    done = traced(command, [site], *flags)
    assert (done.returncode, done.stdout, done.stderr) == (7, bare.stdout, b"")
    assert passes(tmp_path) == [site.marker] * 407


def test_the_tracer_dies_of_the_signal_that_killed_the_program(subject, traced):
    done = traced([subject(), "killed"], [entry_of(subject(), "mix")])
    assert done.returncode == -signal.SIGTERM


def test_racing_threads_share_one_count(subject, traced, tmp_path):
    assert traced([subject(), "pool"], [entry_of(subject(), "mix", stride=8)]).returncode == 0
    assert len(passes(tmp_path)) == 1200 // 8


def test_a_library_is_counted_each_time_that_it_is_loaded(subject, traced, tmp_path):
    library = subject("-shared", "-fPIC", output="libplugin.so")
    assert traced([subject(), "plugin", library], [entry_of(library, "mix")]).returncode == 0
    assert len(passes(tmp_path)) == 1200


@pytest.mark.parametrize("seed", range(3))
def test_any_sites_of_the_c_library_leave_the_output_alone(subject, traced, seed):
    command = [subject(*LINKED["static"]), "family"]
    binary = open_binary(str(command[0]))
    chosen = np.random.default_rng(seed).permutation(len(binary.functions))[:300]
    sites = find_candidates([(binary, number) for number in chosen.tolist()])
    assert len(sites) > 1000
    done = traced(command, sites, trial="yes")
    assert (done.returncode, done.stdout) == (0, subprocess.check_output(command))
