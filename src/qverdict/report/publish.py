"""Read a study's results, write its report, and take away the figures of an earlier study."""

from pathlib import Path

import pandas as pd

from qverdict.config.settings import Study
from qverdict.report.data import CURVE_FOLDS, ReportData
from qverdict.report.files import report_files
from qverdict.storage.files import atomic, read_json, write_json
from qverdict.storage.layout import Layout
from qverdict.storage.tables import read_arrow

_TEXT = ("dataset", "model", "against", "framework", "constraint", "error")
_TABLES = (
    *("noise", "noise_summary", "shots", "shifts", "constraints", "cost", "calibration"),
    *("calibration_differences", "reliability", "stream_runs", "stream_curves"),
)


def write_report(study: Study) -> None:
    """Write `report.html`, `figures/` and `summary.tex` from what is under its `output_dir`."""
    layout, files = Layout(study.output_dir), report_files(read_results(study))
    # The folder may hold the user's own figures too, so only those listed as ours are removed.
    earlier = read_json(layout.figure_list) if Path(layout.figure_list).is_file() else []
    for path in Path(layout.figures).glob("*.pdf"):
        if path.name in earlier:
            path.unlink()
    Path(layout.summary_tex).unlink(missing_ok=True)
    write_json([Path(name).name for name in files if name.endswith(".pdf")], layout.figure_list)
    for name, content in files.items():
        with atomic(Path(layout.root, name)) as scratch:
            scratch.write_bytes(content)


def read_results(study: Study) -> ReportData:
    layout, record = Layout(study.output_dir), None
    paths = {name: getattr(layout, name) for name in _TABLES}
    tables = {name: read_csv(path) for name, path in paths.items() if Path(path).is_file()}
    if study.datasets and Path(layout.record).is_file():
        record = read_json(layout.record)
        stored = {"protocol": "published"} | record["study"]
        if Study.checked(stored | {"output_dir": study.output_dir}) != study:
            record = None
    histories = [
        read_arrow(layout.at(dataset=dataset, fold=fold, model=model, seed=0).history)
        .to_pandas()
        .assign(dataset=dataset, model=model, fold=fold, seed_index=0)
        for dataset, model in ReportData(study, record).finished
        if study.models[model].trained_by_gradient
        for fold in study.folds[:CURVE_FOLDS]
    ]
    if histories:
        tables["histories"] = pd.concat(histories)
    return ReportData(study, record, tables)


def read_csv(path: str) -> pd.DataFrame:
    """The inverse of `write_table`. "NA" and "007" are names."""
    table = pd.read_csv(
        path, dtype=dict.fromkeys(_TEXT, str), keep_default_na=False, na_values=[""]
    )
    for column in table.columns.intersection(_TEXT):
        table[column] = table[column].str.replace(r"^'([=+\-@\t\r])", r"\1", regex=True)
    return table
