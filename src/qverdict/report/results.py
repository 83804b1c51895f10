"""A study's result files, as far as they belong to that study."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from qverdict.config.settings import Study
from qverdict.storage.files import read_json
from qverdict.storage.layout import Layout
from qverdict.storage.tables import read_arrow

Row = dict[str, Any]

_TEXT = ("dataset", "model", "against", "framework", "constraint", "error")
_NO_RECORD: Row = {"summary": [], "comparisons": [], "metrics": [], "datasets": {}, "models": {}}
_CURVES_PER_MODEL = 10


def grouped(rows: Iterable[Row], *keys: str) -> dict[Any, list[Row]]:
    """By one key's value or by a tuple of several, in order of appearance."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        label = row[keys[0]] if len(keys) == 1 else tuple(row[key] for key in keys)
        groups.setdefault(label, []).append(row)
    return groups


def read_csv(path: str) -> pd.DataFrame:
    """The inverse of `write_table`; empty if there is no such file. "NA" and "007" are names."""
    if not Path(path).is_file():
        return pd.DataFrame()
    table = pd.read_csv(
        path,
        dtype=dict.fromkeys(_TEXT, str),
        keep_default_na=False,
        na_values=[""],
    )
    for column in table.columns.intersection(_TEXT):
        table[column] = table[column].str.replace(r"^'([=+\-@\t\r])", r"\1", regex=True)
    return table


class Results:
    def __init__(self, study: Study) -> None:
        self.study, self.layout = study, Layout(study.output_dir)
        self.record = self._record()
        self.summary: list[Row] = self.record["summary"]
        self.comparisons: list[Row] = self.record["comparisons"]
        self.finished = {(r["dataset"], r["model"]): r for r in self.summary if r["status"] == "ok"}

    def table(self, name: str) -> list[Row]:
        """The rows of the CSV that the layout calls `name`, for the models that finished."""
        rows = read_csv(getattr(self.layout, name)).to_dict("records") if self.finished else []
        return [row for row in rows if (row["dataset"], row["model"]) in self.finished]

    @cached_property
    def histories(self) -> dict[tuple[str, str], list[dict[str, list[float]]]]:
        """Of each model trained in epochs, the first seed of the first few folds."""
        columns = ["train_loss", "validation_mcc"]
        return {
            (dataset, model): [
                read_arrow(
                    self.layout.at(dataset=dataset, fold=fold, model=model, seed=0).history, columns
                ).to_pydict()
                for fold in self.curve_folds
            ]
            for dataset, model in self.finished
            if self.study.models[model].trained_by_gradient
        }

    @property
    def curve_folds(self) -> range:
        return self.study.folds[:_CURVES_PER_MODEL]

    @cached_property
    def stream_runs(self) -> list[Row]:
        return self._of_streams(self.layout.stream_runs, "framework").to_dict("records")

    @cached_property
    def stream_curves(self) -> pd.DataFrame:
        return self._of_streams(self.layout.stream_curves, "model")

    def _of_streams(self, path: str, model: str) -> pd.DataFrame:
        section = self.study.streams
        if section is None or (table := read_csv(path)).empty:
            return pd.DataFrame()
        return table[table["dataset"].isin(section.sources) & table[model].isin(section.models)]

    def _record(self) -> dict[str, Any]:
        """It holds the rows of summary.csv and comparisons.csv, and says whose they are."""
        if self.study.datasets and Path(self.layout.record).is_file():
            record = read_json(self.layout.record)
            stored = {"protocol": "published"} | record["study"]
            if stored == self.study.model_dump(mode="json", exclude={"output_dir"}):
                return record
        return _NO_RECORD
