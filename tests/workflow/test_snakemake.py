"""Snakemake's own options, as its users know them."""

import contextlib
import json
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from types import SimpleNamespace

import pytest

from qverdict.config.settings import Study
from qverdict.launch import environment
from qverdict.pipeline.jobs import Jobs
from qverdict.pipeline.steps import STEPS

ROOT = Path(__file__).parents[2]
AFTER_TRAINING = {"summary": 1, "collect": 1, "report": 1}
BAYES = {"kind": "sklearn", "estimator": "sklearn.naive_bayes.GaussianNB"}
# It makes an environment whose Python is ours, and notes each time that it is started.
CONDA = f"""#!/bin/sh
case "$1" in
--version) echo conda 25.1.0 ;;
info) echo '{{"platform": "linux-64", "conda_prefix": "/none"}}' ;;
config) echo '{{"get": {{"channel_priority": "strict"}}}}' ;;
env) for prefix; do :; done
     mkdir -p "$prefix/bin"
     printf '#!/bin/sh\\necho "$2" >> started\\nexec "{sys.executable}" "$@"' > "$prefix/bin/python"
     chmod +x "$prefix/bin/python" ;;
esac
"""
HOST = f"""
rule everything:
    input: "lines.txt"

rule table:
    input: "raw.csv"
    output: "made.csv"
    shell: "cp {{input}} {{output}}"

module verdict:
    snakefile: {str(ROOT / "Snakefile")!r}
    config: config

use rule * from verdict as verdict_*

use rule train from verdict as verdict_train with:
    priority: 1

rule count:
    input: "results/summary.csv"
    output: "lines.txt"
    shell: "wc -l < {{input}} > {{output}}"
"""


def test_the_rules_read_and_make_what_the_steps_declare(project, imbalanced):
    project.add_table("table", *imbalanced())
    (project.folder / "mine.py").touch()
    own = {"kind": "serial", "circuit": "mine.py:mine", "weight_shapes": {"weights": [1]}}
    project.study |= {
        "models": {
            "hybrid": {"kind": "serial"},
            "own": own,
            "bayes": BAYES,
            "k": {"kind": "kernel"},
        },
        "noise_models": {"chip": {"two_qubit": 0.01}},
        "tuning": {"search_spaces": {"hybrid": {"n_layers": [1, 2]}}},
        "n_splits": 2,
        "noise_levels": [0.1],
        "shots": [10],
        "train_sizes": [50],
        "shifts": [{"kind": "gaussian", "strength": 1}],
        "constraints": [{"dataset": "table", "flip": ["x0"]}],
        "streams": {"datasets": {"rows": {"path": "table.csv", "target": "y"}}},
    }
    output = project.snakemake("all", "plan", "calibration_control", "-n").stdout
    shown = re.findall(r"^rule (\w+):\n +input: (.*)\n +output: (.*)\n", output, re.M)
    with contextlib.chdir(project.folder):
        jobs = Jobs(Study.checked(project.study))
        wanted = [*jobs.whole_study(), jobs("plan"), jobs("calibration_control")]
    declared = {job.stamp_file: job for job in wanted}
    assert {rule for rule, _, _ in shown} == set(STEPS)
    assert len(shown) == len(declared)
    for rule, *lists in shown:
        inputs, outputs = ({word.split()[0] for word in files.split(", ")} for files in lists)
        (stamp,) = (file for file in outputs if file.endswith(".job"))
        job = declared[stamp]
        reads = [*jobs.stamps.named_files(job), *chain(*map(job.input_files, job.inputs))]
        # Only some jobs of a rule make these, so it cannot promise them.
        kept = set(
            filter(re.compile("/circuit.py|/final/.*/trials").search, reads + job.output_files)
        )
        due = {file for file in inputs if file.endswith((".job", "/study.json"))}
        assert rule == job.step
        assert inputs - due == set(reads) - kept
        assert outputs - {stamp} == set(job.output_files) - kept


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--forcerun", "train"], {"train": 12, "cost": 6, "calibrate": 6} | AFTER_TRAINING),
        (
            ["--forcerun", "results/folds/first/1/test.parquet"],
            {"fold": 1, "train": 3, "cost": 3, "calibrate": 3} | AFTER_TRAINING,
        ),
        (["summary", "all", "--force"], {"summary": 1, "report": 1}),
        (["--forcerun", "split", "--until", "fold"], {"split": 4, "fold": 4}),
    ],
    ids=["rule", "file", "target", "until"],
)
def test_a_forced_job_takes_along_all_that_follows_it(copy, arguments, expected):
    assert copy.pending(*arguments) == expected


def test_touch_takes_results_for_current_but_invents_none(copy):
    before = copy.numbers()
    copy.study["lr"] = 0.02
    copy.snakemake("--touch")
    assert copy.pending() == {}
    assert copy.numbers() == before
    copy.study["n_seeds"] = 2
    assert "Not touched" in copy.snakemake("--touch").stdout
    assert copy.pending()["train"] == 12


def test_the_summary_says_which_files_are_to_be_made_again(copy):
    copy.study["models"]["hybrid"]["n_layers"] = 2
    before = copy.contents()
    rows = [line.split("\t") for line in copy.snakemake("--detailed-summary").stdout.splitlines()]
    plans = {row[0].removeprefix("results/"): row[-1] for row in rows}
    assert plans["runs/first/0/logistic/0/metrics.parquet"] == "no update"
    for file in ("runs/first/0/hybrid/0/metrics.parquet", "figures/folds.pdf"):
        assert plans[file] == "update pending"
    assert copy.contents() == before


