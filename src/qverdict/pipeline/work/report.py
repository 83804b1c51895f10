"""The page that people read, and the calibration control."""

from functools import partial

import pandas as pd
import pyarrow as pa
import torch

from qverdict.config.settings import Study
from qverdict.evaluate import control
from qverdict.pipeline.execution import Gathered, Outputs
from qverdict.pipeline.forks import can_fork, in_forks
from qverdict.pipeline.jobs import Place
from qverdict.pipeline.memory import one_thread
from qverdict.report.data import ReportData
from qverdict.report.files import control_pdf, report_files
from qverdict.storage.records import Record


def report(
    at: Place,
    study: Study,
    record: Record,
    history: Gathered[pa.Table],
    **tables: pd.DataFrame | None,
) -> Outputs:
    tables["histories"] = history.frame(*Place._fields)
    made = {name: table for name, table in tables.items() if table is not None and len(table)}
    share = partial(in_forks, n_forks=torch.get_num_threads() if can_fork() else 1)
    with one_thread():
        return {"report_files": report_files(ReportData(study, record, made), share)}


def calibration_control(at: Place) -> Outputs:
    record, metrics, curves = control.calibration_control()
    figure = control_pdf(curves, record["temperature"])
    return {"control_record": record, "control_metrics": metrics, "control_figure": figure}
