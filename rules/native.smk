# In: a folder of native/ and its tools. Out: a back end that runs can attach.

import sys

from phasepoint.backends import BACKENDS
from phasepoint.backends.kits import KITS, kit_advice
from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.flow import Flow, plain_errors
from phasepoint.support.errors import InputError

flow = Flow(config, checkpoints)


def kit_prefixes(wildcards):
    with plain_errors():
        if not flow.settings.tools.get(wildcards.tool):
            raise InputError(f"tools.{wildcards.tool} is not set. {kit_advice(wildcards.tool)}")
    return flow.existing_prefixes(wildcards)


rule adopt_kit:
    """Adopt a vendor's kit, which only the config can supply."""
    output:
        receipt=flow.tool_receipt("{tool}"),
    log:
        f"{flow.tools_dir}/logs/install-{{tool}}.log",
    wildcard_constraints:
        tool="|".join(KITS),
    localrule: True
    params:
        existing=kit_prefixes,
    shell:
        r"""
        {sys.executable:q} -m phasepoint install {params.existing:q} \
            --environment {wildcards.tool:q} \
            --output {output.receipt:q} 2>{log:q}
        """


rule build_backend:
    """Compile a profiler, a timer or a source of markers."""
    input:
        sources=lambda wildcards: BACKENDS[wildcards.backend].source_files(),
        tools=lambda wildcards: [
            flow.tool_receipt(tool) for tool in BACKENDS[wildcards.backend].tools
        ],
        markers=lambda wildcards: flow.built(["markers"] * BACKENDS[wildcards.backend].uses_markers),
    output:
        folder=directory(flow.built(["{backend}"])[0]),
    log:
        f"{flow.tools_dir}/logs/build-{{backend}}.log",
    wildcard_constraints:
        backend="|".join(BACKENDS),
    params:
        code=stage_digest("build"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint build {wildcards.backend:q} \
            --tools {input.tools:q} \
            --output {output.folder:q} 2>{log:q}
        """
