"""Each variant's compiler and device on this machine."""

import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from phasepoint.companions.checks.execution import Invocation
from phasepoint.companions.checks.status import CheckError, Status
from phasepoint.formats.runs import describe_hardware
from phasepoint.host.gpus import visible_gpus
from phasepoint.host.toolchain import Tool

TOOLS = {"cpp": "compiler", "cuda": "nvcc", "sycl": "dpcpp"}
_COMPILERS = {"cpp": "g++", "cuda": "nvcc", "sycl": "icpx"}
_SYCL_TARGETS = {"cuda": "nvptx64-nvidia-cuda", "hip": "amdgcn-amd-amdhsa"}
_LISTED_DEVICE = re.compile(r"^\[(\w+):(\w+)\](?:\[\S+\])? (.+)", re.MULTILINE)


@dataclass(frozen=True)
class Device:
    name: str
    environment: dict[str, str] = field(default_factory=dict)


def system_compiler(variant: str) -> str | None:
    name = _COMPILERS[variant]
    return shutil.which(name) or shutil.which(name, path="/usr/local/cuda/bin")


def find_compiler(variant: str, tools: dict[str, Tool]) -> Path:
    name, tool = _COMPILERS[variant], TOOLS[variant]
    if tool in tools:
        return tools[tool].find(f"bin/{name}")
    if found := system_compiler(variant):
        return Path(found)
    raise CheckError(
        Status.TOOLCHAIN_MISSING,
        f"{name} is not on PATH. Add {tool} to ports.install, or give its folder as tools.{tool}.",
    )


def compile_words(variant: str, tools: dict[str, Tool], sycl_device: str) -> list[str]:
    compiler = find_compiler(variant, tools)
    words = [str(compiler), "-std=c++17", "-O2"]
    if variant == "cuda":
        words += [f"-ccbin={find_compiler('cpp', tools)}"]
        words += ["-arch=native"] * bool(visible_gpus())
    if variant == "sycl":
        # icpx, unlike the other two, rounds loosely unless told not to.
        words += ["-fsycl", "-ffp-model=precise", f"-Wl,-rpath,{compiler.parent.parent / 'lib'}"]
        if target := _SYCL_TARGETS.get(sycl_device.partition(":")[0]):
            words.append(f"-fsycl-targets={target}")
    return words


def _sycl_device(compiler: Path, wanted: str) -> Device:
    selector = "*:*" if wanted == "auto" else wanted
    lister = Invocation([str(compiler.with_name("sycl-ls"))], {"ONEAPI_DEVICE_SELECTOR": selector})
    try:
        listed = _LISTED_DEVICE.findall(lister.run().stdout)
    except CheckError as problem:
        raise CheckError(Status.TOOLCHAIN_MISSING, f"sycl-ls {problem}") from problem
    if not listed:
        raise CheckError(
            Status.TOOLCHAIN_MISSING,
            f"the SYCL runtime has no device {selector}. Set ports.sycl_device to one that "
            "sycl-ls lists, or install the device's driver.",
        )
    backend, kind, name = min(listed, key=lambda device: device[1] != "gpu")
    selector = f"{backend}:{kind}" if wanted == "auto" else wanted
    return Device(f"{name.strip()} ({backend}:{kind})", {"ONEAPI_DEVICE_SELECTOR": selector})


def find_device(variant: str, compiler: Path, sycl_device: str) -> Device:
    if variant == "cpp":
        return Device(describe_hardware(uses_gpu=False)["CPU"])
    if variant == "sycl":
        return _sycl_device(compiler, sycl_device)
    if not visible_gpus():
        raise CheckError(Status.TOOLCHAIN_MISSING, "this machine shows no NVIDIA GPU")
    return Device(visible_gpus()[0])
