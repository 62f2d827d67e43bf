# Out: every tool, back end and benchmark input that the config's workloads need. Nothing is run.

from phasepoint.pipeline.plan import possible_backends


def prerequisites(wildcards):
    with plain_errors():
        workloads = [WORKLOADS[name] for name in WORKLOADS.wanted]
        return [
            file
            for settings in workloads
            for file in [*settings.files(), *built(possible_backends(settings))]
        ]


rule prepare:
    """Do all that needs a network, so that the rest can run on a node without one."""
    input:
        prerequisites,
        steady=machine_program("steady"),
