"""All that a report is made from, as values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from qverdict.config.settings import Study

Row = dict[str, Any]

CURVE_FOLDS = 10
"""Curves by epoch rest on the first seed of this many folds; `histories` needs no more."""


def grouped(rows: Iterable[Row], *keys: str) -> dict[Any, list[Row]]:
    """By one key's value or by a tuple of several, in order of appearance."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        label = row[keys[0]] if len(keys) == 1 else tuple(row[key] for key in keys)
        groups.setdefault(label, []).append(row)
    return groups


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
        The result tables under their names in `storage.Layout`, and `histories`: a row for each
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
    def comparisons(self) -> list[Row]:
        return list(self.recorded("comparisons"))

    @cached_property
    def finished(self) -> dict[tuple[str, str], Row]:
        """The summary of each dataset and model whose runs all ended."""
        return {(r["dataset"], r["model"]): r for r in self.summary if r["status"] == "ok"}

    def rows(self, name: str) -> list[Row]:
        """The rows of a table, for the models that finished."""
        rows = self.tables[name].to_dict("records") if name in self.tables else []
        return [row for row in rows if (row["dataset"], row["model"]) in self.finished]

    @cached_property
    def histories(self) -> dict[tuple[str, str], list[dict[str, list[float]]]]:
        table, found = self.tables.get("histories", pd.DataFrame()), {}
        if not table.empty:
            table = table[(table["fold"] < CURVE_FOLDS) & (table["seed_index"] == 0)]
            for cell, runs in table.groupby(["dataset", "model"], sort=False):
                found[cell] = [run.to_dict("list") for _, run in runs.groupby("fold")]
        return {cell: found[cell] for cell in self.finished if cell in found}

    @cached_property
    def stream_runs(self) -> list[Row]:
        return self.of_streams("stream_runs", "framework").to_dict("records")

    def of_streams(self, name: str, model: str = "model") -> pd.DataFrame:
        """A table of the streams, as far as it is about those that the study names."""
        section, table = self.study.streams, self.tables.get(name, pd.DataFrame())
        if section is None or table.empty:
            return pd.DataFrame()
        return table[table["dataset"].isin(section.sources) & table[model].isin(section.models)]
