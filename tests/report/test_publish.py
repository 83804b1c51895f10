"""What the report holds, for whole, failed and changed studies."""

import json
import re
from pathlib import Path

import pandas as pd
from qverdict.report.publish import read_csv, write_report

from qverdict.config.settings import Study
from qverdict.pipeline.jobs import Jobs
from qverdict.pipeline.steps import aggregate
from qverdict.storage.files import write_table


def published(study):
    write_report(study)
    return Path(study.output_dir, "report.html").read_text(encoding="utf-8")


def sections(page):
    return re.findall(r'<section id="(\w+)"', page)


def pdfs(study):
    return {path.stem for path in Path(study.output_dir, "figures").glob("*.pdf")}


def changed(study, **settings):
    return Study.checked(study.model_dump() | settings)


def salvaged(study, failed):
    """The page after the jobs with these stamps have failed, by way of the real aggregation."""
    for stamp in Path(study.output_dir).glob(failed):
        stamp.unlink()
    jobs = Jobs(study)
    aggregate.summary(jobs.summary(), jobs)
    aggregate.tables(jobs.tables(), jobs)
    return published(study)


def test_a_whole_study_has_every_section_and_a_pdf_for_each_figure(study):
    page = Path(study.output_dir, "report.html").read_text(encoding="utf-8")
    assert " ".join(sections(page)) == (
        "answer differences scores ranks noise shots calibration shifts constraints cost "
        "learning streams circuit data methods"
    )
    assert pdfs(study) == set(re.findall(r'<figure id="figure-([^"]+)"', page))
    assert "state preparation is noise-free" in page
    assert r"a\_b" in Path(study.output_dir, "summary.tex").read_text(encoding="utf-8")


def test_the_same_results_give_the_same_bytes(study, finished):
    write_report(study)
    for path in [finished / "report.html", *(finished / "figures").iterdir()]:
        assert Path(study.output_dir, path.relative_to(finished)).read_bytes() == path.read_bytes()


def test_what_a_study_no_longer_asks_for_is_gone_and_the_users_own_figure_stays(study):
    Path(study.output_dir, "figures", "mine.pdf").write_text("mine")
    fewer = changed(study, noise_levels=[], shots=[], streams=None)
    jobs = Jobs(fewer)
    aggregate.summary(jobs.summary(), jobs)  # noise.csv and the streams' files are still there
    assert {"noise", "shots", "streams", "failures"}.isdisjoint(sections(published(fewer)))
    assert {"noise", "shots", "stream_accuracy"}.isdisjoint(pdfs(study))
    assert {"mine", "folds"} <= pdfs(study)


def test_streams_alone_show_nothing_of_an_earlier_studys_datasets(study):
    page = published(changed(study, datasets={}, constraints=[]))
    assert sections(page) == ["streams", "methods"]
    assert all(name.startswith("stream_") for name in pdfs(study))
    assert not Path(study.output_dir, "summary.tex").exists()


def test_the_record_of_another_study_is_not_shown(study):
    page = published(changed(study, lr=0.5, streams=None))
    assert sections(page) == ["failures", "methods"]
    assert "<figure" not in page


def test_a_failed_run_is_named_first_and_the_rest_is_shown(study):
    page = salvaged(study, "runs/NA/1/a_b/0/*.job")
    assert sections(page)[0] == "failures"
    assert "NA: a_b did not finish" in page and "logs/train/NA/1/a_b/0.log" in page
    assert "logs/calibrate" not in page
    assert "some of its runs failed" in page and "<td>ERROR</td>" in page
    assert {"differences", "folds", "noise"} <= pdfs(study)


def test_a_study_whose_runs_all_failed_still_has_a_page(study):
    page = salvaged(study, "runs/*/*/*/*/train.job")
    assert sections(page) == [
        "failures", "answer", "differences", "scores", "streams", "data", "methods",
    ]  # fmt: skip


def test_a_failed_sweep_is_named(study):
    assert "007: some noise results are missing" in salvaged(study, "runs/007/0/a_b/0/noise.job")


def test_a_failed_stream_run_is_named_and_left_out(study):
    path = Path(study.output_dir, "streams", "runs.csv")
    runs = pd.read_csv(path).assign(error=["Traceback\nValueError: <b>", None])
    write_table(runs, path)
    page = published(study)
    assert "phishing: bayes did not finish. ValueError: &lt;b&gt;" in page
    assert "0 + 1 ERROR" in page and f"<td>{runs['accuracy'][0]:.3f}</td>" not in page


def test_names_come_back_from_a_csv_as_they_went_in(tmp_path, hostile):
    names = [*hostile, "NA", "007", "nan", "@a", "'quoted'"]
    write_table(pd.DataFrame({"dataset": names}), tmp_path / "names.csv")
    assert list(read_csv(tmp_path / "names.csv")["dataset"]) == names


def test_the_calibration_control_writes_the_known_answer(finished):
    folder = finished / "calibration_control"
    assert json.loads((folder / "record.json").read_text())["temperature"] == 2.635
    metrics = pd.read_csv(folder / "metrics.csv", index_col="method")
    assert list(metrics["brier"].round(6)) == [0.194614, 0.174826]
    assert (folder / "reliability.pdf").read_bytes().startswith(b"%PDF")
