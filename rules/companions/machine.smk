# Out: results/machine/ (docs/companions/machine.md).

import sys
from functools import cache

from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.flow import Flow, files_in, repeated
from phasepoint.support.shipped import PACKAGE

flow = Flow(config, checkpoints)


@cache
def measured_gpus():
    """The GPU whose hierarchy is measured, then another for peer copies if there is one."""
    if flow.settings.machine.gpu == "none":
        return []
    visible = range(flow.gpu_count())
    if flow.settings.machine.gpu == "auto":
        return list(visible[:2])
    chosen = int(flow.settings.machine.gpu)
    return [chosen, *(gpu for gpu in visible if gpu != chosen)][:2]


def machine_measurements(wildcards):
    files = {"topology": ["results/machine/cpu-topology.json"], "host": "results/machine/host.json"}
    if measured_gpus():
        files["topology"].append("results/machine/gpu-topology.json")
        files["transfers"] = "results/machine/transfers.json"
    return files


def machine_report_flags(wildcards):
    files = machine_measurements(wildcards)
    return repeated("--topology", files.pop("topology")) + [f"--{k}={v}" for k, v in files.items()]


rule measure_cpu_topology:
    """Chase pointers through the CPU's caches."""
    input:
        steady=flow.steady,
        probe=flow.machine_program("topology-cpu"),
    output:
        topology="results/machine/cpu-topology.json",
        sweeps="results/machine/cpu-sweeps.json",
        host="results/machine/host.json",
    log:
        "results/machine/logs/cpu-topology.log",
    threads: workflow.cores
    resources:
        slurm_extra="--exclusive",
    params:
        tune=flow.tune_flags,
        folder=subpath(output.topology, parent=True),
        code=lambda wildcards: stage_digest("topology"),
    shell:
        r"""
        {input.steady:q} --cores=1 {params.tune:q} --record={output.host:q} -- \
            {sys.executable:q} -m phasepoint topology --cpu \
            --program {input.probe:q} \
            --output {params.folder:q} 2>&1 | tee {log:q}
        """


rule measure_gpu_topology:
    """Chase pointers through the GPU's caches. Also writes mt4g's `<GPU name>.json`."""
    input:
        probe=flow.machine_program("topology-gpu"),
    output:
        topology="results/machine/gpu-topology.json",
        sweeps="results/machine/gpu-sweeps.json",
        table="results/machine/GPU_Memory_Topology.csv",
    log:
        "results/machine/logs/gpu-topology.log",
    threads: workflow.cores
    resources:
        gpu=1,
        slurm_extra="--exclusive",
    params:
        device=lambda wildcards: (measured_gpus() or [0])[0],
        folder=subpath(output.topology, parent=True),
        code=lambda wildcards: stage_digest("topology"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint topology --device-id {params.device:q} \
            --program {input.probe:q} \
            --output {params.folder:q} 2>&1 | tee {log:q}
        """


rule measure_transfers:
    """Time copies, unified memory and launches."""
    input:
        program=flow.machine_program("transfers"),
    output:
        results="results/machine/transfers.json",
    log:
        "results/machine/logs/transfers.log",
    threads: workflow.cores
    resources:
        gpu=1,
        slurm_extra="--exclusive",
    params:
        gpus=lambda wildcards: repeated("--cuda", measured_gpus()),
        flags=flow.tune_flags + flow.settings.machine.transfer_flags,
    shell:
        r"""
        {sys.executable:q} -m phasepoint transfers --program {input.program:q} \
            {params.gpus:q} {params.flags:q} \
            --benchmark_out={output.results:q} --benchmark_out_format=json >{log:q} 2>&1
        """


rule machine_report:
    """Plot the sweeps, the hierarchies and the bandwidth curves."""
    input:
        unpack(machine_measurements),
        templates=files_in(
            PACKAGE / "companions/machine/report/templates", PACKAGE / "support/templates"
        ),
    output:
        page="results/machine/report.html",
        summary="results/machine/summary.json",
    log:
        "results/machine/logs/report.log",
    params:
        measurements=machine_report_flags,
        code=lambda wildcards: stage_digest("machine-report"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint machine-report {params.measurements:q} \
            --summary {output.summary:q} \
            --output {output.page:q} 2>{log:q}
        """
