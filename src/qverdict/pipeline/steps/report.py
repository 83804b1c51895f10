"""The page that people read, and the calibration control."""

from qverdict.evaluate import control
from qverdict.pipeline.jobs import Job, Jobs
from qverdict.report.files import control_pdf
from qverdict.report.publish import write_report
from qverdict.storage.files import atomic, write_json, write_table
from qverdict.storage.layout import FORMAT_VERSION


def report(job: Job, jobs: Jobs) -> None:
    write_report(jobs.study)


def calibration_control(job: Job, jobs: Jobs) -> None:
    record, metrics, curves = control.calibration_control()
    write_json({"format_version": FORMAT_VERSION, **record}, job.paths.control_record)
    write_table(metrics, job.paths.control_metrics)
    with atomic(job.paths.control_figure) as scratch:
        scratch.write_bytes(control_pdf(curves, record["temperature"]))
