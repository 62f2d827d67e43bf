import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from phasepoint.simulators.accel_sim import AccelSim
from phasepoint.simulators.accel_sim.settings import AccelSimDesign
from phasepoint.simulators.design import Job, Source

BASE = 0x7F00_0000_0000
FLAGS = "-gpgpu_perfect_inst_const_cache 1\n-gpgpu_flush_l1_cache 1\n"


@pytest.fixture
def trace_text():
    def text(warps, name="k", version=3, more=""):
        """Each warp is a block of its own."""
        lines = [
            f"-kernel name = {name}\n-kernel id = 1\n-grid dim = ({len(warps)},1,1)",
            "-block dim = (32,1,1)\n-shmem = 0\n-nregs = 16\n-binary version = 70",
            "-shmem base_addr = 0x00007fa646000000\n-local mem base_addr = 0x00007fa648000000",
            f"-accelsim tracer version = {version}\n{more}\n#traces format = PC mask\n",
        ]
        for number, warp in enumerate(warps):
            lines += [f"#BEGIN_TB\n\nthread block = {number},0,0\n\nwarp = 0\ninsts = {len(warp)}"]
            lines += [*warp, "\n#END_TB\n"]
        return "\n".join(lines)

    return text


@pytest.fixture
def make_run(tmp_path, trace_text):
    """A seeded run whose launches read one array of lines and write another, with some copies."""

    def make(launches, lines=12, arrays=10, blocks=1, seed=0):
        rng, listed = np.random.default_rng(seed), []
        (folder := tmp_path / "my traces").mkdir()
        for number in range(1, launches + 1):
            source, target = BASE + 128 * lines * rng.choice(arrays, 2, replace=False)
            if rng.random() < 0.15:
                listed.append(f"MemcpyHtoD,{source:#018x},{128 * lines}")
            warps = [[] for _ in range(blocks)]
            for line in range(rng.integers(lines // 2, lines + 1)):
                warps[line % blocks] += [
                    f"0000 ffffffff 1 R2 LDG.E 1 R4 4 1 {source + 128 * line:#x} 4",
                    f"0010 ffffffff 0 STG.E 2 R6 R2 4 1 {target + 128 * line:#x} 4",
                ]
            warps = [[*warp, "0020 ffffffff 0 EXIT 0 0"] for warp in warps]
            listed.append(f"kernel-{number}.traceg")
            (folder / listed[-1]).write_text(trace_text(warps, f"k{number % 3}"))
        (folder / "kernelslist.g").write_text("\n".join([*listed, ""]))
        return folder / "kernelslist.g"

    return make


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """The stand-ins, and a config for an L2 of 64 lines, in the working directory."""
    monkeypatch.chdir(tmp_path)
    script = f"#!{sys.executable} -S\n" + Path(__file__).with_name("stand_ins.py").read_text()
    for name in ("bin/accel-sim.out", "app", "tool/traces-processing/post-traces-processing"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(script)
        Path(name).chmod(0o755)
    Path("tool/tracer_tool.so").write_text("new")
    Path("gpgpusim.config").write_text(f"-gpgpu_n_mem 2\n-gpgpu_cache:dl2 S:4:128:8,L\n{FLAGS}")


@pytest.fixture
def design(tools):
    def make(*more, **settings):
        given = {"binary": "bin/accel-sim.out", "arguments": ["-config", "gpgpusim.config", *more]}
        return AccelSimDesign(simulator="accel-sim", **given | settings)

    return make


@pytest.fixture
def simulate(tmp_path, tmp_path_factory):
    """One job, as `phasepoint simulate` runs it. Returns its outcome and its folder."""

    def run(design, slices, number, capture=None, trace=None):
        folder = tmp_path_factory.mktemp("a job")
        job = Job("w", Source(tmp_path, 1, trace), slices, number, folder, capture, {})
        subprocess.run(AccelSim().command(design, job).words, check=True, capture_output=True)
        return AccelSim().outcome(design, job), folder

    return run
