"""The text that ends a run: answers first, then the scores behind them."""

import io
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from textwrap import fill
from typing import Any

import pandas as pd
from rich.console import Console
from rich.table import Table

from qverdict.compare.scores import Scores
from qverdict.compare.wording import EARNS, question, sentence, sweep_caution, threshold_caution
from qverdict.storage.records import Row

_WIDTH = 100


def closing_text(
    scores: Scores,
    summary: Sequence[Row],
    comparisons: Sequence[Row],
    overall: Sequence[Row],
    sweeps: pd.DataFrame,
) -> str:
    """`overall` holds the answers across datasets. Of a sweep, only the best member gets words."""
    study = scores.study
    beaten = {(row.dataset, row.model) for row in sweeps.itertuples() if not row.best}
    beaten |= {(None, row.model) for row in sweeps.itertuples()}

    def shown(row: Row) -> bool:
        names = [row[key] for key in ("model", "against") if key in row]
        return beaten.isdisjoint((row["dataset"], getattr(study.models[n], "of", n)) for n in names)

    metric = " or ".join(dict.fromkeys(scores.metric(name).label for name in scores.profiles))
    synthetic = [name for name, profile in scores.profiles.items() if profile.get("synthetic")]
    answers = [*filter(shown, [*comparisons, *overall])]
    levels = study.alpha, study.equivalence_margin
    blocks = [
        answers_text(
            answers, f"test {metric}", *levels, study.controls.items(), synthetic, question(study)
        ),
        *(
            _sweep(name, study.sweeps[name], rows)
            for name, rows in (sweeps.groupby("sweep", sort=False) if len(sweeps) else ())
        ),
        *_means(scores, [*filter(shown, summary)]),
        "\n".join(_notes(scores, summary)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def answers_text(
    comparisons: Sequence[Row],
    metric: str,
    alpha: float,
    margin: float,
    matched_pairs: Collection[tuple[str, str]] = (),
    synthetic: Sequence[str] = (),
    asked: str = EARNS,
) -> str:
    """A block for each pair of models, with a sentence for each dataset."""
    blocks: dict[str, list[tuple[str, str]]] = {}
    mixed = len({row["metric"] for row in comparisons}) > 1
    for row in comparisons:
        matched = (row["model"], row["against"]) in matched_pairs
        title = f"{row['model']} against {row['against']}{' (its matched control)' * matched}"
        name = row["dataset"] or f"mean of {len(row['datasets'])}" + f" ({row['metric']})" * mixed
        words = [sentence(row, margin), row.get("advice")]
        blocks.setdefault(title, []).append(
            (name + " (synthetic)" * (name in synthetic), " ".join(filter(None, words)))
        )
    heading = (
        f"{asked}\nDifferences in {metric}, with {100 - 200 * alpha:g}% intervals; "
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


def _sweep(name: Any, members: Mapping[str, Mapping[str, Any]], rows: pd.DataFrame) -> str:
    """A grid for each dataset, with the last option across it."""
    *down, across = next(iter(members.values()))
    grid: dict[tuple[str, ...], dict[str, str]] = {}
    for row in rows.itertuples():
        *place, value = map(str, members[row.model].values())
        cell = f"{row.difference:+.3f} {row.answer}{'*' if row.best else ''}"
        grid.setdefault((row.dataset, *place), {})[f"{across} {value}"] = cell
    columns = list(dict.fromkeys(column for cells in grid.values() for column in cells))
    body = [(*place, *map(cells.get, columns)) for place, cells in grid.items()]
    title = f"The sweep of {name}: leads over own controls; answers allow for picking the best (*)."
    table = text_table(["dataset", *down, *columns], body, 1 + len(down))
    notes = (fill(note, _WIDTH) for note in sweep_caution(rows.to_dict("records")))
    return "\n".join([title, table, *notes])


def _means(scores: Scores, summary: Sequence[Row]) -> Iterable[str]:
    """A table for each metric that some dataset is judged by."""
    tables: dict[str, list[Sequence[object]]] = {}
    for dataset, of_dataset in groupby(summary, lambda row: row["dataset"]):
        for at, row in enumerate(of_dataset):
            cells = ["ERROR", ""]
            if row["status"] == "ok":
                folds = scores.by_fold(dataset, row["model"], scores.metric_name(dataset))
                cells = [
                    f"{folds.mean():.3f}",
                    f"{folds.std(ddof=1):.3f}" if len(folds) > 1 else "",
                ]
            counts = row["n_parameters"], row["n_live_parameters"]
            line = ("" if at else dataset, row["model"], *cells, *counts)
            tables.setdefault(scores.metric(dataset).label, []).append(line)
    for label, rows in tables.items():
        yield text_table(
            ["dataset", "model", f"mean {label}", "std", "parameters", "live"], rows, 2
        )


def _notes(scores: Scores, summary: Sequence[Row]) -> Iterable[str]:
    if not scores.runs.empty:
        fewest = (
            scores.runs.groupby("dataset", sort=False)["n_validation_positives"]
            .min()
            .dropna()
            .astype(int)
        )
        for dataset, count in fewest.items():
            yield from threshold_caution(dataset, count)
    for row in summary:
        if row["status"] != "ok":
            yield f"{row['dataset']}, {row['model']}: did not finish; see {row['log']}"
