import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from phasepoint.companions.checks.status import Result, Status
from phasepoint.companions.ports import check
from phasepoint.companions.ports.build import build
from phasepoint.companions.ports.port import Port, chosen_ports
from phasepoint.companions.ports.settings import Ports
from phasepoint.companions.ports.steps import STEPS
from phasepoint.companions.ports.toolchains import Device
from phasepoint.host.gpus import visible_gpus
from phasepoint.host.toolchain import Tool
from phasepoint.pipeline.flow import contents_of
from phasepoint.support.files import write_text
from scipy.io import wavfile

MISSING = Result(Status.TOOLCHAIN_MISSING, "it is not on PATH")
BUILT = Result(Status.OK, "", {"compiler": ""})
PRINT = '#include <cstdio>\nint main() {{ std::puts("{}"); }}\n'


@pytest.fixture
def any_device(monkeypatch):
    monkeypatch.setattr(check, "find_device", lambda variant, *_: Device(f"{variant} device"))


def example(name, root, folder):
    """With an input small enough for the emulator."""
    port = chosen_ports(Ports(check=[name]))[name]
    path = folder / port.inputs[-1]
    subprocess.run([sys.executable, root / "benchmarks/ports/inputs.py", path], check=True)
    if path.suffix == ".wav":
        rate, samples = wavfile.read(path)
        wavfile.write(path, rate, samples[:1000])
    else:
        path.write_bytes(path.read_bytes()[:8192])
    return replace(port, inputs=[str(path)])


def verified(port, variant, tools, folder):
    checker = check.PortCheck(port, folder, [])
    for name in ("cpp", variant):
        built = build(port, name, tools, "auto", folder / name)
        assert built.ok, built.summary
        checker.add_variant(name, built, folder / name, "auto")
    return checker.verify("cpp", variant)


@pytest.mark.parametrize(
    ("name", "sound", "planted", "said"),
    [
        ("fir", "k < TAPS;", 'k < TAPS - 8 * !!getenv("PLANT");', "at frame"),
        ("softmax", "k = threadIdx.x;", 'k = threadIdx.x + !!getenv("PLANT");', "values differ"),
        ("fuzz", "6.0f", '(getenv("PLANT") ? 6.001f : 6.0f)', "residual peak -8"),
        ("saxpy", "i < n", 'i < n - !!getenv("PLANT")', "1 of 1,024 values differ"),
    ],
    ids=["fir", "softmax", "fuzz", "saxpy"],
)
def test_a_cuda_example_passes_on_the_emulator_until_a_fault_is_planted(
    name, sound, planted, said, root, tmp_path, any_device, monkeypatch
):
    port = example(name, root, tmp_path)
    original = (root / port.sources["cuda"][0]).read_text()
    (tmp_path / "port.cu").write_text(original.replace(sound, planted))
    sources = port.sources | {"cuda": [str(tmp_path / "port.cu")]}
    port = replace(port, sources=sources, flags={"cuda": ["-fno-sanitize=all"], "cpp": ["-O0"]})
    tools = {"nvcc": Tool("nvcc", [str(root / "tests/companions/optimize/emulator")], {})}
    assert verified(port, "cuda", tools, tmp_path).ok
    monkeypatch.setenv("PLANT", "1")
    checker = check.PortCheck(port, tmp_path, [])
    for variant in ("cpp", "cuda"):
        checker.add_variant(variant, BUILT, tmp_path / variant, "auto")
    result = checker.verify("cpp", "cuda")
    assert result.status == "fail"
    assert said in result.summary


@pytest.mark.skipif(not shutil.which("icpx"), reason="DPC++'s icpx is not on PATH")
def test_a_sycl_example_runs_on_a_named_device(root, tmp_path):
    result = verified(example("softmax", root, tmp_path), "sycl", {}, tmp_path)
    assert result.ok, result.summary
    assert result.evidence["devices"]["SYCL"].endswith("pu)")


