"""`qverdict predict`: a trained run's answers for the rows of a file."""

import re
import shutil
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from qverdict.config.models import KINDS
from qverdict.data import TableFile
from qverdict.errors import InputError, suggestion
from qverdict.findings.reproduction import read_record
from qverdict.learners import FittedRun
from qverdict.storage.files import read_table, write_table
from qverdict.storage.layout import Layout


def find_run(folder: Path, dataset: str | None, model: str | None) -> Path:
    """A run's own folder or, among a study's results, that of a model fitted on all rows."""
    layout = Layout(folder := folder.expanduser())
    if not Path(layout.record).exists():
        if dataset or model:
            raise InputError(
                f"--dataset and --model go with a finished study's results, and {folder} holds no "
                "record.json."
            )
        return folder
    study = read_record(folder)["study"]
    datasets, models = list(study["datasets"]), study["models"]
    if not datasets:
        raise InputError(
            f"{folder} holds a study of streams, which keeps no model to predict with."
        )
    if dataset is None and len(datasets) > 1:
        raise InputError(f"{folder} has several datasets. Add --dataset: {', '.join(datasets)}.")
    quantum = (n for n, m in models.items() if m["kind"] in KINDS and KINDS[m["kind"]].has_control)
    dataset = dataset or datasets[0]
    if model is None and study.get("sweeps") and Path(layout.sweep).is_file():
        sweep = read_table(layout.sweep)
        model = next(iter(sweep["model"][sweep["best"] & (sweep["dataset"] == dataset)]), None)
    model = model or next(quantum, next(iter(models)))
    for option, name, known in (("dataset", dataset, datasets), ("model", model, list(models))):
        if name not in known:
            raise InputError(f'--{option}: {folder} has no "{name}". {suggestion(name, known)}')
    layout = layout.at(dataset=dataset, model=model, fold=0, seed=0)
    final = Path(layout.final_run)
    if not final.is_dir():
        raise InputError(
            f"{folder} holds no model fitted on all rows. Run its study again to add one, or give "
            f"a run's folder, such as {layout.run}."
        )
    print(f"Predicting with {final}.", file=sys.stderr)
    return final


def predict_file(
    folder: Path,
    rows: TableFile,
    output: Path | None,
    overwrite: bool,
    copied: Sequence[str],
    trusted: Sequence[str],
) -> None:
    if output is not None:
        _check_output(output.expanduser(), [Path(rows).expanduser(), *folder.glob("*")], overwrite)
    try:
        run = FittedRun.load(folder, list(trusted))
        with warnings.catch_warnings(record=True) as reported:
            table = run.predict_table(rows).reset_index(names="row")
    except InputError as error:
        raise InputError(_as_options(str(error))) from None
    for warning in reported:
        print(warning.message, file=sys.stderr)
    if copied:
        beside = run.preprocessor.open(rows).as_written(copied, f"--copy: {rows.path}")
        beside = beside.rename(columns={name: f"input_{name}" for name in table})
        table = pd.concat([beside, table], axis="columns")
    if output is None:
        _print(table)
    else:
        write_table(table, output)
        print(f"Wrote {output}.", file=sys.stderr)


def _check_output(output: Path, inputs: list[Path], overwrite: bool) -> None:
    if not output.exists():
        return
    if not output.is_file():
        raise InputError(f"--output: {output} is not a file. Name one, such as predictions.csv.")
    if any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"--output: {output} is an input, and would be lost. Name another file.")
    if not overwrite:
        raise InputError(f"--output: {output} exists. Name another file, or add --overwrite.")


def _as_options(message: str) -> str:
    """Messages name Python's arguments, which this user knows as options."""
    message = re.sub(r"`(encoding|separator|decimal)`", r"--\1", message)
    return re.sub(
        r"trusted=\[(.*?)\]",
        lambda listed: " ".join(f"--trust {name}" for name in re.findall(r"[\w.]+", listed[1])),
        message,
    )


def _print(table: pd.DataFrame) -> None:
    with TemporaryDirectory() as folder:
        write_table(table, path := Path(folder, "predictions.csv"))
        with path.open("rb") as written:
            shutil.copyfileobj(written, sys.stdout.buffer)
