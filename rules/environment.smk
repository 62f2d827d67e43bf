# In: workflow/envs/NAME.yaml, or `tools.NAME` of the config. Out: the tool and its receipt.

import sys

from phasepoint.pipeline.flow import Flow
from phasepoint.support.shipped import ENVIRONMENTS

flow = Flow(config, checkpoints)


rule install_tool:
    """Install a pinned tool from conda-forge, or adopt the one that the config names."""
    input:
        environment=f"{ENVIRONMENTS}/{{tool}}.yaml",
    output:
        receipt=flow.tool_receipt("{tool}"),
    log:
        f"{flow.tools_dir}/logs/install-{{tool}}.log",
    localrule: True
    params:
        existing=flow.existing_prefixes,
    shell:
        r"""
        {sys.executable:q} -m phasepoint install {params.existing:q} \
            --environment {input.environment:q} \
            --output {output.receipt:q} 2>&1 | tee {log:q}
        """
