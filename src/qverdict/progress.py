"""Progress as one bar in a terminal or notebook, and as a line per tenth in a log."""

import sys
import time

from rich.console import Console
from rich.progress import MofNCompleteColumn
from rich.progress import Progress as Bar


class Progress:
    def __init__(self, label: str) -> None:
        console = Console(stderr=True, force_jupyter=False)
        self.label, self.tenths, self.drawn = label, 0, 0.0
        self.live = console.is_terminal or "ipykernel" in sys.modules
        columns = [*Bar.get_default_columns(), MofNCompleteColumn()]
        if self.live and not console.is_terminal:
            console = Console(stderr=True, force_jupyter=False, force_terminal=True, width=80)
        self.bar = Bar(*columns, console=console, auto_refresh=False, redirect_stdout=False)
        self.task = self.bar.add_task(label)

    def update(self, done: int, total: int) -> None:
        if self.live:
            self.bar.update(self.task, completed=done, total=total)
            if done == total or time.monotonic() - self.drawn > 0.2:
                self.bar.start()
                self.bar.refresh()
                self.drawn = time.monotonic()
        elif (tenths := 10 * done // total) > self.tenths:
            self.tenths = tenths
            print(f"{done} of {total} {self.label} done", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self.bar.live.is_started:
            self.bar.stop()
