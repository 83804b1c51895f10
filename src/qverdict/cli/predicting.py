"""`qverdict predict`: a trained run's answers for the rows of a file."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from qverdict.data.cells import Markers
from qverdict.data.names import find_column
from qverdict.data.reading import Parser, open_path
from qverdict.errors import InputError
from qverdict.learners import FittedRun
from qverdict.storage.files import write_table


def predict_file(
    folder: Path, rows: Path, output: Path | None, copied: Sequence[str], trusted: Sequence[str]
) -> None:
    if output is not None:
        _check_output(output.expanduser(), [rows.expanduser(), *folder.glob("*")])
    run = FittedRun.load(folder, list(trusted))
    table = run.predict_table(rows).reset_index(names="row")
    if copied:
        beside = _as_written(rows, copied, [*run.preprocessor.numeric, *run.preprocessor.levels])
        beside = beside.rename(columns={name: f"input_{name}" for name in table})
        table = pd.concat([beside, table], axis="columns")
    if output is None:
        _print(table)
    else:
        write_table(table, output)
        print(f"Wrote {output}.", file=sys.stderr)


def _check_output(output: Path, inputs: list[Path]) -> None:
    if not output.exists():
        return
    if not output.is_file():
        raise InputError(f"--output: {output} is not a file. Name one, such as predictions.csv.")
    if any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"--output: {output} is an input, and would be lost. Name another file.")


def _as_written(rows: Path, columns: Sequence[str], features: list[str]) -> pd.DataFrame:
    """These columns as text, so that an ID such as 007 keeps its zeros."""
    source = open_path(rows, features)  # The features find the header and sheet that were scored.
    names = [find_column(source.names, column, f"--copy: {source.label}") for column in columns]
    return Parser(source, list(dict.fromkeys(names)), Markers(), verbatim=names).table()


def _print(table: pd.DataFrame) -> None:
    with TemporaryDirectory() as folder:
        write_table(table, path := Path(folder, "predictions.csv"))
        with path.open("rb") as written:
            shutil.copyfileobj(written, sys.stdout.buffer)