def test_the_graphs_show_what_is_made_from_what(copy):
    copy.study["noise_levels"] = [0.1]
    graph = copy.snakemake("--dag").stdout
    rules = dict(re.findall(r'(\d+)\[label = "(\w+)', graph))
    edges = {(rules[a], rules[b]) for a, b in re.findall(r"(\d+) -> (\d+)", graph)}
    assert {before for before, after in edges if after == "noise"} == {"train", "fold"}
    assert len(re.findall(r'label = "train.*dashed', graph)) == 12  # Dashed jobs are done.
    assert not re.findall(r'label = "noise.*dashed', graph)
    files = copy.snakemake("--filegraph").stdout
    assert all(name in files for name in ("validation.parquet", "figures/noise.pdf"))


def test_snakemakes_report_holds_the_page_the_tables_and_the_figures(copy):
    copy.snakemake("--report", "all.zip")
    with zipfile.ZipFile(copy.folder / "all.zip") as archive:
        names = {Path(name).name for name in archive.namelist()}
    assert {"summary.csv", "comparisons.csv", "folds.pdf", "report.html"} < names


def test_the_linter_finds_nothing(copy):
    assert "in a good condition" in copy.snakemake("--lint").stdout


def test_with_conda_jobs_run_in_the_pinned_environment(project, imbalanced):
    (conda := project.folder / "conda").write_text(CONDA)
    conda.chmod(0o755)
    project.env["PATH"] = f"{project.folder}:/usr/bin:/bin"
    project.add_table("table", *imbalanced())
    pins = environment.pins(ROOT / "workflow/envs/jobs.yaml").versions
    if pins["pandas"] != version("pandas"):
        pytest.skip("This environment stands in for the pinned one, and has other versions.")
    project.snakemake("datasets", "--sdm", "conda")
    assert (project.folder / "started").read_text().split() == ["qverdict.launch.server"]
    stamp = json.loads((project.results / "datasets/table/dataset.job").read_text())
    assert stamp["versions"].items() <= pins.items()


def test_the_environment_is_shown_qverdict_and_the_versions_that_the_record_names(tmp_path):
    job = SimpleNamespace(conda_env=SimpleNamespace(address=tmp_path))
    path = environment.of_conda(job, tmp_path).env["PYTHONPATH"].split(":")[0]
    code = "import qverdict.storage.versions as v; print(*v.installed('snakemake').values())"
    said = subprocess.check_output([sys.executable, "-SPc", code], env={"PYTHONPATH": path})
    assert said.decode().split()[1:] == [version("qverdict"), version("snakemake")]


def test_the_environment_pins_every_library_that_jobs_need_as_it_is_tested():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    tested = (ROOT / "envs/constraints.txt").read_text().lower().replace("_", "-").splitlines()
    pins = environment.pins(ROOT / "workflow/envs/jobs.yaml").versions
    assert {*pins, "snakemake", "typer"} == {re.match(r"[\w-]+", each)[0] for each in needed}
    assert {f"{name}=={pin}" for name, pin in pins.items()} < set(tested)


def test_as_a_module_it_sits_between_the_importers_own_rules(project, imbalanced):
    project.snakefile = project.folder / "Snakefile"
    project.snakefile.write_text(HOST)
    project.study |= {"models": {"logistic": {"kind": "logistic"}}, "n_splits": 2}

    def run_on(seed):
        project.add_table("raw", *imbalanced(seed=seed))
        project.study["datasets"] = {"table": {"path": "made.csv", "target": "y"}}
        assert project.snakemake().jobs["verdict_train"] == 2
        return project.table("summary.csv")["roc_auc_mean"].item()

    first = run_on(seed=1)
    assert (project.folder / "lines.txt").read_text().strip() == "2"
    assert project.pending() == {}
    assert run_on(seed=2) != first
    assert project.pending("--forcerun", "verdict_fold")["verdict_train"] == 2
    project.study["n_splits"] = 60
    assert "rows are too few" in project.refusal()
    project.snakefile.write_text(HOST.replace("config: config", "config: config\n    prefix: 'a'"))
    assert "output_dir" in project.refusal()


def test_null_on_the_command_line_is_no_value(copy):
    assert "patience changed" in copy.snakemake("-n", "--config", "patience=null").stdout
    copy.study["patience"] = None
    copy.snakemake("--touch")
    copy.study["patience"] = 5
    assert copy.pending("--config", "patience=null") == {}


def test_plan_shows_the_whole_of_an_error(project, imbalanced):
    project.add_table("table", *imbalanced())
    (project.folder / "mine.py").write_text("raise ValueError('first line\\nsecond line')")
    own = {"kind": "serial", "circuit": "mine.py:mine", "weight_shapes": {"weights": [1]}}
    project.study["models"] = {"own": own}
    assert re.search("models.own: .*first line\nsecond line", project.refusal("plan"))


def test_a_summary_on_two_threads_is_the_same_to_the_byte(copy):
    names = ["record.json", "runs.parquet", "summary.csv", "comparisons.csv", "curves.csv"]
    alone = [(copy.results / name).read_bytes() for name in names]
    done = copy.snakemake("summary", "--forcerun", "summary", "--set-threads", "summary=2")
    assert done.jobs == {"summary": 1}
    assert [(copy.results / name).read_bytes() for name in names] == alone
