"""All that a report is made from, as values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from qverdict.config.models import Control
from qverdict.config.settings import Study
from qverdict.report.formats import span
from qverdict.tasks import BINARY

Row = dict[str, Any]


def grouped(rows: Iterable[Row], *keys: str) -> dict[Any, list[Row]]:
    """By one key's value or by a tuple of several, in order of appearance."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        label = row[keys[0]] if len(keys) == 1 else tuple(row[key] for key in keys)
        groups.setdefault(label, []).append(row)
    return groups


def outcome(row: Row) -> str:
    """A comparison's answer. Results from release 0.1 have only a verdict."""
    word = row.get("answer", row["verdict"])
    return word if isinstance(word, str) else "failed"


def _marked(rows: Iterable[Row], models: Mapping[str, object]) -> list[Row]:
    """With `matched`, for whether a row sets a hybrid against its own control."""
    pairs = {(model.of, name) for name, model in models.items() if isinstance(model, Control)}
    return [row | {"matched": (row["model"], row["against"]) in pairs} for row in rows]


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
    record: Mapping[str, Any] | None = None
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def recorded(self, key: str) -> Any:
        """A part of the record; empty if there is no such part."""
        return (self.record or {}).get(key) or {}

    @property
    def summary(self) -> list[Row]:
        return list(self.recorded("summary"))

    @property
    def metric_label(self) -> str:
        return BINARY.metrics[self.study.metric].label

    @property
    def folds(self) -> str:
        """How many there are, in words: large tables get fewer repeats."""
        return f"{span(row['n_folds'] for row in self.finished.values()) or 0} folds"

    @property
    def level(self) -> str:
        """Of the intervals of differences."""
        return f"{100 - 200 * self.study.alpha:g}%"

    @property
    def synthetic(self) -> set[str]:
        return {name for name, facts in self.recorded("datasets").items() if facts.get("synthetic")}

    @cached_property
    def comparisons(self) -> list[Row]:
        return _marked(self.recorded("comparisons"), self.study.models)

    @cached_property
    def stream_comparisons(self) -> list[Row]:
        rows = self.of_streams("stream_comparisons").to_dict("records")
        return _marked(rows, self.study.streams.models) if self.study.streams else []

    def paired(self, name: str) -> list[Row]:
        """`rows` of a table that sets one model against another."""
        return _marked(self.rows(name), self.study.models)

    @cached_property
    def finished(self) -> dict[tuple[str, str], Row]:
        """The summary of each dataset and model whose runs all ended."""
        return {(r["dataset"], r["model"]): r for r in self.summary if r["status"] == "ok"}

    def rows(self, name: str) -> list[Row]:
        """The rows of a table, for the models that finished."""
        rows = self.tables[name].to_dict("records") if name in self.tables else []
        return [row for row in rows if (row["dataset"], row["model"]) in self.finished]

    @cached_property
    def stream_runs(self) -> list[Row]:
        return self.of_streams("stream_runs", "framework").to_dict("records")

    def of_streams(self, name: str, model: str = "model") -> pd.DataFrame:
        """A table of the streams, as far as it is about those that the study names."""
        section, table = self.study.streams, self.tables.get(name, pd.DataFrame())
        if section is None or table.empty:
            return pd.DataFrame()
        return table[table["dataset"].isin(section.sources) & table[model].isin(section.models)]
