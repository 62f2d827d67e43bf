"""Out: the launcher that steadies timing jobs, and results/machine/ (docs/machine.md)."""

from phasepoint.core.gpus import visible_gpus
from phasepoint.core.machine_programs import RECIPES

with plain_errors():
    check_config(config, ROOT / "workflow/schemas/machine.schema.yaml")

MACHINE = {"gpu": "auto", "tune": False, "transfer_flags": []} | config.get("machine", {})


def machine_program(name):
    return f"{TOOLS_DIR}/machine/{name}"


def machine_program_tools(wildcards):
    return [tool_receipt(tool) for tool in RECIPES[wildcards.program].tools()]


rule build_machine_program:
    """Compile the steady launcher, a topology probe or the transfer benchmarks."""
    input:
        sources=lambda wildcards: files_in(*RECIPES[wildcards.program].folders()),
        tools=machine_program_tools,
    output:
        program=machine_program("{program}"),
    log:
        f"{TOOLS_DIR}/logs/build-{{program}}.log",
    wildcard_constraints:
        program="|".join(RECIPES),
    params:
        tools=lambda wildcards: repeated("--tool", machine_program_tools(wildcards)),
        recipe=lambda wildcards: repr(RECIPES[wildcards.program]),
        compiled_for=lambda wildcards: visible_gpus() if RECIPES[wildcards.program].cuda else [],
    shell:
        r"""
        {PYTHON:q} -m phasepoint machine-build {wildcards.program:q} {params.tools:q} \
            --output {output.program:q} 2> {log:q}
        """
