# Out: every tool, back end and benchmark input that the config's workloads need. Nothing is run.

from phasepoint.pipeline.flow import Flow, plain_errors
from phasepoint.pipeline.plan import possible_backends

flow = Flow(config, checkpoints)


def prerequisites(wildcards):
    with plain_errors():
        workloads = [flow.workloads[name] for name in flow.workloads.wanted]
        return [
            file
            for settings in workloads
            for file in [*settings.files(), *flow.built(possible_backends(settings))]
        ]


rule prepare:
    """Do all that needs a network, so that the rest can run on a node without one."""
    input:
        prerequisites,
        steady=flow.steady,
