"""All that a report is made from, as values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from qverdict.arrays import Floats
from qverdict.config.models import Control, Derived
from qverdict.config.settings import Study
from qverdict.report.formats import span
from qverdict.report.style import Style, styles
from qverdict.storage.records import Record, Row
from qverdict.tasks import TASKS


def grouped(rows: Iterable[Row], *keys: str) -> dict[Any, list[Row]]:
    """By one key's value or by a tuple of several, in order of appearance."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        label = row[keys[0]] if len(keys) == 1 else tuple(row[key] for key in keys)
        groups.setdefault(label, []).append(row)
    return groups


def columns_of(rows: Sequence[Row], *keys: str) -> Floats:
    """An array for each key, with NaN where a row lacks it."""
    return np.array([[row.get(key) for row in rows] for key in keys], float)


def outcome(row: Row) -> str:
    """A comparison's answer. Results from release 0.1 have only a verdict."""
    word = row.get("answer", row["verdict"])
    return word if isinstance(word, str) else "failed"


def _marked(rows: Iterable[Row], models: Mapping[str, object]) -> list[Row]:
    """With `matched`, for a hybrid against its own control, and `pair`, the names to show."""
    pairs = {(model.of, name) for name, model in models.items() if isinstance(model, Control)}
    return [
        row | {"matched": (pair := (row["model"], row["against"])) in pairs, "pair": pair}
        for row in rows
    ]


@dataclass(frozen=True)
class ReportData:
    """A study and its results.

    Parameters
    ----------
    study
        The settings.
    record
        The content of this study's `record.json`, or None if there is none.
    tables
        The result tables under their names in `storage.layout`, and `histories`: a row for each
        dataset, model, fold, seed_index and epoch. A table that does not exist is left out.
    """

    study: Study
    record: Record | None = None
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def recorded(self, key: str) -> Any:
        """A part of the record; empty if there is no such part."""
        return (self.record and self.record.get(key)) or {}

    @property
    def summary(self) -> list[Row]:
        return list(self.recorded("summary"))

    def task(self, dataset: str) -> str:
        return self.recorded("datasets").get(dataset, {}).get("task", "binary")

    @property
    def tasks(self) -> set[str]:
        return set(map(self.task, self.study.datasets))

    def metric(self, dataset: str) -> str:
        """The one that its verdicts rest on."""
        return self.study.metric_for(self.task(dataset))

    def label(self, *datasets: str) -> str:
        """Of that metric, on these datasets or else on all."""
        found = (
            TASKS[self.task(d)].metrics[self.metric(d)] for d in datasets or self.study.datasets
        )
        return " or ".join(dict.fromkeys(metric.label for metric in found))

    @cached_property
    def fold_scores(self) -> dict[tuple[str, str], Floats]:
        """That metric on each fold, averaged over seeds, by dataset and model."""
        cells = grouped(self.recorded("metrics"), "dataset", "model")
        folds = {cell: grouped(cells[cell], "fold").values() for cell in self.finished}
        return {
            cell: np.array([columns_of(seeds, self.metric(cell[0])).mean() for seeds in each])
            for cell, each in folds.items()
        }

    @property
    def folds(self) -> str:
        """How many there are, in words: large tables get fewer repeats."""
        counts = span(row["n_folds"] for row in self.finished.values()) or "0"
        return f"{counts} fold" + "s" * (counts != "1")

    @property
    def level(self) -> str:
        """Of the intervals of differences."""
        return f"{100 - 200 * self.study.alpha:g}%"

    @property
    def synthetic(self) -> set[str]:
        return {name for name, facts in self.recorded("datasets").items() if facts.get("synthetic")}

    @cached_property
    def members(self) -> list[Row]:
        """The rows of the sweeps' table."""
        return self.tables.get("sweep", pd.DataFrame()).to_dict("records")

    def shows(self, dataset: str, *names: str) -> bool:
        """Outside its own section, a sweep is its best member, with its control and twins."""
        hybrids = (getattr(self.study.models[name], "of", name) for name in names)
        return self._beaten.isdisjoint((dataset, hybrid) for hybrid in hybrids)

    @cached_property
    def _beaten(self) -> set[tuple[str, str]]:
        return {(row["dataset"], row["model"]) for row in self.members if not row["best"]}

    @cached_property
    def looks(self) -> dict[str, Style]:
        shown = {model for _, model in self.finished}
        return styles([name for name in self.study.models if name in shown])

    @cached_property
    def comparisons(self) -> list[Row]:
        """A sweep's best members share a name, and have the intervals that allow for the choice."""
        rows = _marked(self.recorded("comparisons"), self.study.models)
        rows = [row for row in rows if self.shows(row["dataset"], *row["pair"])]
        members = grouped(self.members, "dataset", "model")
        for row in rows:
            for best in members.get((row["dataset"], row["model"]), []):
                other = self.study.models[row["against"]]
                against = f"its {other.kind}" if isinstance(other, Derived) else row["against"]
                row["pair"] = f"the best of {best['sweep']}", against
                row |= {end: best[end] for end in ("ci_low", "ci_high") if row["matched"]}
        return rows

    @cached_property
    def stream_comparisons(self) -> list[Row]:
        rows = self.of_streams("stream_comparisons").to_dict("records")
        return _marked(rows, self.study.streams.models) if self.study.streams else []

    def paired(self, name: str) -> list[Row]:
        """`rows` of a table that sets one model against another."""
        return _marked(self.rows(name), self.study.models)

    @cached_property
    def finished(self) -> dict[tuple[str, str], Row]:
        """The summary of each dataset and model that is shown, and whose runs all ended."""
        cells = {(r["dataset"], r["model"]): r for r in self.summary if r["status"] == "ok"}
        return {cell: row for cell, row in cells.items() if self.shows(*cell)}

    def rows(self, name: str) -> list[Row]:
        """The rows of a table, for the models that finished."""
        if (table := self.tables.get(name, pd.DataFrame())).empty:
            return []
        cells = zip(table["dataset"], table["model"], strict=True)
        return table[[cell in self.finished for cell in cells]].to_dict("records")

    @cached_property
    def stream_runs(self) -> list[Row]:
        return self.of_streams("stream_runs", "framework").to_dict("records")

    def of_streams(self, name: str, model: str = "model") -> pd.DataFrame:
        """A table of the streams, as far as it is about those that the study names."""
        section, table = self.study.streams, self.tables.get(name, pd.DataFrame())
        if section is None or table.empty:
            return pd.DataFrame()
        return table[table["dataset"].isin(section.sources) & table[model].isin(section.models)]
