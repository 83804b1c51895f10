"""The text that ends a run: verdicts first, then the scores behind them."""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table

from qverdict.compare.scores import Scores
from qverdict.compare.wording import explain, threshold_caution

Rows = Sequence[Mapping[str, Any]]
_WIDTH = 100


def closing_text(
    scores: Scores, summary: Rows, comparisons: Rows, cross_dataset: Mapping[str, Any]
) -> str:
    blocks = [_verdicts(scores, comparisons, *pair, cross_dataset) for pair in scores.pairs()]
    if blocks:
        alpha = scores.protocol.alpha
        blocks.insert(
            0,
            "Does the quantum layer earn its parameters?\n"
            f"Differences in test MCC, with {100 - 200 * alpha:g}% intervals; "
            f"verdicts at alpha {alpha:g}.",
        )
    blocks += [_means(summary), "\n".join(_notes(scores, summary))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def text_table(headings: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """Aligned plain text; columns after the first `left` are numbers."""
    table = Table(box=None, show_header=any(headings), padding=(0, 0, 0, 2))
    for at, heading in enumerate(headings):
        table.add_column(heading, justify="left" if at < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*("" if cell is None else str(cell) for cell in row))
    text = io.StringIO()
    plain = Console(file=text, width=_WIDTH, markup=False, color_system=None, force_jupyter=False)
    plain.print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _verdicts(
    scores: Scores, comparisons: Rows, model: str, against: str, cross_dataset: Mapping[str, Any]
) -> str:
    margin = scores.protocol.equivalence_margin
    rows = [
        (row["dataset"], row["verdict"] or "no verdict", explain(row, margin))
        for row in comparisons
        if (row["model"], row["against"]) == (model, against)
    ]
    matched = scores.controls[model] == against
    lines = [
        f"{model} against {against}{' (its matched control)' * matched}",
        text_table([""] * 3, rows, 3),
    ]
    if matched and (test := cross_dataset["hybrids"][model]) and test["n_pairs"]:
        lines.append(
            f"  Across {test['n_datasets']} datasets: Wilcoxon p = {test['wilcoxon_p']:.2g} "
            f"(the smallest possible is {test['wilcoxon_min_p']:.2g})."
        )
    return "\n".join(lines)


def _means(summary: Rows) -> str:
    rows, previous = [], None
    for row in summary:
        ok = row["status"] == "ok"
        rows.append(
            (
                row["dataset"] if row["dataset"] != previous else "",
                row["model"],
                f"{row['mcc_mean']:.3f}" if ok else "ERROR",
                f"{row['mcc_std']:.3f}" if ok else "",
                row["n_parameters"],
                row["n_live_parameters"],
            )
        )
        previous = row["dataset"]
    return text_table(["dataset", "model", "mean MCC", "std", "parameters", "live"], rows, 2)


def _notes(scores: Scores, summary: Rows) -> Iterable[str]:
    if not scores.runs.empty:
        fewest = scores.runs.groupby("dataset", sort=False)["n_validation_positives"].min()
        for dataset, count in fewest.items():
            yield from threshold_caution(dataset, count)
    for row in summary:
        if row["status"] != "ok":
            yield f"{row['dataset']}, {row['model']}: did not finish; see {row['log']}"
