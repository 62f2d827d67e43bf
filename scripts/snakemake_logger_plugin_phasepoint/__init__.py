"""The Snakemake logger of `phasepoint run`: it names each step, and keeps the rest as a record.

Snakemake finds a logger by its package's name, and imports it whichever workflow it runs.
"""

import json
import sys
from dataclasses import dataclass, field
from logging import LogRecord
from pathlib import Path
from typing import Any, Optional

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent
from snakemake_interface_logger_plugins.settings import LogHandlerSettingsBase

_UNSAID = ("workload", "digest", "selection")


@dataclass
class LogHandlerSettings(LogHandlerSettingsBase):
    # Snakemake makes a flag of this, and does not understand `Path | None`.
    record: Optional[Path] = field(  # noqa: UP045
        default=None,
        metadata={
            "help": "Where phasepoint's logger writes what Snakemake says.",
            "required": True,
        },
    )


class LogHandler(LogHandlerBase):
    settings: LogHandlerSettings
    writes_to_stream = True
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        self._started = self._total = 0

    def emit(self, record: LogRecord) -> None:
        text, fields = self.format(record), vars(record)
        if self.common_settings.dryrun and fields.get("event") != LogEvent.ERROR:
            print(text, file=sys.stderr)
            return
        self._show_step(fields)
        logs = fields["log"] if fields.get("event") == LogEvent.JOB_ERROR else []
        entry = {"text": text, "exception": fields.get("exception"), "failed_logs": logs}
        assert self.settings.record is not None
        with self.settings.record.open("a", encoding="utf-8") as file:
            print(json.dumps(entry), file=file)

    def _show_step(self, fields: dict[str, Any]) -> None:
        match fields.get("event"):
            case LogEvent.RUN_INFO:
                self._total = fields["stats"]["total"]
            case LogEvent.PROGRESS:
                self._total = fields["total"]
            case LogEvent.JOB_INFO:
                self._started += 1
                details = [v for key, v in fields["wildcards"].items() if v and key not in _UNSAID]
                step = " ".join([fields["rule_name"].replace("_", " "), *details]).rstrip("/")
                # What a checkpoint finds may add steps.
                total = f"{max(self._total, self._started)}{'+' * fields['is_checkpoint']}"
                print(f"[{self._started}/{total}] {step}", file=sys.stderr, flush=True)
