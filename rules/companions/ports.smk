# In: the ports of the config, or benchmarks/ports/. Out: results/ports/ (docs/ports.md).

import sys
from pathlib import Path

from phasepoint.companions.ports.port import EXAMPLES, VARIANTS, chosen_ports
from phasepoint.companions.ports.toolchains import TOOLS as PORT_TOOLS
from phasepoint.companions.ports.toolchains import system_compiler
from phasepoint.host.gpus import visible_gpus
from phasepoint.pipeline.config import check_config
from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.flow import Flow, files_in, plain_errors, repeated
from phasepoint.support.errors import InputError
from phasepoint.support.shipped import PACKAGE, ROOT

flow = Flow(config, checkpoints)

with plain_errors():
    check_config(flow.config, ROOT / "workflow/schemas/ports.schema.yaml")
    PORT_SETTINGS = {"install": [], "sycl_device": "auto", "outputs_from": [], "runs": 20}
    PORT_SETTINGS |= flow.config.get("ports", {})
    PORTS = chosen_ports(PORT_SETTINGS)


wildcard_constraints:
    port="|".join(PORTS),
    variant="|".join(VARIANTS),


def port_tools(wildcards):
    """Only those that the config asks for or names; the others are looked for on PATH."""
    wanted = {PORT_TOOLS[wildcards.variant], *["compiler"] * (wildcards.variant == "cuda")}
    offered = {*PORT_SETTINGS["install"], *flow.config["tools"]}
    return [flow.tool_receipt(tool) for tool in sorted(wanted & offered)]


def outputs_of_other_machines(wildcards):
    folders = [Path(folder).expanduser() for folder in PORT_SETTINGS["outputs_from"]]
    with plain_errors():
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"config: ports.outputs_from names {folder}, not a folder.")
    return folders


rule port_example_input:
    """Make a signal or an array, the same on every machine."""
    input:
        script=EXAMPLES / "inputs.py",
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
        sources=lambda wildcards: PORTS[wildcards.port].files(wildcards.variant),
        tools=port_tools,
    output:
        folder=directory("results/ports/{port}/build/{variant}"),
    log:
        "results/ports/{port}/logs/build-{variant}.log",
    params:
        port=lambda wildcards: PORTS[wildcards.port].build_settings(wildcards.variant).to_json(),
        tools=lambda wildcards: repeated("--tool", port_tools(wildcards)),
        device=lambda wildcards: (
            PORT_SETTINGS["sycl_device"] if wildcards.variant == "sycl" else "auto"
        ),
        on_path=lambda wildcards: port_tools(wildcards) or system_compiler(wildcards.variant),
        compiled_for=lambda wildcards: visible_gpus() if wildcards.variant == "cuda" else [],
        code=stage_digest("port-build"),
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
            for variant in PORTS[wildcards.port].sources
        ],
        inputs=lambda wildcards: PORTS[wildcards.port].inputs,
        others=lambda wildcards: files_in(*outputs_of_other_machines(wildcards)),
    output:
        folder=directory("results/ports/{port}/check"),
    log:
        "results/ports/{port}/logs/check.log",
    threads: workflow.cores
    resources:
        gpu=lambda wildcards: int(bool(visible_gpus())),
    params:
        port=lambda wildcards: PORTS[wildcards.port].to_json(),
        builds="results/ports/{port}/build",
        others=lambda wildcards: repeated("--outputs-from", outputs_of_other_machines(wildcards)),
        device=PORT_SETTINGS["sycl_device"],
        runs=PORT_SETTINGS["runs"],
        code=stage_digest("port-check"),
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
        checks=[f"results/ports/{port}/check" for port in PORTS],
        template=PACKAGE / "companions/ports/templates/ports.html",
    output:
        page="results/ports/report.html",
        summary="results/ports/SUMMARY.md",
    log:
        "results/ports/report.log",
    localrule: True
    params:
        code=stage_digest("port-report"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint port-report {input.checks:q} \
            --page {output.page:q} \
            --summary {output.summary:q} 2>{log:q}
        """
