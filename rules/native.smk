# In: a folder of native/ and its tools. Out: a back end that runs can attach.

from phasepoint.backends import BACKENDS
from phasepoint.backends.kits import KITS, kit_advice


def built(names):
    return [f"{TOOLS_DIR}/native/{name}" for name in names]


def kit_prefixes(wildcards):
    with plain_errors():
        if not config["tools"].get(wildcards.tool):
            raise InputError(f"tools.{wildcards.tool} is not set. {kit_advice(wildcards.tool)}")
    return existing_prefixes(wildcards)


rule adopt_kit:
    """Adopt a vendor's kit, which only the config can supply."""
    output:
        receipt=tool_receipt("{tool}"),
    log:
        f"{TOOLS_DIR}/logs/install-{{tool}}.log",
    wildcard_constraints:
        tool="|".join(KITS),
    localrule: True
    params:
        existing=kit_prefixes,
    shell:
        r"""
        {PYTHON:q} -m phasepoint install {params.existing:q} \
            --environment {wildcards.tool:q} \
            --output {output.receipt:q} 2>{log:q}
        """


rule build_backend:
    """Compile a profiler, a timer or a source of markers."""
    input:
        sources=lambda wildcards: files_in(NATIVE / wildcards.backend, NATIVE / "common"),
        tools=lambda wildcards: [tool_receipt(tool) for tool in BACKENDS[wildcards.backend].tools],
        markers=lambda wildcards: built(["markers"] * BACKENDS[wildcards.backend].uses_markers),
    output:
        folder=directory(built(["{backend}"])[0]),
    log:
        f"{TOOLS_DIR}/logs/build-{{backend}}.log",
    wildcard_constraints:
        backend="|".join(BACKENDS),
    params:
        code=stage_digest("build"),
    shell:
        r"""
        {PYTHON:q} -m phasepoint build {wildcards.backend:q} \
            --tools {input.tools:q} \
            --output {output.folder:q} 2>{log:q}
        """
