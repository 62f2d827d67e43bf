"""Run a workload with back ends attached, and keep their traces."""

from phasepoint.core.commands import Command

COMMANDS = {
    "build": Command("phasepoint.recording.build", "Compile a back end"),
    "doctor": Command("phasepoint.recording.doctor", "Say what this machine can profile"),
    "declare": Command("phasepoint.recording.declare", "Pin down a workload's command and inputs"),
    "survey": Command("phasepoint.recording.survey", "Find out which markers a program has"),
    "profile": Command("phasepoint.recording.profile", "Record basic block counts for each slice"),
    "time": Command("phasepoint.recording.timing", "Run natively and stamp every slice"),
    "count": Command("phasepoint.recording.count", "Run Nsight Compute on the regions only"),
}
