# In: a workload and the config's designs. Out: designs.json and designs.html, and a suite's page.

import sys

from phasepoint.pipeline import study as studies
from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.flow import Flow, files_in
from phasepoint.pipeline.freshness import Freshness
from phasepoint.support.shipped import PACKAGE

flow = Flow(config, checkpoints)
fresh = Freshness(flow, workflow)
study = studies.Study(flow, fresh, checkpoints)


wildcard_constraints:
    digest="[0-9a-f]{12}",
    design=r"[\w-]+",


use rule profile as profile_for_designs with:
    input:
        study.profile_inputs,
    output:
        traces=update(directory("results/{workload}/designs/profile")),
    log:
        step="results/{workload}/logs/designs/profile.log",
        program="results/{workload}/logs/designs/profile.output",
    resources:
        gpu=0,
        timeout_s=flow.timeout_s,
    params:
        flags=study.profile_flags,


rule profile_in_simulator:
    """Or let the simulator cut the slices: from the user's trace, or as it counts instructions."""
    input:
        study.profile_inputs,
    output:
        folder=update(directory(r"results/{workload}/designs/profile-{simulator,[\w-]+}")),
    log:
        step="results/{workload}/logs/designs/profile-{simulator}.log",
        program="results/{workload}/logs/designs/profile-{simulator}.output",
    resources:
        timeout_s=flow.timeout_s,
    params:
        flags=study.profile_flags,
        designs=study.profile_designs,
    shell:
        r"""
        {sys.executable:q} -m phasepoint simulator-profile {params.flags:q} {params.designs:q} \
            --timeout {resources.timeout_s} \
            --program-log {log.program:q} \
            --output {output.folder:q} 2>&1 | tee {log.step:q}
        """


rule signature:
    """Describe each slice by its code and by its use of memory."""
    input:
        traces=study.profile_folder,
        records=fresh.analysis_inputs,
    output:
        vectors="results/{workload}/designs/vectors.npz",
        slices="results/{workload}/designs/slices.npz",
    log:
        "results/{workload}/logs/designs/signature.log",
    params:
        folder=subpath(output.vectors, parent=True),
        code=stage_digest("signature"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint signature \
            --profile {input.traces:q} \
            --output {params.folder:q} 2>&1 | tee {log:q}
        """


checkpoint select_for_designs:
    """Rank the slices without a look at any design, and take as many as the designs can afford."""
    input:
        vectors=rules.signature.output.vectors,
        slices=rules.signature.output.slices,
    output:
        regions="results/{workload}/designs/regions.csv",
    log:
        "results/{workload}/logs/designs/select.log",
    params:
        flags=study.select_flags,
        code=stage_digest("choose"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint choose {params.flags:q} \
            --vectors {input.vectors:q} \
            --slices {input.slices:q} \
            --output {output.regions:q} 2>&1 | tee {log:q}
        """


rule capture:
    """Record the regions for one simulator, in one run that all its designs share."""
    input:
        study.capture_inputs,
    output:
        listed="results/{workload}/designs/captures/{simulator}-{digest}/{selection}.txt",
    log:
        step="results/{workload}/logs/designs/capture-{simulator}-{digest}-{selection}.log",
        program="results/{workload}/logs/designs/capture-{simulator}-{digest}-{selection}.output",
    resources:
        gpu=study.gpus_needed,
        timeout_s=flow.timeout_s,
    params:
        flags=study.capture_flags,
    shell:
        r"""
        {sys.executable:q} -m phasepoint capture {params.flags:q} \
            --timeout {resources.timeout_s} \
            --program-log {log.program:q} \
            --output {output.listed:q} 2>&1 | tee {log.step:q}
        """


rule simulate:
    """Run one design on one region, which is known by its place in the run."""
    input:
        study.simulation_inputs,
    output:
        outcome=r"results/{workload}/designs/simulations/{design}-{digest}/{slice,\d+}.json",
    log:
        step="results/{workload}/logs/designs/{design}-{digest}/{slice}.log",
        program="results/{workload}/logs/designs/{design}-{digest}/{slice}.output",
    resources:
        timeout_s=flow.timeout_s,
    params:
        flags=study.simulation_flags,
    shell:
        r"""
        {sys.executable:q} -m phasepoint simulate {params.flags:q} \
            --timeout {resources.timeout_s} \
            --program-log {log.program:q} \
            --output {output.outcome:q} 2>{log.step:q}
        """


use rule simulate as simulate_whole with:
    output:
        outcome="results/{workload}/designs/simulations/{design}-{digest}/whole.json",
    log:
        step="results/{workload}/logs/designs/{design}-{digest}/whole.log",
        program="results/{workload}/logs/designs/{design}-{digest}/whole.output",


rule estimate_designs:
    """Estimate every metric, and each design's ratio to the baseline."""
    input:
        outcomes=study.outcomes,
        regions=rules.select_for_designs.output.regions,
        slices=rules.signature.output.slices,
        vectors=rules.signature.output.vectors,
    output:
        comparison="results/{workload}/designs.json",
    log:
        "results/{workload}/logs/designs/estimate.log",
    localrule: True
    params:
        flags=study.estimate_flags,
        code=stage_digest("estimate-designs"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint estimate-designs {params.flags:q} \
            --regions {input.regions:q} \
            --slices {input.slices:q} \
            --vectors {input.vectors:q} \
            --output {output.comparison:q} 2>{log:q}
        """


rule report_designs:
    """Say which design is faster, by how much, and how sure that is."""
    input:
        rules.estimate_designs.output.comparison,
        files_in(PACKAGE / "support/templates", PACKAGE / "report/templates"),
    output:
        multiext("results/{workload}/designs", ".html", ".csv", ".svg", ".pdf"),
    log:
        "results/{workload}/logs/designs/report.log",
    localrule: True
    params:
        studies=lambda wildcards: [f"results/{wildcards.workload}/designs.json"],
        code=stage_digest("report-designs"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint report-designs {params.studies:q} \
            --output {output[0]:q} 2>&1 | tee {log:q}
        """


use rule report_designs as report_suite with:
    input:
        study.suite_inputs,
        files_in(PACKAGE / "support/templates", PACKAGE / "report/templates"),
    output:
        multiext("results/designs", ".html", ".csv", ".svg", ".pdf"),
    log:
        studies.SUITE_LOG,
    localrule: True
    params:
        studies=lambda wildcards: study.suite(),
        contents=study.suite_contents,
        code=stage_digest("report-designs"),
