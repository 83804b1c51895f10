"""The page that people read, and the calibration control."""

from qverdict.study.jobs import Job, Jobs


def report(job: Job, jobs: Jobs) -> None:
    from qverdict.storage.files import write_text

    write_text("", job.paths.report)
