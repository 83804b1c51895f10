"""The options that concern files, on a stored run so that nothing is trained."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import yaml

from qverdict.cli.table_study import table_study
from qverdict.config.settings import Study
from qverdict.data import load_dataset
from qverdict.errors import InputError

STORED = Path(__file__).parents[1] / "stored/v1"
RUN, TABLE = STORED / "results/runs/table/0/logistic/0", STORED / "table.csv"


def test_a_file_is_replaced_only_when_asked(qverdict):
    Path("out.csv").write_text("mine")
    assert "--overwrite" in qverdict("predict", RUN, TABLE, "-o", "out.csv").message
    assert Path("out.csv").read_text() == "mine"
    qverdict("predict", RUN, TABLE, "-o", "out.csv", "--overwrite")
    assert len(pd.read_csv("out.csv")) == 160


def test_options_say_how_new_rows_are_written(qverdict):
    Path("plain.csv").write_text("size,weight,colour\n1.234,2,red\n")
    Path("odd.csv").write_bytes("кто:size:weight:colour\nNA:1,234:2:RED\n".encode("cp1251"))
    said = ["predict", RUN, "odd.csv", "--encoding", "cp1251", "--separator", ":", "--copy", "кто"]
    assert "Set --decimal" in qverdict(*said).message
    odd = pd.read_csv(io.StringIO(qverdict(*said, "--decimal", ",").out), keep_default_na=False)
    plain = pd.read_csv(io.StringIO(qverdict("predict", RUN, "plain.csv").out))
    assert odd.to_dict("list") == {"кто": ["NA"]} | plain.to_dict("list")


def test_unseen_categories_are_reported_beside_the_answers(qverdict):
    Path("new.csv").write_text("size,weight,colour\n1,2,mauve\n")
    done = qverdict("predict", RUN, "new.csv")
    assert not done.failed
    assert done.message.startswith('new.csv, column "colour"')


def test_the_advice_on_trust_names_the_option(qverdict, monkeypatch):
    def refuse(*_):
        raise InputError("If you trust its source, load it with trusted=['imblearn', 'xgboost'].")

    monkeypatch.setattr("qverdict.cli.predicting.FittedRun.load", refuse)
    assert qverdict("predict", RUN, TABLE).message.endswith("--trust imblearn --trust xgboost.")


def test_results_of_the_release_point_to_a_run(qverdict):
    assert qverdict("predict", STORED / "results", TABLE).message.endswith("runs/table/0/hybrid/0.")


def test_a_final_model_is_chosen_from_the_record(qverdict):
    record = json.loads((STORED / "results/record.json").read_text())
    study = record["study"]
    study["models"] = dict(reversed(study["models"].items()))
    for model in ("hybrid", "logistic"):
        shutil.copytree(STORED / f"results/runs/table/0/{model}/0", f"done/final/table/{model}")
    Path("done/record.json").write_text(json.dumps(record))
    assert "final/table/hybrid" in qverdict("predict", "done", TABLE).message
    named = qverdict("predict", "done", TABLE, "--model", "logistic")
    assert named.out == qverdict("predict", RUN, TABLE).out
    assert '"logistic"' in qverdict("predict", "done", TABLE, "--model", "logistc").message
    assert "record.json" in qverdict("predict", RUN, TABLE, "--model", "hybrid").message
    study["datasets"]["other"] = study["datasets"]["table"]
    Path("done/record.json").write_text(json.dumps(record))
    assert "--dataset: table, other" in qverdict("predict", "done", TABLE).message
    assert not qverdict("predict", "done", TABLE, "--dataset", "table").failed


def test_the_options_of_a_paper_reach_the_study(qverdict, monkeypatch):
    monkeypatch.setattr("qverdict.cli.workflow.Call.run", lambda *_: 0)
    options = "--task multiclass --test later.csv --time 0 --metric f1 --encoder pca --output-dir o"
    qverdict("run", TABLE, "--target", "y", *options.split())
    study = Study.checked(yaml.safe_load(Path("o/study.yaml").read_text()))
    source = study.datasets["table"]
    assert (source.task, source.test, source.time) == ("multiclass", "later.csv", 0)
    assert (study.metric, study.models["hybrid"].encoder) == ("f1", "pca")
    for option in ("--task", "--metric", "--encoder"):
        assert f"{option}:" in qverdict("run", TABLE, "--target", "y", option, "x").message


def test_reading_options_reach_the_dataset(tmp_path):
    (path := tmp_path / "t.csv").write_text("x:y\n1,234:0\n2,345:1\n")
    source = {"target": "y", "encoding": "1252", "separator": ":", "decimal": ","}
    study = table_study(str(path), source, {}, {"protocol": "published"})
    assert load_dataset("t", **study["datasets"]["t"]).features["x"].tolist() == [1.234, 2.345]


def test_a_study_of_streams_has_no_model_to_predict_with(qverdict, tmp_path):
    record = json.loads((STORED / "results/record.json").read_text())
    record["study"]["datasets"] = {}
    (tmp_path / "record.json").write_text(json.dumps(record))
    assert "study of streams" in qverdict("predict", tmp_path, TABLE).message
