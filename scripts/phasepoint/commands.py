"""Every subcommand, in the order of the help. Modules are named, not imported: help is instant."""

from typing import NamedTuple


class Command(NamedTuple):
    """`module` has `register_parser(parser)` and `run(args)`, which may return an exit status."""

    module: str
    summary: str
    wraps: bool = False
    """Whether the words after `--` are the user's own command, to be left in `args.command`."""


LISTED = {
    "Start here": {
        "run": Command("pipeline.run", "Take any command to a report", wraps=True),
        "doctor": Command("pipeline.doctor", "Say what this machine can profile"),
    },
    "Steps, which `run` calls and which also work alone": {
        "select": Command("select.select", "Choose the regions that stand for a run"),
        "export": Command("simulate.export", "Write regions for a simulator or a profiler"),
        "extrapolate": Command("estimate.extrapolate", "Estimate a whole run from its regions"),
        "score": Command("estimate.score", "Compare the estimate with whole timing runs"),
        "report": Command("report.report", "Make the page for a profile's or a trace's regions"),
        "overview": Command("report.overview", "Compare several workloads on one page"),
        "report-designs": Command("report.designs", "Compare designs over several workloads"),
        "simpoint": Command("simpoint.command", "SimPoint 3.2, with its own flags and files"),
        "import": Command("simulate.importing", "Read SimPoint's, PinPoints' or XPU-Point's files"),
    },
    "Companions": {
        "topology": Command("companions.machine.topology.topology", "Measure caches and memory"),
        "transfers": Command("companions.machine.transfers", "Time GPU copies and launches"),
        "steady": Command("companions.machine.steady", "Run a command on a steadied machine"),
        "verify": Command("companions.ports.verify", "Compare a port's output with a reference"),
        "benchmark": Command("companions.ports.benchmark", "Time commands in turn"),
        "optimize": Command(
            "companions.optimize.optimize", "Rewrite CUDA kernels, and keep what gains", wraps=True
        ),
    },
}

_FOR_RULES = {
    "import-xpupoint": Command("simulators.xpupoint.importer", "The same as `import xpupoint`"),
    "schema": Command("pipeline.schema", "Print the config's JSON schema"),
    "install": Command("host.install", "Install a tool from conda-forge, or adopt your own copy"),
    "build": Command("record.build", "Compile a back end"),
    "undo": Command("record.custody", "Put back the files that a stopped run changed"),
    "declare": Command("record.declare", "Pin down a workload's command and inputs"),
    "survey": Command("record.survey", "Find out which markers a program has"),
    "profile": Command("record.profile", "Record basic block counts for each slice"),
    "aggregate": Command("aggregate.aggregate", "Make a joint vector for each slice"),
    "window": Command("aggregate.window", "Find the main loop or region of interest"),
    "time": Command("aggregate.checked_timing", "Run natively and stamp every slice"),
    "match": Command("aggregate.match", "Pair a timing run's slices with a profile's"),
    "compare": Command("select.compare", "Select with every method and at several sizes"),
    "count": Command("record.count", "Run Nsight Compute on the regions only"),
    "simulator-profile": Command("simulate.profile", "Have a simulator cut a study's slices"),
    "signature": Command("simulate.signature", "Describe a study's slices by code and memory"),
    "choose": Command("simulate.choose", "Choose a study's regions, by what each would cost"),
    "capture": Command("simulate.capture", "Record a study's regions for a simulator"),
    "simulate": Command("simulate.simulate", "Run one design on one region"),
    "estimate-designs": Command("estimate.designs", "Estimate each design from its regions"),
    "machine-build": Command("host.machine_build", "Compile steady, topology or transfers"),
    "machine-report": Command("companions.machine.report.report", "Make the machine's page"),
    "port-build": Command("companions.ports.build", "Compile one variant of a port"),
    "port-check": Command("companions.ports.check", "Verify and time a port's variants"),
    "port-report": Command("companions.ports.report", "Make the page of port checks"),
}

COMMANDS = {name: c for group in [*LISTED.values(), _FOR_RULES] for name, c in group.items()}
