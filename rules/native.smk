"""In: a folder of native/ and its tools. Out: a back end that runs can attach."""

from phasepoint.recording.backends import BACKENDS


def built(names):
    return [f"{TOOLS_DIR}/native/{name}" for name in names]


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
            --output {output.folder:q} 2> {log:q}
        """
