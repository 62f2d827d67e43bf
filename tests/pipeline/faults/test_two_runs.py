import time
from concurrent.futures import ThreadPoolExecutor

from phasepoint.formats.workload import read_private

WAITING = ["sh", "-c", "touch started; until [ -e go ]; do sleep 0.2; done"]


def test_a_second_run_is_refused_and_disturbs_nothing(phasepoint, tools_config, tmp_path):
    def run(name, command, status=0):
        flags = ["--configfile", tools_config, "--target=survey.json"]
        return phasepoint("run", name, *flags, "--", *command, cwd=tmp_path, status=status)

    with ThreadPoolExecutor() as pool:
        first = pool.submit(run, "mine", WAITING)
        try:
            while not (tmp_path / "started").exists() and not first.done():
                time.sleep(0.05)
            for name in ("mine", "other"):
                assert "Another run is using" in run(name, ["true"], status=2).stderr
        finally:
            (tmp_path / "go").touch()
        first.result()
    assert read_private(tmp_path / "results/mine/workload.json")["remembered"]["command"] == WAITING
    assert not (tmp_path / "results/other").exists()