def test_outputs_of_two_machines_meet_by_source_and_input(tmp_path, any_device):
    def machine(name, here, absent, prints, others=()):
        (folder := tmp_path / name).mkdir(exist_ok=True)
        for file in ("cuda", "sycl", "input"):
            if not (folder / file).exists():
                (folder / file).write_text(file)
        (folder / "program").write_text(f"#!/bin/sh\necho {prints}\n")
        (folder / "program").chmod(0o755)
        sources = {variant: [str(folder / variant)] for variant in (here, absent)}
        port = Port("mine", sources, ["{input}"], inputs=[str(folder / "input")])
        checker = check.PortCheck(port, folder, others)
        checker.add_variant(here, BUILT, folder / "program", "auto")
        checker.add_variant(absent, MISSING, folder / "none", "auto")
        return checker.verify("cuda", "sycl")

    def laptop(prints):
        return machine("laptop", "sycl", "cuda", prints, [tmp_path / "server"])

    assert machine("server", "cuda", "sycl", "1 2").status == "toolchain_missing"
    result = laptop("1 2")
    assert result.ok
    assert result.evidence["devices"] == {"SYCL": "sycl device", "CUDA": "cuda device"}
    assert "The CUDA output was made on" in result.limitations[0]
    assert laptop("1 3").status == "fail"
    for edited in ("cuda", "input"):
        (tmp_path / "laptop" / edited).write_text("edited")
        assert laptop("1 2").status == "toolchain_missing"
        (tmp_path / "laptop" / edited).unlink()
    next((tmp_path / "server").rglob("output.txt")).write_text("1 3")
    assert laptop("1 3").status == "error"


@pytest.mark.skipif(bool(visible_gpus()), reason="it tests a machine without a GPU")
def test_a_users_port_gets_nine_steps(snakemake, root, tmp_path):
    # A DPC++ that lists one device and compiles plain C++.
    (tools := tmp_path / "dpcpp/bin").mkdir(parents=True)
    (tools / "icpx").write_text("#!/bin/bash\nexec g++ $(echo $@ | sed 's/-fsycl -ffp[^ ]*//')")
    (tools / "sycl-ls").write_text("#!/bin/sh\necho '[level_zero:gpu] Arc <b>|'")
    for tool in tools.iterdir():
        tool.chmod(0o755)
    for file, numbers in (("a.cpp", "1 2"), ("b.cu", "1 2"), ("c.cpp", "1 2.5")):
        (tmp_path / file).write_text(PRINT.format(numbers))
    mine = {"cpp": "a.cpp", "cuda": "b.cu", "sycl": "c.cpp", "arguments": []}
    config = {
        # Not the shared folder, where these stand-ins would pass for the real tools.
        "tools_dir": "tools",
        "tools": {
            "dpcpp": str(tools.parent),
            "nvcc": str(root / "tests/companions/optimize/emulator"),
        },
        "ports": {"runs": 2, "programs": {"mine": mine}},
    }
    snakemake(tmp_path, "results/ports/report.html", config=config)
    steps = json.loads((tmp_path / "results/ports/mine/check/steps.json").read_text())["steps"]
    missing = "toolchain_missing"
    statuses = ["ok", "ok", missing, missing, "ok", "fail", missing, "ok", "ok"]
    assert [(step["tool"], step["status"]) for step in steps] == list(
        zip(STEPS, statuses, strict=True)
    )
    summary = (tmp_path / "results/ports/SUMMARY.md").read_text()
    assert "| sycl_verify_vs_cpp | fail | 1 of 2 values differ" in summary
    assert r"Arc \<b>\|" in summary
    assert "Arc &lt;b&gt;" in (tmp_path / "results/ports/report.html").read_text()


def test_a_missing_compiler_is_never_ok(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    port = chosen_ports(Ports())["fir"]
    assert build(port, "sycl", {}, "auto", tmp_path / "program").status == "toolchain_missing"


def test_an_unlisted_header_counts_among_a_ports_sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_text(Path("a.cpp"), '#include <cstdio>\n#include "own.h"')
    write_text(Path("own.h"), '#include "own.h"\n# include <deep.h>')
    write_text(Path("inc/deep.h"), "int n = 1;")
    port = Port("mine", {"cpp": ["a.cpp"]}, [], flags={"cpp": ["-I", "inc"]})
    assert port.files("cpp") == ["a.cpp", "own.h", "inc/deep.h"]
    before = port.output_key("cpp", ""), contents_of(port.files("cpp"))
    write_text(Path("inc/deep.h"), "int n = 2;")
    assert port.output_key("cpp", "") != before[0] and contents_of(port.files("cpp")) != before[1]
