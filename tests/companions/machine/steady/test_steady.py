import ctypes
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

AFFINITY = [sys.executable, "-c", "import os; print(sorted(os.sched_getaffinity(0)))"]


@pytest.fixture
def steady(phasepoint, launcher):
    return lambda *words, **options: phasepoint("steady", "--program", launcher, *words, **options)


@pytest.fixture
def running(launcher):
    """A steady run whose command has started, and ends when its input does."""

    @contextmanager
    def start(*flags, script="echo started; exec cat", **options):
        words = [sys.executable, "-m", "phasepoint", "steady", "--program", launcher, *flags]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([*words, "--", "/bin/sh", "-c", script], **pipes, **options) as run:
            assert run.stdout.readline() == b"started\n"
            yield run

    return start


def heed_signals():
    """A test run in the background or under nohup starts with some of them ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def drop_roots_override():
    drop_from_bounding_set, dac_override = 24, 1
    ctypes.CDLL(None).prctl(drop_from_bounding_set, dac_override)


@pytest.mark.parametrize("flags", [[], ["--tune"]])
def test_the_commands_words_and_status_pass_through(steady, flags):
    script = ["sh", "-c", 'printf "[%s]" "$@"; exit 7', "sh", "--", "", "a b", "--tune"]
    assert steady(*flags, "--", *script, status=7).stdout == "[--][][a b][--tune]"
    steady(*flags, "--", "sh", "-c", "kill -PIPE $$", status=-signal.SIGPIPE)
    assert "no-such-program" in steady(*flags, "--", "no-such-program", status=127).stderr


def test_nothing_changes_without_being_asked(running, machine):
    with running():
        assert machine.state() == machine.original
        assert not machine.journal.exists()


def test_the_earlier_state_is_on_disk_meanwhile_and_back_afterwards(running, machine):
    with running("--tune"):
        assert machine.state() == machine.tuned
        assert "scaling_governor\tschedutil\n" in machine.journal.read_text()
    assert machine.state() == machine.original
    assert not machine.journal.exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_command_and_restores(running, machine, number):
    with running("--tune", preexec_fn=heed_signals) as run:
        run.send_signal(number)
        assert run.wait() == -number
        assert run.stdout.read() == b""
    assert machine.state() == machine.original


@pytest.mark.parametrize("cure", [["restore"], ["--tune", "--", "true"]])
def test_what_sigkill_leaves_is_shown_and_restored(running, steady, machine, cure):
    with running("--tune") as run:
        run.kill()
    assert machine.state() == machine.tuned
    assert "phasepoint steady restore" in steady("show").stdout
    steady(*cure)
    assert machine.state() == machine.original
    assert "nothing to restore" in steady("restore").stdout


def test_a_second_run_leaves_the_firsts_settings_alone(running, steady, machine):
    with running("--tune"):
        assert "another steady run" in steady("--tune", "--", "true").stderr
        assert "another steady run" in steady("restore", status=2).stderr
        assert machine.state() == machine.tuned
    assert machine.state() == machine.original


def test_a_journal_from_before_a_reboot_is_dropped(steady, machine):
    machine.journal.parent.mkdir()
    turbo = machine.cpu_folder / "intel_pstate/no_turbo"
    machine.journal.write_text(f"phasepoint-steady 1 another-boot\nfile\t{turbo}\t1\n")
    steady("restore")
    assert machine.state() == machine.original


def test_nothing_changes_if_the_earlier_state_cannot_be_saved(running, machine):
    machine.journal.parent.write_text("a file, where a folder should be")
    with running("--tune"):
        assert machine.state() == machine.original


def test_without_permission_it_goes_on_and_says_what_it_could_not_set(steady, machine):
    (machine.cpu_folder / "intel_pstate/no_turbo").chmod(0o444)
    governor = machine.cpu_folder / f"cpu{machine.cpus[0]}/cpufreq/scaling_governor"
    done = steady("--tune", "--", "cat", governor, preexec_fn=drop_roots_override)
    assert done.stdout == "performance"
    assert done.stderr == "warning: could not turn turbo off: no permission\n"
    assert "on (you can't change it)" in steady("show", preexec_fn=drop_roots_override).stdout
    assert machine.state() == machine.original


def test_the_boost_switch_has_the_opposite_sense(steady, machine):
    (machine.cpu_folder / "intel_pstate/no_turbo").unlink()
    machine.write("cpufreq/boost", 1)
    assert json.loads(steady("show", "--json").stdout)["turbo"] == "on"
    assert steady("--tune", "--", "cat", machine.cpu_folder / "cpufreq/boost").stdout == "0"
    assert machine.state()["cpufreq/boost"] == "1"


def test_pinning_prefers_the_faster_core_and_checks_its_cpus(steady, machine):
    first, last = machine.cpus[0], machine.cpus[-1]
    assert steady("--cpus", last, "--", *AFFINITY).stdout == f"[{last}]\n"
    machine.write(f"cpu{first}/cpufreq/cpuinfo_max_freq", 5_000_000)
    assert steady("--cores", 1, "--", *AFFINITY).stdout == f"[{first}]\n"
    assert "may use only" in steady("--cpus", "9999", "--", "true", status=2).stderr
    assert "not a list of CPUs" in steady("--cpus", "3-1", "--", "true", status=2).stderr


def test_a_gpus_clock_is_locked_and_freed_even_after_sigkill(running, steady, tmp_path):
    stand_in, calls = tmp_path / "bin/nvidia-smi", tmp_path / "calls"
    stand_in.parent.mkdir()
    stand_in.write_text(f'#!/bin/sh\n[ $2 = 1 ] || exit 4\necho "$@" >> {calls}\n')
    stand_in.chmod(0o755)
    # With no other folder on PATH, a real nvidia-smi is out of reach.
    variables = os.environ | {"PATH": str(stand_in.parent)}
    with running("--gpu-clock", "1:1410", script="echo started; read _", env=variables) as run:
        run.kill()
    steady("restore", env=variables)
    assert calls.read_text() == "-i 1 --lock-gpu-clocks=1410,1410\n-i 1 --reset-gpu-clocks\n"
    refused = steady("--gpu-clock", "0:1410", "--", "/bin/sh", "-c", ":", env=variables)
    assert "could not lock the clock of GPU 0: no permission" in refused.stderr
    assert "could not restore" not in refused.stderr
