"""Pages and tables that show what the other stages found."""

from phasepoint.core.commands import Command

COMMANDS = {
    "report": Command("phasepoint.report.report", "Make the page for a profile and its regions"),
    "overview": Command("phasepoint.report.overview", "Compare several workloads on one page"),
    "tabulate": Command("phasepoint.report.tabulate", "Put several estimates in one table"),
}
