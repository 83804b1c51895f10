"""The ranking of models on each stream, as text."""

import math
from collections.abc import Iterable, Sequence
from io import StringIO
from statistics import fmean
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from qverdict.stream.results import PRIMARY, RunResult, aggregate, grouped, successful

SHOWN = {
    "classification": ("accuracy", "f1", "mcc", "kappa", "kappa_temporal"),
    "regression": ("r2", "mae", "rmse"),
}
# A model that answers only the easy instances would top the table, so it is given no rank.
FAIR_SHARE = 0.9


def format_table(results: Iterable[RunResult]) -> str:
    """One table per stream, best model first."""
    streams: dict[tuple[str, str], list[list[RunResult]]] = {}
    for (task, dataset, _), runs in grouped(results).items():
        streams.setdefault((task, dataset), []).append(runs)
    tables = [_stream_table(*key, models) for key, models in streams.items()]
    return "\n".join(tables) or "No results.\n"


def _stream_table(task: str, dataset: str, models: Sequence[Sequence[RunResult]]) -> str:
    rows = [aggregate(runs) | _effort(runs) for runs in models]
    enough = FAIR_SHARE * max(row["share"] for row in rows)
    for row in rows:
        score = row["metrics"].get(PRIMARY[task], {}).get("mean", math.nan)
        row["merit"] = None if math.isnan(score) or row["share"] < enough else score
    merits = [row["merit"] for row in rows if row["merit"] is not None]
    rows.sort(key=lambda row: (row["merit"] is None, -(row["merit"] or 0), -row["share"]))

    table = Table("rank", "model", box=box.MARKDOWN)
    for heading in (*SHOWN[task], "scored", "seconds", "runs"):
        table.add_column(heading, justify="right")
    for row in rows:
        rank = "-" if row["merit"] is None else 1 + sum(other > row["merit"] for other in merits)
        table.add_row(str(rank), Text(row["framework"]), *_cells(row, SHOWN[task]))
    Console(file=(text := StringIO()), width=1000, force_jupyter=False, color_system=None).print(
        table
    )
    lines = [f"{dataset}: {max(row['n_samples'] for row in rows):,} instances", ""]
    lines += filter(None, map(str.rstrip, text.getvalue().splitlines()))
    if any(row["n_successful_runs"] and row["share"] < enough for row in rows):
        lines += ["", f"No rank: scored under {FAIR_SHARE:.0%} of what another model scored."]
    return "\n".join([*lines, *_failures(models)]) + "\n"


def _effort(runs: Sequence[RunResult]) -> dict[str, Any]:
    good = successful(runs)
    return {
        "share": fmean([run.n_scored / max(run.n_samples, 1) for run in good] or [0]),
        "seconds": fmean([run.total_runtime_s for run in good] or [0]),
    }


def _cells(row: dict[str, Any], metrics: Sequence[str]) -> list[str]:
    runs = str(row["n_runs"])
    if not row["n_successful_runs"]:
        return ["ERROR", *[""] * (len(metrics) + 1), runs]
    if row["n_failed_runs"]:
        runs = f"{row['n_successful_runs']} + {row['n_failed_runs']} ERROR"
    scores = [_score(**row["metrics"][name]) if name in row["metrics"] else "" for name in metrics]
    return [*scores, f"{row['share']:.1%}", f"{row['seconds']:.2f}", runs]


def _score(mean: float, std: float) -> str:
    if math.isnan(mean):
        return "NaN"
    style = ".4f" if abs(mean) < 1e6 else ".3e"
    return f"{mean:{style}}" + ("" if math.isnan(std) else f" +/- {std:{style}}")


def _failures(models: Sequence[Sequence[RunResult]]) -> list[str]:
    causes = dict.fromkeys(
        f"{run.framework_name}: {run.error.strip().splitlines()[-1]}"
        for runs in models
        for run in runs
        if run.error
    )
    return ["", *causes] if causes else []
