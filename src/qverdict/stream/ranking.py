"""The ranking of models on each stream, as text."""

import math
from collections.abc import Iterable, Sequence
from io import StringIO
from statistics import fmean

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from qverdict.stream.results import PRIMARY, OverSeeds, RunResult, aggregate, grouped, successful

SHOWN = {
    "classification": ("accuracy", "f1", "mcc", "kappa", "kappa_temporal"),
    "regression": ("r2", "mae", "rmse"),
}
# A model that answers only the easy instances would top the table, so it is given no rank.
FAIR_SHARE = 0.9


class _Entry:
    """One model's line."""

    def __init__(self, runs: Sequence[RunResult]) -> None:
        good = successful(runs)
        self.runs, self.totals = runs, aggregate(runs)
        self.share = fmean([run.n_scored / max(run.n_samples, 1) for run in good] or [0])
        self.seconds = fmean([run.total_runtime_s for run in good] or [0])
        primary = self.totals.metrics.get(PRIMARY[self.totals.task])
        self.score = primary.mean if primary else math.nan

    def cells(self) -> list[str]:
        totals, shown = self.totals, SHOWN[self.totals.task]
        runs = str(totals.n_runs)
        if not totals.n_successful_runs:
            return ["ERROR", *[""] * (len(shown) + 1), runs]
        if totals.n_failed_runs:
            runs = f"{totals.n_successful_runs} + {totals.n_failed_runs} ERROR"
        scores = [_score(totals.metrics.get(name)) for name in shown]
        return [*scores, f"{self.share:.1%}", f"{self.seconds:.2f}", runs]


def format_ranking(results: Iterable[RunResult]) -> str:
    """One table per stream, best model first."""
    streams: dict[tuple[str, str], list[_Entry]] = {}
    for (task, dataset, _), runs in grouped(results).items():
        streams.setdefault((task, dataset), []).append(_Entry(runs))
    tables = [_stream_table(*key, entries) for key, entries in streams.items()]
    return "\n".join(tables) or "No results.\n"


def format_run(run: RunResult) -> str:
    score = "ERROR" if run.error else f"{PRIMARY[run.task]} {run.primary_metric():.4g}"
    return f"{run.framework_name} on {run.dataset_name}, seed {run.seed}: {score}"


def _stream_table(task: str, dataset: str, entries: Sequence[_Entry]) -> str:
    enough = FAIR_SHARE * max(entry.share for entry in entries)
    ranked = [entry for entry in entries if entry.share >= enough and not math.isnan(entry.score)]
    ranked.sort(key=lambda entry: (-entry.score, -entry.share))
    others = sorted((e for e in entries if e not in ranked), key=lambda entry: -entry.share)

    table = Table("rank", "model", box=box.MARKDOWN)
    for heading in (*SHOWN[task], "scored", "seconds", "runs"):
        table.add_column(heading, justify="right")
    for entry in ranked + others:
        rank = 1 + sum(other.score > entry.score for other in ranked) if entry in ranked else "-"
        table.add_row(str(rank), Text(entry.totals.framework), *entry.cells())
    text = StringIO()
    Console(file=text, width=1000, force_jupyter=False, color_system=None).print(table)
    lines = [f"{dataset}: {max(entry.totals.n_samples for entry in entries):,} instances", ""]
    lines += filter(None, map(str.rstrip, text.getvalue().splitlines()))
    if any(entry.totals.n_successful_runs and entry.share < enough for entry in entries):
        lines += ["", f"No rank: scored under {FAIR_SHARE:.0%} of what another model scored."]
    return "\n".join([*lines, *_failures(entries)]) + "\n"


def _score(score: OverSeeds[float] | None) -> str:
    if score is None or math.isnan(score.mean):
        return "NaN" if score else ""
    style = ".4f" if abs(score.mean) < 1e6 else ".3e"
    return f"{score.mean:{style}}" + ("" if math.isnan(score.std) else f" +/- {score.std:{style}}")


def _failures(entries: Sequence[_Entry]) -> list[str]:
    causes = dict.fromkeys(
        f"{run.framework_name}: {run.error.strip().splitlines()[-1]}"
        for entry in entries
        for run in entry.runs
        if run.error
    )
    return ["", *causes] if causes else []
