"""Turn the traces of a run into vectors and slice times."""

from phasepoint.core.commands import Command

COMMANDS = {
    "aggregate": Command("phasepoint.aggregation.aggregate", "Make a joint vector for each slice"),
    "match": Command("phasepoint.aggregation.match", "Pair a timing run's slices with a profile's"),
    "window": Command("phasepoint.aggregation.window", "Find the main loop or region of interest"),
}
