"""The `command` simulator: its measured warm-up, its table and its failures."""

import numpy as np
import psutil
import pytest
from phasepoint.formats.reuse import CLASSES, Slices, read_slices
from phasepoint.simulate.designs import design_digest, read_designs
from phasepoint.simulators.command.reader import read_results
from phasepoint.simulators.reuse import measured_warmup
from phasepoint.support.errors import InputError

PLACES = ["{skip}", "{warmup}", "{instructions}", "{output}"]


def shell_design(script, **settings):
    command = ["sh", "-c", script, "sh", *PLACES]
    return {"simulator": "command", "command": command, "largest_cache": "1MB"} | settings


def test_the_measured_warm_up_mends_a_cold_simulator(study, cold_design, tmp_path):
    (config := tmp_path / "l2.cfg").write_text(str(2 << 20))
    # The second walk over the large table finds it cached by the first, a dozen slices earlier.
    place = 22
    truth = study.simulate("all", cold_design(config, largest_cache="1GiB"), place)
    warm = study.simulate("warm", cold_design(config), place)
    cold = study.simulate("cold", cold_design(config, max_warmup=100_000), place)
    assert warm.counts["l2_misses"] == pytest.approx(truth.counts["l2_misses"], rel=0.01)
    assert warm.cold_share < 0.005 and warm.warmup > 1_000_000
    slices = read_slices(study.folder / "slices.npz")
    excess = cold.counts["l2_misses"] - truth.counts["l2_misses"]
    assert truth.counts["l2_misses"] < excess <= cold.cold_share * slices.new_lines.mean()


def looping_over(lines, period):
    """A run that comes back to each of its lines after `period` slices, a power of two."""
    each, count = lines // period, 1000
    reused = np.zeros((count, CLASSES), int)
    reused[period:, period.bit_length() - 1] = each
    younger = np.minimum(each * (2 ** np.arange(CLASSES) // 2), lines)
    new = np.where(np.arange(count) < period, each, 0)
    return Slices(1000, 1, np.full(count, 1000), new, reused, np.tile(younger, (count, 1)))


def test_warm_up_reaches_back_only_as_far_as_the_cache_can_remember():
    slices = looping_over(lines=1 << 14, period=16)
    assert measured_warmup(slices, 500, 2 << 20, None) == (16_000, 0)
    assert measured_warmup(slices, 500, 64 << 10, None) == (1000, 0)
    assert measured_warmup(slices, 0, 2 << 20, None) == (0, 0)
    assert measured_warmup(slices, 500, 2 << 20, 8000) == (8000, pytest.approx(1000 / 16))


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo out of cheese; exit 3", "exited with status 3"),
        ("kill -SEGV $$", "Segmentation fault"),
        ("true", "wrote no table"),
        ('printf "instructions,cycles\\n" >"$4"', "has 0 rows"),
        ('printf "instructions,cycles\\n$3,nan\\n" >"$4"', "needs numbers above 0"),
        ('printf "instructions,cycles\\n$(($3 / 2)),9\\n" >"$4"', "It ended early"),
        ('printf "instructions,cycles\\n$(($2 + $3)),9\\n" >"$4"', "Leave the warm-up out"),
    ],
)
def test_a_failed_simulation_names_its_design_and_region(study, capfd, script, said):
    assert study.simulate("mine", shell_design(script), 5) is None
    error = capfd.readouterr().err
    assert "Design mine failed on region 7 (slice 5)" in error and said in error


@pytest.mark.parametrize("rest", [[], ["{program}"]])
def test_a_hung_simulation_is_ended(study, capfd, tmp_path, rest):
    design = shell_design(f"sleep 60 & echo $! >{tmp_path}/pid; wait", timeout=1)
    design["command"] += rest
    assert study.simulate("hung", design, 5) is None
    assert (
        "region 7 (slice 5)" in (error := capfd.readouterr().err) and "stopped after 1 s" in error
    )
    pid = int((tmp_path / "pid").read_text())
    if psutil.pid_exists(pid):
        assert psutil.Process(pid).status() == psutil.STATUS_ZOMBIE or psutil.Process(pid).wait(5)


@pytest.mark.parametrize(
    "text",
    [
        "instructions,cycles,ipc,max_latency,kernel\n100,400,0.25,7,fir\n",
        '\ufeffResults\r\n\r\nInstructions;cycles;ipc;max_latency;kernel\r\n100;400;0,25;7;"fir"\r\n',
    ],
)
def test_each_column_is_taken_as_its_kind(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    found = read_results(tmp_path / "t.csv", [])
    assert found.counts == {"instructions": 100, "cycles": 400}
    assert found.rates == {"ipc": (100, 400)}
    assert set(found.left_out) == {"max_latency", "kernel"}


def test_a_design_is_known_by_the_contents_of_its_files(tmp_path):
    named, listed = tmp_path / "named.cfg", tmp_path / "folder/listed.cfg"
    listed.parent.mkdir()
    given = shell_design("true", inputs=[str(listed.parent)])
    given["command"].append(f"--config={named}")

    def digest(first, second, **settings):
        for path, text in ((named, first), (listed, second)):
            path.unlink(missing_ok=True)
            path.write_text(text)
        return design_digest("a", read_designs({"a": given | settings})["a"])

    assert digest("1", "1") == digest("1", "1", timeout=5)
    assert len({digest("1", "1"), digest("2", "1"), digest("1", "2")}) == 3


@pytest.mark.parametrize(
    ("design", "said"),
    [
        ({"simulator": "simplescalar"}, "designs.a.simulator must be model or command"),
        ({"simulator": "model", "l4": {}}, "designs.a.l4 is not a setting"),
        ({"simulator": "model", "l2": {"size": "big"}}, "l2.size: 'big' is not a size"),
        ({"simulator": "model", "l2": {"size": "1MB", "ways": "3"}}, "whole sets of 3 lines"),
        ({"simulator": "model", "l3": {"ways": "4"}}, "l3.size is missing"),
        (shell_design("true") | {"command": "sim {skip} {output}"}, "lacks {warmup} and"),
        (shell_design("{program}"), "must be the last word"),
    ],
)
def test_a_wrong_design_says_what_to_write(design, said):
    with pytest.raises(InputError) as error:
        read_designs({"a": design})
    assert said in str(error.value)
