"""One file, so that its tests share one real run even when files are dealt to several workers."""

import io
import json
import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from snakemake.cli import parse_config

from qverdict.cli import packaged
from qverdict.cli.schema import study_schema
from qverdict.cli.table_study import dataset_name, table_study
from qverdict.cli.workflow import Call
from qverdict.config.base import NAME
from qverdict.config.settings import Study
from qverdict.errors import InputError
from qverdict.learners import FittedRun

YEAST = "datasets: {yeast: {bundled: yeast3}}\n"


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def read_json(path):
    return json.loads(Path(path).read_text())


class TestStart:
    @pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"]])
    def test_help_imports_nothing_heavy(self, arguments):
        command = [sys.executable, "-X", "importtime", "-m", "qverdict", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        imported = set(re.findall(r"\| +(\w+)", done.stderr))
        assert "Usage: qverdict" in done.stdout
        assert "typer" in imported
        assert not imported & {"rich", "yaml", "numpy", "snakemake", "torch"}
        assert "qverdict.config" not in done.stderr

    def test_version_is_the_installed_one(self, qverdict):
        assert qverdict("--version").out == f"qverdict {version('qverdict')}\n"

    def test_datasets_are_listed_with_their_counts(self, qverdict):
        assert qverdict("datasets", "YEAST3").out.split()[5:] == [
            "yeast3",
            "1,484",
            "8",
            "163",
            "binary",
        ]
        assert qverdict("datasets", "digits").out.endswith(
            "1,797        64          -  multiclass (10)\n"
        )
        assert "classification: phishing" in qverdict("datasets", "phish").out
        assert 'Did you mean "yeast3"' in qverdict("datasets", "yeest3").message


class TestRunTable:
    def test_options_reach_the_data_and_the_models(self, finished):
        record = read_json(finished.results / "record.json")
        profile = record["datasets"]["my_data_v2"]
        assert (profile["target"], profile["group"]) == ("out come", "patient")
        assert list(profile["dropped_columns"]) == ["unused"]
        assert profile["imputed"] == {"a": 1}
        assert record["models"]["my_data_v2"]["hybrid"]["config"]["n_qubits"] == 2
        assert [row["n_folds"] for row in record["summary"]] == [2, 2]
        assert "hybrid against control" in finished.out

    def test_the_saved_study_is_the_one_that_ran_for_plain_snakemake_too(self, finished):
        command = [sys.executable, "-m", "snakemake", "--dry-run", "--workflow-profile"]
        command += [packaged.DEFAULT_PROFILE, "--snakefile", packaged.SNAKEFILE]
        command += ["--configfile", finished.results / "study.yaml"]
        said = subprocess.check_output(command, cwd=finished.folder, text=True)
        assert "Nothing to be done" in said
        assert "missing provenance" not in said

    def test_a_dry_run_keeps_the_study_of_the_results(
        self, finished, copied, qverdict, monkeypatch
    ):
        monkeypatch.setattr(Call, "run", lambda *_: 0)
        before = contents(copied.results)
        assert not qverdict(*finished.arguments, "--n-layers", "1", "--dry-run").failed
        assert contents(copied.results) == before

    def test_the_saved_study_holds_what_config_overrides(self, qverdict, monkeypatch):
        monkeypatch.setattr(Call, "run", lambda *_: 0)
        Path("t.csv").write_text("a,b,y\n1,2,0\n")
        qverdict("run", "t.csv", "--target", "y", "--config", "lr=0.003", "output_dir=there")
        assert yaml.safe_load(Path("there/study.yaml").read_text())["lr"] == 0.003

    def test_a_refusal_names_the_option_and_keeps_the_results(self, finished, copied, command):
        before = contents(copied.results)
        done = command(*finished.arguments, "--positive", "maybe", cwd=copied.table.parent)
        assert done.returncode
        assert 'no class "maybe". Set --positive to' in done.stderr
        assert "Traceback" not in done.stderr
        assert contents(copied.results) == before

    def test_another_target_or_table_does_not_replace_results(self, copied, qverdict):
        Path("other").mkdir()
        namesake = Path("other", copied.table.name)
        namesake.write_bytes(copied.table.read_bytes())
        before = contents(copied.results)
        for table, target in ((copied.table, "plan"), (namesake, "out come")):
            assert "another table, target" in qverdict("run", table, "--target", target).message
        assert contents(copied.results) == before

    def test_results_of_a_written_study_are_not_replaced(self, finished, copied, qverdict):
        (copied.results / "study.yaml").unlink()
        assert "--output-dir" in qverdict(*finished.arguments).message

    def test_an_edited_study_is_not_overwritten(self, finished, copied, qverdict):
        saved = copied.results / "study.yaml"
        saved.write_text(edited := saved.read_text().replace("n_splits: 2", "n_splits: 3"))
        assert "edited" in qverdict(*finished.arguments).message
        assert saved.read_text() == edited

    def test_a_tilde_does_not_hide_what_would_be_lost(self, finished, qverdict):
        here = f"~/{os.path.relpath(Path.cwd(), Path.home().resolve())}"
        Path("study.yaml").write_text(YEAST)
        Path("t.csv").write_bytes(finished.table.read_bytes())
        before = contents(".")
        assert "edited" in qverdict("run", "t.csv", "--target", "y", f"--output-dir={here}").message
        assert (
            "not empty" in qverdict("reproduce", finished.results, f"--output-dir={here}").message
        )
        assert (
            "an input"
            in qverdict("predict", finished.run, "t.csv", f"--output={here}/t.csv").message
        )
        assert contents(".") == before

    def test_rivals_join_the_models_and_labels_stay_text(self, finished):
        source = {"target": "007", "positive": "1", "drop": ["0", "x"]}
        study = Study.checked(table_study(str(finished.table), source, {"rivals": True}, {}))
        assert list(study.models) == ["hybrid", "control", "logistic", "boosting"]
        (made,) = study.datasets.values()
        assert (made.target, made.positive, made.drop) == ("007", "1", [0, "x"])

    @pytest.mark.parametrize(
        ("file", "name"),
        [
            ("in/Customer Churn.csv", "Customer_Churn"),
            ("2024-03.tsv.GZ", "2024-03"),
            ("données.xlsx", "données"),
            ("--$(x); {y}.csv", "x_y"),
            ("???.csv", "data"),
        ],
    )
    def test_a_dataset_is_named_after_its_file(self, file, name):
        assert dataset_name(file) == name

    @given(st.text(max_size=300))
    def test_any_file_name_gives_a_valid_name(self, file):
        assert re.fullmatch(NAME, dataset_name(file))

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            (["absent.csv", "--target", "y"], "absent.csv is not a file"),
            (["t.csv"], "as in --target y"),
            (["t.csv", "--target", "y", "--folds", "1"], "--n-splits: 1 is not allowed"),
            (["t.csv", "--target", "y", "--n-qubits", "0"], "--n-qubits: 0 is not allowed"),
            (["t.csv", "--target", "y", "--drop", "a", "b"], "--drop a --drop b"),
            (["t.csv", "--target", "y", "--dorp=a"], "unrecognized arguments: --dorp"),
            (["t.csv", "--target", "y", "--cores", "many"], "number of cores"),
            (["t.csv", "--target", "y", "--output-dir", "t.csv"], "cannot write in t.csv"),
            (["t.csv", "--target", "y", "--config", "lr"], "name=value"),
            (["--dry-run", "s.yaml"], "Put the file first"),
            (["s.yaml", "--target", "y"], "--target goes with a table"),
        ],
    )
    def test_a_mistake_is_a_short_message_and_leaves_no_file(self, qverdict, arguments, message):
        Path("t.csv").write_text("a,b,y\n1,2,0\n")
        Path("s.yaml").write_text(YEAST)
        done = qverdict("run", *arguments)
        assert done.failed
        assert message in done.message
        assert len(done.message) < 200
        assert {path.name for path in contents(".")} == {"t.csv", "s.yaml"}


