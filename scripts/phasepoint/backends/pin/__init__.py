"""CPU vectors from our Pin tool, for programs that Valgrind cannot run."""

import shlex
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from phasepoint.backends.base import Launch, Profiler
from phasepoint.backends.kits import kit_folder
from phasepoint.host.toolchain import Tool, run_tool
from phasepoint.support.shipped import NATIVE

TOOL = "phasepoint_pin.so"


def make(tools: Mapping[str, Tool], scratch: Path, target: str) -> Path:
    """Build a file of obj-intel64/ by the kit's own rules, which cannot quote paths."""
    for folder in ("pin", "common"):
        shutil.copytree(NATIVE / folder, scratch / folder, copy_function=shutil.copyfile)
    (scratch / "kit").symlink_to(kit_folder(tools["pin"]))
    (scratch / "pin/obj-intel64").mkdir()
    compiler = tools["compiler"].find("bin/g++")
    words = ["make", "PIN_ROOT=../kit", f"CXX={shlex.quote(str(compiler))}"]
    run_tool([*words, f"obj-intel64/{target}"], scratch / "pin")
    return scratch / "pin/obj-intel64" / target


class Pin(Profiler):
    name = "pin"
    purpose = "CPU vectors through Pin"
    stream = "cpu"
    tools = ("compiler", "pin")
    uses_markers = False
    uses_ptrace = True

    @classmethod
    def fixes(cls) -> Iterator[str]:
        yield from super().fixes()
        if not shutil.which("make"):
            yield "Install make, which the kit's own rules need."

    def build(self, tools: Mapping[str, Tool]) -> None:
        with TemporaryDirectory() as scratch:
            shutil.copy(make(tools, Path(scratch), "tool.so"), self.folder / TOOL)
        (self.folder / "pin").symlink_to(kit_folder(tools["pin"]) / "pin")

    def wrap(self, launch: Launch) -> None:
        launch.variables["OMP_WAIT_POLICY"] = "passive"
        launch.wrappers += [
            # Pin finds its other files beside its real path.
            *(str((self.folder / "pin").readlink()), "-follow_execv"),
            *("-t", str(self.folder / TOOL), "-traces", str(launch.traces)),
            *("-interval", launch.options.get("interval", "0"), "--"),
        ]
