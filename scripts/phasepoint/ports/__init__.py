"""Check that CUDA and SYCL ports compute what their C++ reference does, and time them."""

from phasepoint.core.commands import Command

COMMANDS = {
    "verify": Command("phasepoint.ports.verify", "Compare a command's output with a reference's"),
    "benchmark": Command("phasepoint.ports.benchmark", "Time commands in turn"),
    "port-build": Command("phasepoint.ports.build", "Compile one variant of a port"),
    "port-check": Command("phasepoint.ports.check", "Verify and time a port's variants"),
    "port-report": Command("phasepoint.ports.report", "Write the page and summary of port checks"),
}