class TestRunStudy:
    @pytest.mark.parametrize(
        ("text", "message"),
        [
            (None, "does not exist"),
            (b"", "is empty"),
            (b"# only a comment\n", "is empty"),
            (b"- a\n- b\n", "is not a list of settings"),
            (b"lr: 1\nn_splits: 3\nlr: 2\n", 'line 3, column 1: "lr" is already given on line 1'),
            (b"datasets:\n  a: {bundled: x}\n  a: {bundled: y}\n", '"a" is already given'),
            (b"datasets:\n\ta: 1\n", "line 2, column 1: YAML allows no tab"),
            (b"datasets: {a: {bundled: x}\nlr: 1\n", "from line 1"),
            (b"a: !!python/name:os.getcwd\n", "line 1"),
            (YEAST.encode("utf-16"), "not UTF-8"),
        ],
    )
    def test_a_bad_file_is_named_with_its_fault(self, qverdict, text, message):
        if text is not None:
            Path("s.yaml").write_bytes(text)
        done = qverdict("run", "s.yaml")
        assert done.failed
        assert done.message.startswith("s.yaml")
        assert message in done.message

    def test_plan_takes_a_study_saved_on_windows_and_overrides(self, command, tmp_path):
        text = YEAST + "models:\n  a: &a {kind: serial}\n  b: {<<: *a, n_qubits: 2}\n"
        (tmp_path / "s.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
        arguments = ["--config", "n_splits=3", "--n-repeats", "1", "--output-dir", "007"]
        done = command("plan", "s.yaml", *arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        planned = pd.read_csv(tmp_path / "007/plan.csv")
        assert planned["model"].tolist() == ["a", "b", "a_control", "b_control"]
        assert set(planned["wilcoxon_min_p"]) == {2 / 2**3}
        assert not (tmp_path / "007/runs").exists()

    def test_a_misspelt_setting_fails_with_no_traceback(self, command, tmp_path):
        (tmp_path / "s.yaml").write_text(YEAST + "n_split: 3\n")
        done = command("run", "s.yaml", cwd=tmp_path)
        assert done.returncode
        assert done.stderr == '"n_split" is not a setting. Did you mean "n_splits"?\n'

    def test_all_cores_are_the_default_only_where_nothing_else_is_said(self, tmp_path):
        def options(*arguments, **named):
            return Call(arguments, **named).parsed("s.yaml", {})[1]

        assert 1 <= options().cores == options(cores="all").cores <= os.cpu_count()
        assert options(cores="37").cores == options("-c37").cores == 37
        assert options("--jobs", "37").cores is None
        for profile, cores in (("cores: 37", 37), ("executor: touch", None)):
            (tmp_path / "config.yaml").write_text(profile)
            assert options(profiles=[str(tmp_path)]).cores == cores

    @pytest.mark.parametrize("folder", ["2024_01", "1e3", "True", "a: b #c", "[x]", "it's é"])
    def test_an_override_reaches_snakemake_as_written(self, folder):
        overrides = {"output_dir": folder, "n_splits": 3}
        assert parse_config(Call().parsed("s.yaml", overrides)[1].config) == overrides

    def test_the_slurm_profile_is_packaged_and_not_held_to_local_cores(self):
        options = Call(profiles=["slurm"]).parsed("s.yaml", {})[1]
        assert (options.executor, options.cores, options.keep_going) == ("slurm", None, True)

    def test_a_packaged_profile_is_found_by_name_after_the_users_own(self, tmp_path, monkeypatch):
        for folder, retries in (("package/profiles/site", 3), ("work/site", 4)):
            (tmp_path / folder).mkdir(parents=True)
            (tmp_path / folder / "config.yaml").write_text(f"retries: {retries}")
        monkeypatch.setattr(packaged, "ROOT", tmp_path / "package")
        for folder, retries in (("package", 3), ("work", 4)):
            monkeypatch.chdir(tmp_path / folder)
            assert Call(profiles=["site"]).parsed("s.yaml", {})[1].retries == retries
        with pytest.raises(InputError, match='Did you mean "site"'):
            Call(profiles=["sites"]).parsed("s.yaml", {})


class TestInit:
    @pytest.mark.parametrize("example", [None, *packaged.examples()])
    def test_the_study_is_valid_and_names_a_schema_that_accepts_it(self, qverdict, example):
        assert not qverdict("init", "new", *(["--example", example] if example else [])).failed
        text = Path("new/study.yaml").read_text()
        schema = re.match(r"# yaml-language-server: \$schema=(\S+)\n", text)[1]
        assert Study.checked(yaml.safe_load(text)).output_dir == "results/study"
        jsonschema.validate(yaml.safe_load(text), read_json(Path("new", schema)))

    def test_nothing_is_overwritten(self, qverdict):
        for name in ("study.yaml", "qverdict.schema.json"):
            Path(name).write_text("mine")
        assert "already exists" in qverdict("init").message
        assert not qverdict("init", "other.yaml").failed
        assert Path("study.yaml").read_text() == Path("qverdict.schema.json").read_text() == "mine"

    def test_a_mistake_writes_nothing(self, qverdict):
        assert 'Did you mean "twins"' in qverdict("init", "--example", "twin").message
        assert "End it in .yaml" in qverdict("init", "data.csv").message
        assert not list(Path().iterdir())

    @pytest.mark.parametrize(
        ("settings", "valid"),
        [
            ("datasets: {a: {path: a.csv, target: -1, drop: id, missing: [-200, x]}}", True),
            ("patience: null", True),
            ("n_split: 3", False),
            ("n_splits: 1", False),
            ("alpha: 0.5", False),
            ("noise_levels: 0.1", False),
            ("models: {h: {kind: serial, entangler: rings}}", False),
            ("models: {h: {kind: logistic, n_qubits: 2}}", False),
            ("streams: {window_size: 0}", False),
        ],
    )
    def test_the_schema_and_the_study_agree(self, settings, valid):
        study = yaml.safe_load(YEAST) | yaml.safe_load(settings)
        assert jsonschema.Draft202012Validator(study_schema()).is_valid(study) == valid
        if valid:
            Study.checked(study)
        else:
            with pytest.raises(InputError):
                Study.checked(study)


class TestPredict:
    def test_reordered_columns_give_the_studys_own_decisions(self, finished, qverdict):
        table = pd.read_csv(finished.table, dtype=str).drop(columns="out come")
        table[table.columns[::-1]].to_csv("new.csv", index=False, sep=";")
        printed = qverdict("predict", finished.run, "new.csv", "--copy", "Patient").out
        answers = pd.read_csv(io.StringIO(printed), dtype={"patient": str})
        stored = pd.read_parquet(finished.run / "predictions.parquet")
        assert list(answers) == ["patient", "row", "probability", "predicted", "label"]
        assert answers["patient"].tolist() == table["patient"].tolist()
        assert answers["row"].tolist() == list(range(200))
        np.testing.assert_array_equal(answers["predicted"][stored["row"]], stored["predicted"])
        assert answers.groupby("predicted")["label"].agg(set).tolist() == [{"no"}, {"'=1+1"}]

    def test_a_studys_folder_gives_the_answers_of_its_final_hybrid(self, finished, qverdict):
        answers = pd.read_csv(
            io.StringIO(qverdict("predict", finished.results, finished.table).out)
        )
        final = FittedRun.load(finished.results / "final/my_data_v2/hybrid")
        expected = final.predict_table(finished.table)["probability"]
        np.testing.assert_allclose(answers["probability"], expected)

    def test_copied_text_stays_text_and_keeps_a_name_of_its_own(self, finished, qverdict):
        Path("new.csv").write_text("label,a,b b,plan\n=2+2,1,2,plus\n")
        qverdict("predict", finished.run, "new.csv", "--copy", "label", "-o", "out/p.csv")
        assert pd.read_csv("out/p.csv")["input_label"].tolist() == ["'=2+2"]

    def test_missing_columns_are_named(self, finished, qverdict):
        Path("new.csv").write_text("a,z\n1,2\n")
        done = qverdict("predict", finished.run, "new.csv", "-o", "p.csv")
        assert done.failed
        assert '"b b", "plan"' in done.message
        assert not Path("p.csv").exists()

    def test_no_input_is_overwritten_under_any_name(self, finished, copied, qverdict):
        run = copied.results / finished.run.relative_to(finished.results)
        Path("link.csv").symlink_to(copied.table)
        before = contents(".")
        for output in (copied.table.name, "link.csv", run / "run.json"):
            assert "is an input" in qverdict("predict", run, copied.table, "-o", output).message
        assert contents(".") == before

    def test_wrong_paths_are_explained(self, finished, qverdict):
        assert "run's folder" in qverdict("predict", finished.folder, finished.table).message
        assert "absent.csv" in qverdict("predict", finished.run, "absent.csv").message
        assert "not a file" in qverdict("predict", finished.run, finished.table, "-o", ".").message


class TestReproduce:
    def test_a_rerun_elsewhere_finds_the_one_number_that_was_altered(
        self, finished, command, tmp_path
    ):
        record = read_json(finished.results / "record.json")
        record["metrics"][2]["mcc"] += 0.01
        record["versions"]["torch"] = "1.0"
        (tmp_path / "record.json").write_text(text := json.dumps(record))
        (tmp_path / "reproduced").mkdir()
        resaved = tmp_path / finished.table.name
        pd.read_csv(finished.table, dtype=str).to_csv(resaved, sep=";", index=False)
        arguments = ["--file", resaved, "--config", "output_dir=."]
        done = command("reproduce", "record.json", *arguments, cwd=tmp_path)
        assert done.returncode == 1, done.stderr
        assert "metrics (1, largest first):\n  my_data_v2, fold 1, hybrid" in done.stdout
        assert len(re.findall(r"Differences in \w+ \(", done.stdout)) == 1
        assert f"torch: was 1.0, now {version('torch')}" in done.stdout
        assert (tmp_path / "record.json").read_text() == text
        assert command("compare", "record.json", "reproduced-2", cwd=tmp_path).returncode == 1
        same = command("compare", finished.results, "reproduced-2", cwd=tmp_path)
        assert same.returncode == 0
        assert "4 runs came back exactly" in same.stdout

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            (lambda table: table.replace({"plan": {"plus": "gold"}}), "values or their order"),
            (lambda table: table[::-1], "values or their order"),
            (lambda table: table[:-2], "n_samples was 200, now 198"),
            (lambda table: table.assign(patient=table.index % 50), "n_groups was 100, now 50"),
        ],
    )
    def test_changed_data_is_refused_before_any_job(self, copied, qverdict, change, message):
        change(pd.read_csv(copied.table, dtype=str)).to_csv(copied.table, index=False)
        assert message in qverdict("reproduce", copied.results).message
        assert not Path("reproduced").exists()

    def test_missing_data_is_asked_for(self, finished, qverdict):
        assert "with --file" in qverdict("reproduce", finished.results).message
        Path("other.csv").write_text("a,y\n")
        assert "neither" in qverdict("reproduce", finished.results, "--file", "other.csv").message

    def test_the_original_is_no_place_for_the_rerun(self, copied, qverdict):
        done = qverdict("reproduce", copied.results, "--output-dir", copied.results)
        assert "is not empty" in done.message
