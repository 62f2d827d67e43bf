"""The user's own profiler, such as a GTPin or Pin tool. Aggregation imports what it writes."""

import shlex

from phasepoint.backends.base import Launch, Profiler
from phasepoint.formats.imported import FOLDER, STREAMS, Imported, write_imported
from phasepoint.support.errors import InputError


class Command(Profiler):
    name = "command"
    purpose = "vectors from a profiler of your own, such as a GTPin tool"
    stream, follows_markers = "cpu", False
    tools = ()
    uses_markers = False
    uses_ptrace = True

    def wrap(self, launch: Launch) -> None:
        options = launch.options
        patterns = {stream: options[stream] for stream in STREAMS if stream in options}
        if not patterns or not {"command", "interval"} <= options.keys():
            raise InputError(
                "The command back end needs the options command, interval, cpu or gpu."
            )
        try:
            words = shlex.split(options["command"])
        except ValueError as error:
            raise InputError(f"config: profiler.command: {error}. Check its quotes.") from error
        output = launch.traces / FOLDER
        output.mkdir()
        launch.wrappers += [
            word.replace("{interval}", options["interval"]).replace("{output}", str(output))
            for word in words
        ]
        told = "{interval}" in options["command"]
        write_imported(
            launch.traces, Imported(patterns, int(options["interval"]) if told else None)
        )
