"""Pages and tables that show what the other stages found."""

from phasepoint.core.commands import Command

COMMANDS = {
    "tabulate": Command("phasepoint.report.tabulate", "Put several estimates in one table"),
}
