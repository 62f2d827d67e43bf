# Out: the launcher that steadies timing runs, or another program that measures the machine.

import sys

from phasepoint.host.gpus import visible_gpus
from phasepoint.host.machine_programs import RECIPES
from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.flow import Flow, files_in, repeated

flow = Flow(config, checkpoints)


def machine_program_tools(wildcards):
    return [flow.tool_receipt(tool) for tool in RECIPES[wildcards.program].tools()]


rule build_machine_program:
    """Compile the steady launcher, a topology probe or the transfer benchmarks."""
    input:
        sources=lambda wildcards: files_in(*RECIPES[wildcards.program].folders()),
        tools=machine_program_tools,
    output:
        program=flow.machine_program("{program}"),
    log:
        f"{flow.tools_dir}/logs/build-{{program}}.log",
    wildcard_constraints:
        program="|".join(RECIPES),
    params:
        tools=lambda wildcards: repeated("--tool", machine_program_tools(wildcards)),
        code=stage_digest("machine-build"),
        compiled_for=lambda wildcards: visible_gpus() if RECIPES[wildcards.program].cuda else [],
    shell:
        r"""
        {sys.executable:q} -m phasepoint machine-build {wildcards.program:q} {params.tools:q} \
            --output {output.program:q} 2>{log:q}
        """
