"""Snakemake's messages, cut down to progress and a line per failure. Its log file has them all."""

import logging
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from snakemake_interface_logger_plugins.common import LogEvent

from qverdict.launch.client import STOPPED
from qverdict.progress import Progress

MOST_FAILURES = 10
_NEARLY_FULL_BYTES = 1_000_000
_SILENCE = "It left no message."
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
    "Trying to restart job",
    "Exiting because a job execution failed",
    "RuleException",
)


class QuietConsole(logging.Filter):
    def __init__(self, when_up_to_date: Callable[[], None]) -> None:
        super().__init__()
        self.when_up_to_date = when_up_to_date
        self.progress = Progress("jobs")
        self.failed_logs: set[str] = set()
        self.failures_shown = True

    def filter(self, record: logging.LogRecord) -> bool:
        event, text = getattr(record, "event", None), str(record.msg)
        if event == LogEvent.PROGRESS:
            self.progress.update(record.__dict__["done"], record.__dict__["total"])
        elif event == LogEvent.JOB_ERROR and self.failures_shown:
            self.report(record.__dict__["rule_name"], record.__dict__["log"])
        elif text.startswith(_NOTHING_TO_DO):
            self.when_up_to_date()
            return True
        shown = event in (None, LogEvent.RUN_INFO, LogEvent.ERROR)
        return shown and not text.startswith(_CHATTER)

    def report(self, rule: str, logs: list[str]) -> None:
        for log in set(map(str, logs)) - self.failed_logs:
            stopped = last_words(Path(log)) in (_SILENCE, STOPPED)  # As by Ctrl-C.
            if not stopped and len(self.failed_logs) < MOST_FAILURES:
                self.failed_logs.add(log)
                print(failure(rule, log), file=sys.stderr)


def failure(step: str, log: str) -> str:
    return f"A {step} job failed: {last_words(Path(log))} (log: {log})"


def last_words(log: Path) -> str:
    lines = log.read_text(errors="replace").strip().splitlines() if log.is_file() else []
    if lines:
        return lines[-1]
    folder = next(folder for folder in log.absolute().parents if folder.exists())
    full = shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES
    return "The disk is full." if full else _SILENCE
