"""`phasepoint port-check`: the nine steps of one port, from its built variants."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from phasepoint.companions.checks.benchmarking import ReportedTime, interleave, timing_result
from phasepoint.companions.checks.comparison import Tolerance, compare, over_inputs
from phasepoint.companions.checks.execution import Invocation
from phasepoint.companions.checks.options import bounded
from phasepoint.companions.checks.outputs import OutputFormat, produce
from phasepoint.companions.checks.status import CheckError, Result, Status
from phasepoint.companions.ports import store
from phasepoint.companions.ports.build import PROGRAM, add_port_options, read_build
from phasepoint.companions.ports.port import VARIANTS, Port
from phasepoint.companions.ports.steps import BUILDS, COMPARISONS, FORMAT_VERSION, RECEIPT, STEPS
from phasepoint.companions.ports.toolchains import find_device
from phasepoint.support.files import atomic_directory, write_json


@dataclass(frozen=True)
class Runnable:
    command: Invocation
    device: str


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_port_options(parser)
    add = parser.add_argument
    add("--builds", type=Path, required=True, help="holds each variant's folder of port-build")
    add("--runs", type=bounded(int, 1, 10_000), default=20, help="timed runs of each variant")
    add(
        "--outputs-from",
        type=Path,
        action="append",
        default=[],
        help="another machine's results, for a variant that cannot run here (repeatable)",
    )


class PortCheck:
    def __init__(self, port: Port, folder: Path, outputs_from: Sequence[Path]) -> None:
        self.port, self.folder, self.outputs_from = port, folder, outputs_from
        self.tolerance = Tolerance(
            port.atol, port.rtol, port.max_ulp, port.mode, port.threshold_dbfs
        )
        self.inputs = port.inputs or [""]
        self.runnable: dict[str, Runnable] = {}
        self.unavailable: dict[str, CheckError] = {}
        self.made: dict[tuple[str, str], store.Made | CheckError] = {}

    def add_variant(self, variant: str, built: Result, program: Path, sycl_device: str) -> None:
        try:
            if built.status == Status.TOOLCHAIN_MISSING:
                raise CheckError(built.status, built.summary)
            if not built.ok:
                raise CheckError(Status.ERROR, "it did not compile")
            device = find_device(variant, Path(built.evidence["compiler"]), sycl_device)
        except CheckError as problem:
            self.unavailable[variant] = CheckError(problem.status, f"cannot run: {problem}")
            return
        words = [str(program.absolute()), *self.port.arguments]
        command = Invocation(words, device.environment, self.port.timeout)
        self.runnable[variant] = Runnable(command, device.name)
        for input_file in self.inputs:
            stem = self.folder / "outputs" / self.port.output_key(variant, input_file) / "output"
            try:
                form = self._format(input_file)
                output, path, _ = produce(command.fill(input=input_file), form, stem)
                store.record(path, device.name)
                self.made[variant, input_file] = store.Made(output, device.name)
            except CheckError as problem:
                self.made[variant, input_file] = problem

    def _format(self, input_file: str) -> OutputFormat:
        port = self.port
        suffix = port.suffix or (".wav" if port.mode == "audio" else Path(input_file).suffix)
        ignored = (*port.ignore, *filter(None, [port.report_regex]))
        return OutputFormat(f".{suffix.removeprefix('.') or 'out'}", port.dtype, ignored)

    def _output(self, variant: str, input_file: str, borrow: bool) -> store.Made:
        made = self.unavailable.get(variant) or self.made[variant, input_file]
        if isinstance(made, store.Made):
            return made
        if not borrow or made.status != Status.TOOLCHAIN_MISSING:
            raise made
        key = self.port.output_key(variant, input_file)
        if stored := store.look_up(key, self.outputs_from, self._format(input_file)):
            return stored
        raise CheckError(
            made.status,
            f"{str(made).rstrip('.')}, and ports.outputs_from has no output of this source "
            "and input",
        )

    def verify(self, reference: str, candidate: str) -> Result:
        # Only the step that needs both toolchains may use another machine's output.
        borrow = reference != "cpp"
        results, devices, notes = {}, {}, {}
        for input_file in self.inputs:
            pair = []
            for variant in (candidate, reference):
                try:
                    made = self._output(variant, input_file, borrow)
                except CheckError as problem:
                    report = problem.result if variant == candidate else problem.of_reference
                    if variant in self.unavailable:
                        return report(VARIANTS[variant])
                    results[input_file] = report(VARIANTS[variant])
                    break
                pair.append(made.output)
                devices[VARIANTS[variant]] = made.device
                if made.origin:
                    notes[variant] = f"The {VARIANTS[variant]} output was made on {made.origin}."
            else:
                results[input_file] = compare(pair[1], pair[0], self.tolerance)
        if len({Path(name).name for name in results}) == len(results):
            results = {Path(name).name: result for name, result in results.items()}
        result = over_inputs(results)
        result.evidence["devices"] = devices
        result.limitations.extend(notes.values())
        return result

    def benchmark(self, runs: int, wrong: Sequence[str]) -> dict[str, Result]:
        port, input_file = self.port, self.inputs[0]
        scratch = (self.folder / f"timed{self._format(input_file).suffix}").absolute()
        variants = {
            variant: runnable.command.fill(input=input_file, output=scratch).run
            for variant, runnable in self.runnable.items()
        }
        reported = ReportedTime(port.report_regex, port.report_unit) if port.report_regex else None
        results = {v: problem.result(VARIANTS[v]) for v, problem in self.unavailable.items()}
        for variant, timing in interleave(variants, runs, 1, reported).items():
            result = results[variant] = timing_result(VARIANTS[variant], timing)
            if variant == "cpp" and result.status == Status.FAIL:
                result = results[variant] = replace(result, status=Status.ERROR)
            result.evidence["devices"] = {VARIANTS[variant]: self.runnable[variant].device}
            if variant in wrong:
                result.limitations.append("These are the times of a program that did not verify.")
        scratch.unlink(missing_ok=True)
        return results


def check_port(
    check: PortCheck, builds: Mapping[str, Path], sycl_device: str, runs: int
) -> dict[str, Result]:
    """The steps that apply to the port's variants, in order."""
    steps = {}
    for variant, folder in builds.items():
        built = steps[BUILDS[variant]] = read_build(folder)
        check.add_variant(variant, built, folder / PROGRAM, sycl_device)
    for step, (reference, candidate) in COMPARISONS.items():
        if reference in builds and candidate in builds:
            steps[step] = check.verify(reference, candidate)
    wrong = [v for v in builds if v != "cpp" and not steps[f"{v}_verify_vs_cpp"].ok]
    for variant, result in check.benchmark(runs, wrong).items():
        steps[f"{variant}_benchmark"] = result
    return {step: steps[step] for step in STEPS if step in steps}


def run(args: argparse.Namespace) -> None:
    port = args.port
    builds = {variant: args.builds / variant for variant in port.sources}
    with atomic_directory(args.output, RECEIPT) as folder:
        check = PortCheck(port, folder, args.outputs_from)
        steps = check_port(check, builds, args.sycl_device, args.runs)
        content = {
            "name": port.name,
            "description": port.description,
            "steps": [{"tool": step, **asdict(result)} for step, result in steps.items()],
        }
        write_json(folder / RECEIPT, FORMAT_VERSION, content)
