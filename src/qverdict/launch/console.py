"""Snakemake's messages, cut down to progress and one line per failure. Its log file has them all."""

import logging
import sys
from collections.abc import Callable
from pathlib import Path

from snakemake_interface_logger_plugins.common import LogEvent

from qverdict.progress import Progress

_MOST_FAILURES = 10
_NOTHING_TO_DO = "Nothing to be done"
_CHATTER = (
    "Select jobs to execute",
    "Using shell",
    "Conda environments: ignored",
    "Group jobs: inactive",
    "Singularity containers: ignored",
    "Building DAG",
    "Complete log",
    "Removing output files of failed job",
    "Job failed, going on",
    "Exiting because a job execution failed",
    "RuleException",
)


class QuietConsole(logging.Filter):
    def __init__(self, when_up_to_date: Callable[[], None]) -> None:
        super().__init__()
        self.when_up_to_date = when_up_to_date
        self.progress = Progress("jobs")
        self.failed_logs: list[str] = []

    def filter(self, record: logging.LogRecord) -> bool:
        event, text = getattr(record, "event", None), str(record.msg)
        if event == LogEvent.PROGRESS:
            self.progress.update(record.__dict__["done"], record.__dict__["total"])
        elif event == LogEvent.JOB_ERROR:
            self.report(record.__dict__["rule_name"], record.__dict__["log"])
        elif text.startswith(_NOTHING_TO_DO):
            self.when_up_to_date()
            return True
        shown = event in (None, LogEvent.RUN_INFO, LogEvent.ERROR, LogEvent.GROUP_ERROR)
        return shown and not text.startswith(_CHATTER)

    def report(self, rule: str, logs: list[str]) -> None:
        log = str(logs[0]) if logs else ""
        if log in self.failed_logs:
            return
        self.failed_logs.append(log)
        if len(self.failed_logs) <= _MOST_FAILURES:
            lines = (
                Path(log).read_text(errors="replace").splitlines() if Path(log).is_file() else []
            )
            print(f"A {rule} job failed: {''.join(lines[-1:])} (log: {log})", file=sys.stderr)
