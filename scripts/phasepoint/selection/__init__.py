"""Choose the few regions that stand for a run (docs/method.md)."""

from phasepoint.core.commands import Command

COMMANDS = {
    "select": Command("phasepoint.selection.select", "Choose the regions that stand for a run"),
    "compare": Command(
        "phasepoint.selection.compare", "Select with every method and at several sizes"
    ),
}
