"""A measurement is stale when what the program read has changed, and only then."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from phasepoint.backends.markers import Markers
from phasepoint.record import digests, provenance

PYTHON = [sys.executable, "-S"]


@pytest.fixture(params=["ptrace", "notifications"])
def each_means(request, monkeypatch):
    monkeypatch.setattr(Markers, "uses_ptrace", request.param != "ptrace")


def test_contents_count_and_dates_do_not(program, write, each_means):
    write("n.txt", "300")
    program.first("--", "sh", "-c", "cat n.t?t")
    Path("n.txt").touch()
    write("unrelated.dat", "new")
    assert program.change() is None
    write("n.txt", "600", old=True)
    assert program.change() == "n.txt changed"
    write("n.txt", "300")
    assert program.change() is None
    assert program.change("--", "sh", "-c", "cat n.txt") == "the command changed"


def test_a_rebuilt_library_and_one_that_shadows_it(program, gcc):
    for folder in ("first", "second"):
        Path(folder).mkdir()
    gcc("int steps(void) { return 0; }", "-shared", "-o", "second/libsteps.so")
    gcc("int steps(void); int main(void) { return steps(); }", "-Lsecond", "-lsteps", "-o", "app")
    program.first("--env=LD_LIBRARY_PATH=first:second", "--", "./app")
    shutil.copy("second/libsteps.so", "first")
    assert program.change() == "first/libsteps.so is new"
    Path("first/libsteps.so").unlink()
    gcc("int steps(void) { return 1; }", "-shared", "-o", "second/libsteps.so")
    assert program.change() == "second/libsteps.so changed"


def test_a_python_module_counts_even_when_only_its_bytecode_is_read(program, write, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    write("main.py", "import helper; print(open('data.csv').read())")
    write("helper.py", "STEPS = 3")
    write("data.csv", "1")
    for _ in range(2):
        program.first("--", *PYTHON, "main.py", "data.csv")
    assert list(Path("__pycache__").glob("helper*"))
    write("another.py", "")
    write("another.csv", "")
    shutil.rmtree("__pycache__")
    assert program.change() is None
    write("helper.py", "STEPS = 6")
    assert program.change() == "helper.py changed"


def test_a_module_that_hides_an_imported_one(program, write):
    write("main.py", "import json")
    program.first("--", *PYTHON, "main.py")
    write("decoder.py", "")
    assert program.change() is None
    write("json.py", "")
    assert program.change() == "json.py is new"


def test_files_that_are_listed_or_looked_for(program, write):
    write("data/a.dat", "1")
    write("flag", "")
    program.first("--", "sh", "-c", "cat data/*.dat; test -e flag; test -e extra.cfg; true")
    write("data/notes.md", "")
    assert program.change() is None
    for name in ("data/b.dat", "extra.cfg"):
        write(name, "2")
        assert program.change() == f"{name} is new"
        Path(name).unlink()
    Path("flag").unlink()
    assert program.change() == "flag is gone"


def test_a_link_that_leads_elsewhere(program, write):
    write("a", "1")
    write("b", "2")
    Path("current").symlink_to("a")
    program.first("--", "sh", "-c", "cat current")
    Path("current").unlink()
    Path("current").symlink_to("b")
    assert program.change() == "current changed"


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("OMP_SCHEDULE", True),
        ("LD_LIBRARY_PATH", True),
        ("SOLVER_STEPS", True),
        ("SOME_OTHER_TOOLS_SETTING", False),
        ("SSH_CONNECTION", False),
        ("OLDPWD", False),
    ],
)
def test_an_inherited_variable_counts_if_it_can_reach_the_program(
    program, write, monkeypatch, name, counts
):
    write("run.sh", "echo $SOLVER_STEPS")
    program.first("--", "sh", "run.sh")
    monkeypatch.setenv(name, "static")
    assert program.change() == (f"the variable {name} changed" if counts else None)


def test_the_path_counts_by_the_programs_found_on_it(program, write, monkeypatch):
    for folder in ("a", "b"):
        write(f"{folder}/step", f"#!/bin/sh\necho {folder}")
        Path(folder, "step").chmod(0o755)

    def put_first(folder):
        monkeypatch.setenv("PATH", f"{Path(folder).absolute()}:{os.environ['PATH']}")

    put_first("a")
    program.first("--", "/bin/sh", "-c", "step")
    put_first("another-environment")
    assert program.change() is None
    put_first("b")
    assert program.change() == "the PATH leads to another step"


def test_a_copy_of_the_folder_is_current_until_it_changes(program, write, monkeypatch):
    write("n.txt", "300")
    program.first("--", "cat", "n.txt")
    monkeypatch.chdir(shutil.copytree(".", "../copy", copy_function=shutil.copy))
    assert program.change() is None
    write("n.txt", "600")
    assert program.change() == "n.txt changed"


def test_standard_input_reaches_every_run_and_counts_if_read(program, write):
    write("in", "600")
    assert program.first("--stdin=in", "--", "cat") == program.again() == "600"
    write("in", "300")
    assert program.change() == program.change("--", "cat") == "standard input changed"
    program.first("--stdin=in", "--", "true")
    write("in", "100")
    assert program.change() is None


def test_a_secret_that_changes_is_noticed(program):
    program.first("--env=TOKEN=first-value", "--", "true", "--password=one")
    assert program.change() is None
    assert program.change("--env=TOKEN=first-value", "--", "true", "--password=two")
    assert "TOKEN" in program.change("--env=TOKEN=other-value", "--", "true", "--password=one")


def test_a_run_after_a_change_is_refused(program, write, capsys):
    write("n.txt", "300")
    program.first("--", "cat", "n.txt")
    write("n.txt", "600")
    program.again(status=2)
    assert "n.txt changed" in capsys.readouterr().err


def test_without_the_follower_named_files_and_libraries_count(program, write, gcc, monkeypatch):
    monkeypatch.setattr("phasepoint.record.recorder.working_follower", lambda *_: [])
    assert provenance.working_follower(Path("/bin/false"), may_trace=True) == []
    gcc("int steps(void) { return 0; }", "-shared", "-o", "libsteps.so")
    gcc("int steps(void); int main(void) { return steps(); }", "-L.", "-lsteps", "-o", "app")
    write("n.txt", "300")
    program.first(f"--env=LD_LIBRARY_PATH={Path.cwd()}", "--input=app", "--", "./app", "n.txt")
    assert program.change() is None
    write("n.txt", "600")
    assert program.change() == "n.txt changed"
    gcc("int steps(void) { return 1; }", "-shared", "-o", "libsteps.so")
    assert program.change() == "libsteps.so changed"


def test_an_untouched_file_is_not_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "_SETTLED_NS", -(10**9))
    (file := tmp_path / "large").write_text("contents")
    with digests.Digests(tmp_path) as known:
        first = known[file]
    monkeypatch.setattr(digests, "file_sha256", lambda _: "read again")
    assert digests.Digests(tmp_path)[file] == first
    shutil.copy2(file, tmp_path / "twin").replace(file)
    assert digests.Digests(tmp_path)[file] == "read again"


def test_a_later_checkpoint_and_a_first_file_in_an_empty_folder(program, write):
    for name in ("saved/step_1.bin", "saved/step_2.bin", "saved/mesh.bin"):
        write(name, name)
    Path("extra").mkdir()
    program.first("--", "sh", "-c", "ls extra; cat $(ls saved/step_* | tail -1)")
    write("saved/other.bin", "")
    assert program.change() is None
    for name in ("saved/step_10.bin", "extra/anything"):
        write(name, "")
        assert program.change() == f"{name} is new"
        Path(name).unlink()


def test_a_file_that_is_read_if_present_and_otherwise_created(program, write):
    program.first("--", "sh", "-c", "cat <> settings")
    write("settings", "600")
    assert program.change() == "settings is new"


def test_a_file_dated_in_the_future_is_an_input_like_any_other(program, write):
    write("n.txt", "300")
    os.utime("n.txt", (4e9, 4e9))
    program.first("--", "sh", "-c", "cat n.txt")
    write("n.txt", "600")
    assert program.change() == "n.txt changed"


def test_a_cache_that_is_rewritten_is_no_input_of_a_run_that_is_undone(program, write):
    write(".triton/index", "1")
    program.first("--", "sh", "-c", "cat .triton/index; echo 2 >> .triton/index; echo 1 >> log")
    program.again()
    assert program.change() is None


def test_a_variable_that_is_only_named_like_the_logins_counts(program, monkeypatch):
    names = ["WINDOW_SIZE", "HISTOGRAM_BINS", "TERMS", "NUM_COLORS", "PROMPT_LENGTH", "TEMP"]
    program.first("--", "sh", "-c", "echo " + " ".join(f"${name}" for name in names))
    for name in names:
        with monkeypatch.context() as patch:
            patch.setenv(name, "300")
            assert program.change() == f"the variable {name} changed"


def test_a_variables_name_is_found_among_packed_strings_and_in_a_jar(program, gcc, monkeypatch):
    gcc('char names[] = "in.datNSTEPSNXout.dat"; int main(void) {}', "-o", "app")
    with zipfile.ZipFile("app.jar", "w", zipfile.ZIP_DEFLATED) as jar:
        jar.writestr("Main.class", "\x06NCELLS" * 20)
    program.first("--", "./app", "app.jar")
    for name in ("NSTEPS", "NX", "NCELLS"):
        with monkeypatch.context() as patch:
            patch.setenv(name, "300")
            assert program.change() == f"the variable {name} changed"
