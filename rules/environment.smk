# In: workflow/envs/NAME.yaml, or `tools.NAME` of the config. Out: the tool and its receipt.

from phasepoint.pipeline.config import tool_prefixes


def existing_prefixes(wildcards):
    return repeated("--existing", tool_prefixes(config, wildcards.tool))


rule install_tool:
    """Install a pinned tool from conda-forge, or adopt the one that the config names."""
    input:
        environment=f"{ENVIRONMENTS}/{{tool}}.yaml",
    output:
        receipt=tool_receipt("{tool}"),
    log:
        f"{TOOLS_DIR}/logs/install-{{tool}}.log",
    localrule: True
    params:
        # No source digest: reinstalling a tool would repeat every profile made with it.
        existing=existing_prefixes,
    shell:
        r"""
        {PYTHON:q} -m phasepoint install {params.existing:q} \
            --environment {input.environment:q} \
            --output {output.receipt:q} 2>&1 | tee {log:q}
        """
