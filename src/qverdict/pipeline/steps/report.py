"""The page that people read, and the calibration control."""

from qverdict.evaluate import control
from qverdict.pipeline.jobs import Job, Jobs
from qverdict.report.figures.reliability import control_reliability
from qverdict.report.publish import write_pdf, write_report
from qverdict.storage.files import write_json, write_table
from qverdict.storage.layout import FORMAT_VERSION


def report(job: Job, jobs: Jobs) -> None:
    write_report(jobs.study)


def calibration_control(job: Job, jobs: Jobs) -> None:
    record, metrics, curves = control.calibration_control()
    write_json({"format_version": FORMAT_VERSION, **record}, job.paths.control_record)
    write_table(metrics, job.paths.control_metrics)
    figure = control_reliability(curves.to_dict("records"), record["temperature"])
    write_pdf(figure, job.paths.control_figure)
