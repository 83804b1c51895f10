"""The text that ends a run: answers first, then the scores behind them."""

import io
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table

from qverdict.compare.scores import Scores
from qverdict.compare.wording import sentence, threshold_caution
from qverdict.tasks import BINARY

Records = Sequence[Mapping[str, Any]]
_WIDTH = 100


def closing_text(scores: Scores, summary: Records, comparisons: Records, overall: Records) -> str:
    """`overall` holds the answers across datasets."""
    study = scores.study
    label = BINARY.metrics[study.metric].label
    synthetic = [name for name, profile in scores.profiles.items() if profile.get("synthetic")]
    blocks = [
        answers_text(
            [*comparisons, *overall],
            f"test {label}",
            study.alpha,
            study.equivalence_margin,
            study.controls.items(),
            synthetic,
        ),
        _means(summary, study.metric),
        "\n".join(_notes(scores, summary)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def answers_text(
    comparisons: Records,
    metric: str,
    alpha: float,
    margin: float,
    matched_pairs: Collection[tuple[str, str]] = (),
    synthetic: Sequence[str] = (),
) -> str:
    """A block for each pair of models, with a sentence for each dataset."""
    blocks: dict[str, list[tuple[str, str]]] = {}
    for row in comparisons:
        matched = (row["model"], row["against"]) in matched_pairs
        title = f"{row['model']} against {row['against']}{' (its matched control)' * matched}"
        name = row["dataset"] or f"mean of {len(row['datasets'])}"
        words = [sentence(row, margin), row.get("advice")]
        blocks.setdefault(title, []).append(
            (name + " (synthetic)" * (name in synthetic), " ".join(filter(None, words)))
        )
    heading = (
        "Does the quantum layer earn its parameters?\n"
        f"Differences in {metric}, with {100 - 200 * alpha:g}% intervals; "
        f"answers at alpha {alpha:g}."
    )
    texts = [f"{title}\n{text_table(['', ''], rows, 2)}" for title, rows in blocks.items()]
    return "\n\n".join([heading, *texts]) if texts else ""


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


def _means(summary: Records, metric: str) -> str:
    rows, previous = [], None
    for row in summary:
        ok = row["status"] == "ok"
        rows.append(
            (
                row["dataset"] if row["dataset"] != previous else "",
                row["model"],
                f"{row[f'{metric}_mean']:.3f}" if ok else "ERROR",
                f"{row['mcc_std']:.3f}" if ok and metric == "mcc" else "",
                row["n_parameters"],
                row["n_live_parameters"],
            )
        )
        previous = row["dataset"]
    mean = f"mean {BINARY.metrics[metric].label}"
    return text_table(
        ["dataset", "model", mean, "std" * (metric == "mcc"), "parameters", "live"], rows, 2
    )


def _notes(scores: Scores, summary: Records) -> Iterable[str]:
    if not scores.runs.empty:
        fewest = scores.runs.groupby("dataset", sort=False)["n_validation_positives"].min()
        for dataset, count in fewest.items():
            yield from threshold_caution(dataset, count)
    for row in summary:
        if row["status"] != "ok":
            yield f"{row['dataset']}, {row['model']}: did not finish; see {row['log']}"
