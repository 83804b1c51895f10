"""Snakemake's messages, cut down to progress and a line per failure. Its log file has them all."""

import logging
import re
import shutil
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from snakemake_interface_logger_plugins.common import LogEvent

from qverdict.launch.workers import STOPPED
from qverdict.progress import Progress

MOST_LINES = 10
_NEARLY_FULL_BYTES = 1_000_000
_SILENCE = "It left no message."
_USAGE = re.compile(r"^\w+: [\d.]+ s, .* MB at most$", re.MULTILINE)
_NOTHING_TO_DO = "Nothing to be done"
_UNTRUE = "provenance/metadata"  # Snakemake keeps none, since stamps trigger the reruns.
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


class Console(logging.Filter):
    """A filter for Snakemake's terminal handler, which unless `brief` lets nearly all through."""

    def __init__(
        self, brief: bool, when_planned: Callable[[], None], when_up_to_date: Callable[[], None]
    ) -> None:
        super().__init__()
        self.brief, self.when_up_to_date = brief, when_up_to_date
        self.when_planned: Callable[[], None] | None = when_planned
        self.progress = Progress("jobs")
        self.failed_logs: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        event, text = getattr(record, "event", None), str(record.msg)
        if event == LogEvent.RUN_INFO and self.when_planned:
            self.when_planned()
            self.when_planned = None
        if not self.brief:
            return _UNTRUE not in text
        if event == LogEvent.PROGRESS:
            self.progress.update(record.__dict__["done"], record.__dict__["total"])
        elif event == LogEvent.JOB_ERROR:
            self.report(record.__dict__["rule_name"], record.__dict__["log"])
        elif text.startswith(_NOTHING_TO_DO):
            self.when_up_to_date()
            return True
        shown = event in (None, LogEvent.RUN_INFO, LogEvent.ERROR)
        return shown and not text.startswith(_CHATTER)

    def report(self, rule: str, logs: list[str]) -> None:
        for log in set(map(str, logs)) - self.failed_logs:
            stopped = last_words(Path(log)) in (_SILENCE, STOPPED)  # As by Ctrl-C.
            if not stopped and len(self.failed_logs) < MOST_LINES:
                self.failed_logs.add(log)
                print(failure(rule, log), file=sys.stderr)


def why_again(reasons: Iterable[tuple[str, str]]) -> str:
    """A line for each reason, with the steps of the jobs that have it."""
    steps: dict[str, Counter[str]] = defaultdict(Counter)
    for step, reason in reasons:
        steps[reason][step] += 1
    lines = [
        f"Rerunning {', '.join(f'{n:,} {step}' for step, n in counts.most_common())}: {reason}."
        for reason, counts in sorted(steps.items(), key=lambda item: -item[1].total())
    ]
    more = [f"And {len(lines) - MOST_LINES:,} more reasons."] * (len(lines) > MOST_LINES)
    return "".join(f"{line}\n" for line in lines[:MOST_LINES] + more)


def failure(step: str, log: str) -> str:
    return f"A {step} job failed: {last_words(Path(log))} (log: {log})"


def last_words(log: Path) -> str:
    """Why a job failed: the whole of a message meant for the user, or else the log's last line."""
    if text := log.read_text(errors="replace").strip() if log.is_file() else "":
        *before, message = _USAGE.split(text)
        whole = before and message and "Traceback" not in message
        return message.strip() if whole else text.splitlines()[-1]
    folder = next(folder for folder in log.absolute().parents if folder.exists())
    full = shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES
    return "The disk is full." if full else _SILENCE
