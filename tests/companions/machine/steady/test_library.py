"""The C++ library, installed and then used from a CMake project."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
BIND, INTERLEAVE = "2", "3"


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def user(root, tmp_path_factory):
    headers = [Path("/usr/include", name) for name in ("numa.h", "benchmark/benchmark.h")]
    if not shutil.which("cmake") or not all(map(Path.exists, headers)):
        pytest.skip("needs cmake, libbenchmark-dev and libnuma-dev")
    folder = tmp_path_factory.mktemp("cmake")
    run("cmake", "-S", root / "native/steady", "-B", folder / "library", "-DCMAKE_UNITY_BUILD=1")
    run("cmake", "--build", folder / "library")
    run("cmake", "--install", folder / "library", "--prefix", folder / "prefix")
    run("cmake", "-S", HERE / "user_project", "-B", folder, f"-DCMAKE_PREFIX_PATH={folder}/prefix")
    run("cmake", "--build", folder)
    return folder / "user"


def test_google_benchmarks_flags_work_and_its_json_tells_the_settings(user, machine):
    result = json.loads(run(user, "--numa", "0", "--benchmark_format=json", "--tune"))
    assert [row["name"] for row in result["benchmarks"]] == ["sum/0/iterations:10"]
    assert (result["context"]["turbo"], result["context"]["governor"]) == ("off", "performance")
    assert machine.state() == machine.original
    assert json.loads(run(user, "--benchmark_format=json"))["context"]["turbo"] == "on"


@pytest.mark.parametrize("words", [["--cuda", "99"], ["--numa=9999"], ["--numa"]])
def test_a_device_that_is_not_there_is_refused(user, words):
    done = subprocess.run([user, *words], capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith(f"error: {words[0][:6]} is")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_restores(user, machine, number):
    def heed():
        signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen([user, "--tune", "wait"], preexec_fn=heed) as program:
        machine.wait_until_tuned()
        program.send_signal(number)
    assert program.returncode == -number
    assert machine.state() == machine.original


@pytest.mark.parametrize(("action", "status"), [("crash", -signal.SIGABRT), ("exit", 3)])
def test_an_untidy_end_restores(user, machine, tmp_path, action, status):
    assert subprocess.run([user, "--tune", action], cwd=tmp_path).returncode == status
    assert machine.state() == machine.original
    assert machine.journal.parent.exists() and not machine.journal.exists()


def test_the_command_restores_after_a_killed_program(user, launcher, machine):
    with subprocess.Popen([user, "--tune", "wait"]) as program:
        machine.wait_until_tuned()
        program.kill()
    run(launcher, "restore")
    assert machine.state() == machine.original


def test_governors_are_recorded_set_and_restored_and_a_failed_read_says_so(user, machine):
    governor = f"cpu{machine.cpus[-1]}/cpufreq/scaling_governor"
    before = machine.original[governor]
    assert run(user, "governors").split() == [f"done:{before}", "done:powersave", f"done:{before}"]
    if len(machine.cpus) > 1:
        (machine.cpu_folder / governor).unlink()
        assert run(user, "governors").startswith("this machine has no such setting")


def bindings(user, action, **options):
    found = [line.split() for line in run(user, action, **options).splitlines()]
    if found[0][0] == "-1":
        pytest.skip("this kernel or container has no memory policies")
    return found


def test_a_scoped_bind_puts_back_the_earlier_binding(user):
    before, inside, after = bindings(user, "bind")
    assert inside[0] == BIND
    assert before == after == [INTERLEAVE, "1"]


def test_an_existing_openmp_team_is_bound(user):
    team = bindings(user, "team", env=os.environ | {"OMP_NUM_THREADS": "3"})
    assert [policy for policy, _ in team] == [BIND] * 3


def test_a_flush_evicts_the_data_and_not_the_pointer(root, tmp_path):
    include = f"-I{root}/native/steady/include"
    run("g++", "-O2", "-std=c++17", include, HERE / "flush_timing.cpp", "-o", tmp_path / "flush")
    warm, flushed, pointer_flushed = map(float, run(tmp_path / "flush").split())
    assert flushed > 4 * max(warm, pointer_flushed)


def test_the_flush_cross_compiles_for_power_and_runs_emulated(root, tmp_path):
    compiler = shutil.which("powerpc64le-linux-gnu-g++")
    if not compiler or not shutil.which("qemu-ppc64le"):
        pytest.skip("needs g++-powerpc64le-linux-gnu and qemu-user")
    flags = ["-O2", "-std=c++17", "-static", "-save-temps", f"-I{root}/native/steady/include"]
    run(compiler, *flags, HERE / "flush_timing.cpp", "-o", "flush", cwd=tmp_path)
    [assembly] = tmp_path.glob("*.s")
    assert {"dcbf", "sync"} <= set(assembly.read_text().split())
    assert len(run("qemu-ppc64le", tmp_path / "flush").split()) == 3
