"""CPU vectors from our Valgrind tool."""

from collections.abc import Mapping

from phasepoint.backends.base import Launch, Profiler
from phasepoint.host.toolchain import Tool, run_tool
from phasepoint.support.shipped import NATIVE

PLATFORM = "amd64-linux"
REPLAY = "replay"
"""The program that runs the built-in model over a captured region."""
OPTIONS = (
    *("--tool=phasepoint", "--command-line-only=yes", "--quiet", "--vgdb=no"),
    *("--trace-children=yes", "--max-threads=2048", "--sigill-diagnostics=yes"),
    # NVBit runs these for each kernel.
    "--trace-children-skip=*/nvdisasm,*/cuobjdump",
    *("--demangle=no", "--show-below-main=yes"),
    # Otherwise a spinning thread can keep the one that it waits for from running.
    "--fair-sched=yes",
    "--px-file-backed=sp-at-mem-access",
)


class Valgrind(Profiler):
    name = "valgrind"
    purpose = "CPU vectors of all threads"
    stream, timed_with = "cpu", ("dispatch",)
    tools = ("compiler", "valgrind")
    uses_markers = False

    def build(self, tools: Mapping[str, Tool]) -> None:
        kit = tools["valgrind"]
        archives = [
            kit.find(f"lib/*/valgrind/{name}", f"lib*/valgrind/{name}")
            for name in (f"lib{part}-{PLATFORM}.a" for part in ("coregrind", "vex", "gcc-sup"))
        ]
        run_tool(
            [
                tools["compiler"].find("bin/gcc"),
                *("-O2", "-Wall", "-fno-stack-protector", "-fno-builtin", "-fno-strict-aliasing"),
                *("-fno-pie", "-DVGA_amd64", "-DVGO_linux", "-DVGP_amd64_linux"),
                f"-isystem{kit.find('include/valgrind/pub_tool_basics.h').parent}",
                *sorted((NATIVE / self.name).glob("*.c")),
                *("-o", self.folder / f"phasepoint-{PLATFORM}", "-no-pie", "-static"),
                *("-nodefaultlibs", "-nostartfiles", "-u", "_start", "-Wl,--build-id=none"),
                "-Wl,-Ttext-segment=0x58000000",
                *("-Wl,--start-group", *map(str, archives), "-lgcc", "-Wl,--end-group"),
            ]
        )
        replay = NATIVE / self.name / "replay/replay.c"
        run_tool([tools["compiler"].find("bin/gcc"), "-O2", replay, "-o", self.folder / REPLAY])
        # VALGRIND_LIB names one folder, which must hold Valgrind's own files too.
        preload = f"vgpreload_core-{PLATFORM}.so"
        (self.folder / preload).symlink_to(kit.find(f"lib*/valgrind/{preload}"))
        (self.folder / "valgrind").symlink_to(kit.find("bin/valgrind.bin", "bin/valgrind"))

    def wrap(self, launch: Launch) -> None:
        launch.variables["VALGRIND_LIB"] = str(self.folder)
        # Only one thread runs at a time, so a spinning one would waste its whole turn.
        launch.variables["OMP_WAIT_POLICY"] = "passive"
        launch.wrappers += [str(self.folder / "valgrind"), *OPTIONS, f"--traces={launch.traces}"]
        if "interval" in launch.options:
            launch.wrappers.append(f"--interval={launch.options['interval']}")
        if "pipes" in launch.options:
            launch.wrappers.append(f"--champsim={launch.options['pipes']}")
        launch.wrappers += launch.options.get("observe", "").split()

    def explain_failure(self, output: str) -> str | None:
        if "unhandled instruction bytes: 0x62" in output:
            return (
                "The program ran an AVX-512 instruction, which Valgrind does not have. Build it "
                "for AVX2 (-march=x86-64-v3 in place of -march=native), or set cpu_profiler to "
                "native."
            )
        if "unhandled instruction bytes" in output:
            return "Valgrind does not know an instruction. Build with -march=x86-64-v3 or lower."
        return None
