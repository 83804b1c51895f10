"""A finished study, as a notebook wants it."""

import html
import shutil
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from qverdict.config.settings import Study
from qverdict.errors import InputError, suggestion
from qverdict.findings.reproduction import read_record
from qverdict.learners import FittedRun
from qverdict.pipeline import artifacts
from qverdict.pipeline.jobs import Place
from qverdict.pipeline.memory import Memory, key_of
from qverdict.report import files as report
from qverdict.report.data import ReportData
from qverdict.report.names import CURVE_FOLDS
from qverdict.storage.files import PathLike, write_bytes
from qverdict.storage.layout import TABLES, Layout
from qverdict.storage.migrations import upgraded_predictions
from qverdict.storage.ownership import LEDGER, Ledger
from qverdict.storage.records import Record
from qverdict.storage.tables import as_frame, stacked
from qverdict.training.diagnosis import Attainment

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PREDICTIONS = (
    "predictions",
    "noise_predictions",
    "shot_predictions",
    "device_predictions",
    "curve_predictions",
)


class Results:
    """What `run_study` and `load_results` return. Printing it gives the answers.

    Attributes
    ----------
    study, record
        The settings, and the content of `record.json`.
    tables
        Every table that the study has, as frames. Each is also an attribute, such as
        `comparisons`, `summary`, `noise`, `calibration` or `learning_curves`.
    """

    def __init__(self, study: Study, record: Record, source: Memory | Layout) -> None:
        self.study, self.record, self._source = study, record, source
        found = {name: self._get(name) for name in TABLES}
        self.tables: dict[str, pd.DataFrame] = {
            name: table for name, table in found.items() if table is not None and len(table.columns)
        }

    def __getattr__(self, name: str) -> pd.DataFrame:
        tables = self.__dict__.get("tables", {})
        if name not in tables:
            raise AttributeError(f'This study has no table "{name}". {suggestion(name, tables)}')
        return tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self._get("verdicts"), self._get("stream_table")]))

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles and the notebook's leave each other alone.
        page = html.escape(report.page(self._report))
        return f'<iframe srcdoc="{page}" style="width:100%;height:40em;border:0"></iframe>'

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row of metrics for each dataset, fold, model and seed."""
        return pd.DataFrame(self.record["metrics"])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """What each run made of each validation and test row, under each `condition`."""
        version = self.record["format_version"]
        tables = [
            (upgraded_predictions(table), place._asdict())
            for artifact in (_PREDICTIONS if version > 1 else _PREDICTIONS[:1])
            for place in self._places()
            if (table := self._get(artifact, place)) is not None
        ]
        cells = dict.fromkeys((place.dataset, place.model) for place in self._places())
        for names in ({"dataset": dataset, "model": model} for dataset, model in cells):
            if (table := self._get("shift_predictions", None, **names)) is not None:
                tables.append((table, names))
        return as_frame(stacked(tables)).drop(columns=list(Attainment._fields), errors="ignore")

    @property
    def figures(self) -> list[str]:
        """The names that `plot` takes."""
        return report.figure_names(self._report)

    def plot(self, name: str = "differences") -> "Figure":
        """The Matplotlib figure of this `name`, one of `figures`, to restyle or save."""
        return report.plot(self._report, name)

    def run(self, dataset: str, model: str, fold: int = 0, seed: int = 0) -> FittedRun:
        """What `model` learned on this `fold` of `dataset`, from its `seed`-th initialisation."""
        place = Place(dataset, fold, model, seed)
        if place not in self._places():
            raise InputError(
                f"The study has no run of {model} on {dataset}, fold {fold}, seed {seed}."
            )
        if isinstance(self._source, Layout):
            return FittedRun.load(self._source.at(**_wildcards(place)).run)
        return self._source[key_of("run", _wildcards(place))]

    def final(self, dataset: str, model: str) -> FittedRun:
        """`model` refitted on all the rows of `dataset`: the one to predict new rows with."""
        at = {"dataset": dataset, "model": model}
        if isinstance(self._source, Layout):
            return FittedRun.load(self._source.at(**at).final_run)
        if key_of("final_run", at) not in self._source:
            raise InputError(f'The study has no model "{model}" on a dataset "{dataset}".')
        return self._source[key_of("final_run", at)]

    def save(self, folder: PathLike) -> None:
        """Write the tables, runs and report into a new or empty `folder`, for `load_results`."""
        target = Path(folder).expanduser()
        if target.exists() and (target.is_file() or any(target.iterdir())):
            raise InputError(
                f"{folder} is not an empty folder. Name a new one, so nothing is lost."
            )
        if isinstance(self._source, Layout):
            self._copy(Path(self._source.root), target)
            return
        for (artifact, at), value in self._source.items():
            # Only its own code can rebuild a user's module, so its predictions have to do.
            own_class = (
                isinstance(value, FittedRun) and value.learner.identity().get("key", "") is None
            )
            if artifact not in ("profile", "manifest") and not own_class:
                artifacts.write(artifact, value, Layout(target, **dict(at)))
        artifacts.write("report_files", report.report_files(self._report), Layout(target))

    @staticmethod
    def _copy(root: Path, target: Path) -> None:
        """Only qverdict's own files, where it is known which those are."""
        names = Ledger(root).files or {
            file.relative_to(root).as_posix() for file in root.rglob("*")
        }
        for name in (name for name in names if (root / name).is_file()):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(root / name, target / name)
        if (root / LEDGER).is_file():
            write_bytes((root / LEDGER).read_bytes(), target / LEDGER)

    @cached_property
    def _report(self) -> ReportData:
        first = (p for p in self._places() if p.fold < CURVE_FOLDS and not p.seed_index)
        found = ((self._get("history", place), place._asdict()) for place in first)
        histories = as_frame(stacked(each for each in found if each[0] is not None))
        return ReportData(self.study, self.record, self.tables | {"histories": histories})

    def _places(self) -> Iterator[Place]:
        return (Place(*(run[name] for name in Place._fields)) for run in self.record["metrics"])

    def _get(self, artifact: str, place: Place | None = None, **at: Any) -> Any:
        at = _wildcards(place) if place else at
        if isinstance(self._source, Memory):
            return self._source.get(key_of(artifact, at))
        paths = self._source.at(**at)
        return artifacts.read(artifact, paths) if Path(getattr(paths, artifact)).is_file() else None


def load_results(folder: PathLike) -> Results:
    """Open a finished study.

    Parameters
    ----------
    folder
        Its `output_dir`, or a folder that `Results.save` wrote.
    """
    path = Path(folder).expanduser()
    record = read_record(Layout(path).record)
    return Results(Study.recorded(record["study"]), record, Layout(path))


def _wildcards(place: Place) -> dict[str, Any]:
    return dict(zip(("dataset", "fold", "model", "seed"), place, strict=True))
