# In: the ports of the config, or benchmarks/ports/. Out: results/ports/.
# See docs/companions/ports.md.

import sys
from functools import cache
from importlib import import_module
from pathlib import Path

from phasepoint.formats.sections import validated
from phasepoint.host.gpus import visible_gpus
from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.flow import Flow, contents_of, files_in, plain_errors, repeated
from phasepoint.support.errors import InputError
from phasepoint.support.shipped import PACKAGE, ROOT

flow = Flow(config, checkpoints)


def port_code(module):
    """Imported on first use, so that a workload's run loads none of it."""
    return import_module(f"phasepoint.companions.ports.{module}")


@cache
def port_settings():
    with plain_errors():
        return validated(port_code("settings").Ports, flow.settings.ports, "ports")


@cache
def ports():
    with plain_errors():
        return port_code("port").chosen_ports(port_settings())


def port_of(wildcards):
    with plain_errors():
        if wildcards.port not in ports():
            raise InputError(f"There is no port {wildcards.port}, only {', '.join(ports())}.")
    return ports()[wildcards.port]


if flow.settings.ports:
    ports()


wildcard_constraints:
    port=r"[A-Za-z0-9][\w-]*",
    variant="cpp|cuda|sycl",


def port_tools(wildcards):
    """Only those that the config asks for or names; the others are looked for on PATH."""
    compiler = port_code("toolchains").TOOLS[wildcards.variant]
    wanted = {compiler, *["compiler"] * (wildcards.variant == "cuda")}
    offered = {*port_settings().install, *flow.settings.tools}
    return [flow.tool_receipt(tool) for tool in sorted(wanted & offered)]


def outputs_of_other_machines(wildcards):
    folders = [Path(folder).expanduser() for folder in port_settings().outputs_from]
    with plain_errors():
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"config: ports.outputs_from names {folder}, not a folder.")
    return folders


rule port_example_input:
    """Make a signal or an array, the same on every machine."""
    input:
        script=ROOT / "benchmarks/ports/inputs.py",
    output:
        "results/_inputs/ports/{file}",
    log:
        "results/_inputs/logs/ports-{file}.log",
    localrule: True
    shell:
        "{sys.executable:q} {input.script:q} {output:q} 2> {log:q}"


rule port_build:
    """Compile one variant. A missing or failing compiler is a result, not the end of the run."""
    input:
        sources=lambda wildcards: port_of(wildcards).files(wildcards.variant),
        tools=port_tools,
    output:
        folder=directory("results/ports/{port}/build/{variant}"),
    log:
        "results/ports/{port}/logs/build-{variant}.log",
    params:
        port=lambda wildcards: port_of(wildcards).build_settings(wildcards.variant).to_json(),
        tools=lambda wildcards: repeated("--tool", port_tools(wildcards)),
        device=lambda wildcards: (
            port_settings().sycl_device if wildcards.variant == "sycl" else "auto"
        ),
        contents=lambda wildcards: contents_of(port_of(wildcards).files(wildcards.variant)),
        on_path=lambda wildcards: port_tools(wildcards)
        or port_code("toolchains").system_compiler(wildcards.variant),
        compiled_for=lambda wildcards: visible_gpus() if wildcards.variant == "cuda" else [],
        code=lambda wildcards: stage_digest("port-build"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint port-build {wildcards.variant:q} {params.tools:q} \
            --port {params.port:q} \
            --sycl-device {params.device:q} \
            --output {output.folder:q} 2>{log:q}
        """


rule port_check:
    """Verify and time a port's variants. It claims every core, so nothing runs beside it."""
    input:
        builds=lambda wildcards: [
            f"results/ports/{wildcards.port}/build/{variant}"
            for variant in port_of(wildcards).sources
        ],
        inputs=lambda wildcards: port_of(wildcards).inputs,
        others=lambda wildcards: files_in(*outputs_of_other_machines(wildcards)),
    output:
        folder=directory("results/ports/{port}/check"),
    log:
        "results/ports/{port}/logs/check.log",
    threads: workflow.cores
    resources:
        gpu=lambda wildcards: int(bool(flow.gpu_count())),
    params:
        port=lambda wildcards: port_of(wildcards).to_json(),
        contents=lambda wildcards: contents_of(port_of(wildcards).inputs),
        builds="results/ports/{port}/build",
        others=lambda wildcards: repeated("--outputs-from", outputs_of_other_machines(wildcards)),
        device=lambda wildcards: port_settings().sycl_device,
        runs=lambda wildcards: port_settings().runs,
        code=lambda wildcards: stage_digest("port-check"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint port-check {params.others:q} \
            --port {params.port:q} \
            --builds {params.builds:q} \
            --sycl-device {params.device:q} \
            --runs {params.runs} \
            --output {output.folder:q} 2>{log:q}
        """


rule port_report:
    """The nine steps of every port, as a page and as Markdown."""
    input:
        checks=lambda wildcards: [f"results/ports/{port}/check" for port in ports()],
        template=PACKAGE / "companions/ports/templates/ports.html",
    output:
        page="results/ports/report.html",
        summary="results/ports/SUMMARY.md",
    log:
        "results/ports/report.log",
    localrule: True
    params:
        code=lambda wildcards: stage_digest("port-report"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint port-report {input.checks:q} \
            --page {output.page:q} \
            --summary {output.summary:q} 2>{log:q}
        """
