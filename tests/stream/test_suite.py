import json
import math
import shutil
import statistics
from pathlib import Path

import pandas as pd
import pytest
from river import datasets, dummy, ensemble, forest, linear_model, naive_bayes, preprocessing, tree

from qverdict.errors import InputError
from qverdict.stream import BenchmarkSuite, RunResult, bundled_streams, learning_curves
from qverdict.stream.catalogue import RiverStream
from qverdict.stream.seeding import restarted
from qverdict.stream.tree import clear_tree

ROWS = [({"i": i}, i % 4) for i in (0, 0, 0, 0, 1, 1, 1, 2, 2, 3)]


class SaysItsSeed:
    """Right on 40%, 30% and 20% of ROWS with seeds 0, 1 and 2; fails with seed 13."""

    def reset(self):
        self.answer = self.seed

    def predict_one(self, x):
        if self.answer == 13:
            raise RuntimeError("unlucky")
        return self.answer

    def learn_one(self, x, y):
        pass


class Picky(SaysItsSeed):
    def predict_one(self, x):
        return 3 if x["i"] == 3 else None


class Silent(SaysItsSeed):
    def predict_one(self, x):
        return None


def swept(models=None, seeds=(0,), streams=None, **settings):
    models, streams = models or {"m": SaysItsSeed()}, streams or {"rows": ROWS}
    suite = BenchmarkSuite(
        models, streams, "classification", len(seeds), seeds, verbose=False, **settings
    )
    suite.run()
    return suite


def read(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def table_rows(suite, capsys):
    suite.print_table()
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    heading, _, *rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    return [dict(zip(heading, row, strict=True)) for row in rows]


def test_the_seed_is_set_before_reset():
    results = swept(seeds=[2, 0]).results
    assert [(r.run_id, r.seed, r.primary_metric()) for r in results] == [(0, 2, 0.2), (1, 0, 0.4)]


def test_no_run_starts_from_an_earlier_one_and_the_original_stays_untrained():
    model = naive_bayes.GaussianNB()
    suite = swept({"nb": model}, [0, 1], ["phishing"], max_samples=50)
    first, second = suite.run()
    assert len(suite.results) == 2
    assert first.metrics == second.metrics
    assert model.predict_one({"https": 1.0}) is None


@pytest.mark.parametrize(
    "model",
    [
        forest.ARFClassifier(n_models=2, grace_period=10),
        ensemble.SRPClassifier(n_models=2),
        preprocessing.StandardScaler() | ensemble.BaggingClassifier(naive_bayes.GaussianNB(), 2),
        ensemble.VotingClassifier([forest.AMFClassifier(1), forest.AMFClassifier(1)]),
    ],
    ids=["plain", "with its own reset", "in a pipeline", "in a list"],
)
def test_seeds_reach_river_models(model):
    suite = swept({"m": model}, [1, 2, 1], ["phishing"], max_samples=80, keep_predictions=True)
    one, two, again = (run.predictions for run in suite.results)
    assert [run.error for run in suite.results] == [None] * 3
    assert one == again != two


def test_the_members_of_an_ensemble_get_different_seeds():
    voters = ensemble.VotingClassifier([forest.AMFClassifier(1), forest.AMFClassifier(1)])
    first, second = restarted(voters, 7).models
    assert first.seed == 7 != second.seed


def test_every_model_sees_the_whole_of_a_generator():
    suite = swept({"a": SaysItsSeed(), "b": SaysItsSeed()}, streams=[iter(ROWS), lambda: ROWS[:4]])
    seen = [(run.dataset_name, run.n_samples) for run in suite.results]
    assert seen == [("stream", 10)] * 2 + [("stream_2", 4)] * 2


def test_no_datasets_means_every_bundled_stream_of_the_task():
    assert bundled_streams("classification") == ["bananas", "image_segments", "phishing", "shuttle"]
    model = preprocessing.StandardScaler() | linear_model.LinearRegression()
    suite = BenchmarkSuite({"m": model}, None, "regression", max_samples=20, verbose=False)
    assert {"trump_approval", "water_flow"} < set(suite.datasets)
    assert [(run.dataset_name, run.error) for run in suite.run()] == [
        (name, None) for name in suite.datasets
    ]


def test_electricity_is_rivers_elec2():
    assert isinstance(RiverStream("electricity").source, datasets.Elec2)


def test_progress_events_bracket_each_run():
    suite, events = swept(seeds=[0, 13]), []
    results = suite.run(progress_callback=events.append)
    assert [event["event"] for event in events] == ["task_started", "task_finished"] * 2
    assert {(event["framework_name"], event["dataset_name"]) for event in events} == {("m", "rows")}
    assert [event["result"] for event in events[1::2]] == results


def test_a_failure_is_stored_shown_and_left_out_of_the_averages(tmp_path, capsys):
    suite = swept(seeds=[0, 13, 2], window_size=5)
    assert "RuntimeError: unlucky" in suite.results[1].error
    assert table_rows(suite, capsys)[0]["runs"] == "2 + 1 ERROR"
    suite.to_json(tmp_path)
    summary = read(tmp_path / "classification/rows/m/aggregate.json")
    counts = [summary[key] for key in ("n_runs", "n_successful_runs", "n_failed_runs", "n_samples")]
    assert (counts, summary["seeds"]) == ([3, 2, 1, 10], [0, 13, 2])
    assert summary["metrics"]["accuracy"] == pytest.approx(
        {"mean": 0.3, "std": statistics.stdev([0.4, 0.2])}
    )
    assert summary["windowed_metrics"]["accuracy"]["mean"] == pytest.approx([0.4, 0.2])
    curve = learning_curves(suite.results).query("metric == 'accuracy'")
    assert curve["instances"].tolist() == [5, 10]
    assert curve["std"].tolist() == pytest.approx([0.8 / math.sqrt(2), 0.4 / math.sqrt(2)])


def test_a_failing_reset_does_not_stop_the_sweep(tmp_path, capsys):
    class Broken(SaysItsSeed):
        def reset(self):
            raise OSError("no disk")

    suite = swept({"broken": Broken(), "fine": SaysItsSeed()}, seeds=[0, 1])
    rows = table_rows(suite, capsys)
    assert [(row["model"], row["accuracy"][:6]) for row in rows] == [
        ("fine", "0.3500"),
        ("broken", "ERROR"),
    ]
    suite.to_json(tmp_path)
    assert read(tmp_path / "classification/rows/broken/aggregate.json")["n_failed_runs"] == 2


def test_abstaining_cannot_win(capsys):
    suite = swept({"silent": Silent(), "picky": Picky(), "[b]honest": SaysItsSeed()})
    shown = [
        [row[k] for k in ("rank", "model", "accuracy", "scored")]
        for row in table_rows(suite, capsys)
    ]
    assert shown == [
        ["1", "[b]honest", "0.4000", "100.0%"],
        ["-", "picky", "1.0000", "10.0%"],
        ["-", "silent", "NaN", "0.0%"],
    ]


def test_the_csv_has_a_row_per_run(tmp_path):
    swept({"=1+1": SaysItsSeed()}, seeds=[13, 1]).to_csv(tmp_path / "runs.csv")
    table = pd.read_csv(tmp_path / "runs.csv")
    assert list(table.columns[:5]) == ["framework", "dataset", "seed", "n_samples", "accuracy"]
    assert table["framework"].tolist() == ["'=1+1"] * 2
    assert table["accuracy"].tolist() == pytest.approx([math.nan, 0.3], nan_ok=True)
    assert table["error"].notna().tolist() == [True, False]


def test_merging_seeds_that_ran_apart_loses_none(tmp_path):
    swept(seeds=[1]).to_json(tmp_path / "elsewhere")
    suite = swept(seeds=[0])
    suite.to_json(tmp_path / "all")
    assert files(tmp_path / "all/classification") == ["rows/m.json", "summary.json"]
    suite.merge_results(tmp_path / "elsewhere")
    suite.merge_results(swept(seeds=[2]).results)
    suite.to_json(tmp_path / "all")
    assert files(tmp_path / "all/classification/rows") == [
        f"m/{name}.json" for name in ("aggregate", "run_00", "run_01", "run_02")
    ]
    summary = read(tmp_path / "all/classification/summary.json")
    assert [(row["seed"], row["accuracy"]) for row in summary] == [(0, 0.4), (1, 0.3), (2, 0.2)]


def test_results_come_back_from_disk_as_they_were(tmp_path):
    models = {"last": dummy.NoChangeClassifier(), "tree": tree.HoeffdingTreeClassifier()}
    saved, other = swept(models, [4, 5], keep_predictions=True), swept()
    saved.to_json(tmp_path)
    other.load_results(tmp_path)
    assert other.results == saved.results


def test_two_names_never_share_a_file_or_leave_the_folder(tmp_path):
    names = ["a/b", "a_b", "A_B", "../up", "..", "a_b.json", "x" * 300, "x" * 301, "Tree 4.5"]
    suite = swept({name: SaysItsSeed() for name in names}, streams={"summary.json": ROWS})
    suite.to_json(tmp_path)
    written = list(tmp_path.glob("classification/*/*.json"))
    assert len({path.name.casefold() for path in written}) == len(files(tmp_path)) - 1 == len(names)
    assert "Tree 4.5.json" in {path.name for path in written}
    suite.load_results(tmp_path)
    assert sorted(run.framework_name for run in suite.results) == sorted(names)


def test_a_result_as_a_dict_is_flat():
    row = RunResult("m", "d", "regression", metrics={"r2": 0.5}, windowed_metrics={"r2": [1]})
    assert row.as_dict()["r2"] == row.primary_metric() == 0.5
    assert not any(isinstance(value, list | dict) for value in row.as_dict().values())


class Forgetless:
    predict_one = learn_one = print


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_runs": 2, "seeds": [1]}, "n_runs is 2"),
        ({"n_runs": 0}, "n_runs"),
        ({"datasets": ["phishing", "banana"]}, 'Did you mean "bananas"'),
        ({"datasets": "phishing"}, "must be a list"),
        ({"models": {"m": Forgetless()}}, r"neither reset\(\) nor clone\(\)"),
        ({"models": {"m": naive_bayes.GaussianNB}}, "is a class"),
        ({"task": "clustering"}, "Unknown task"),
    ],
)
def test_a_bad_suite_is_refused_before_anything_runs(settings, message):
    with pytest.raises(InputError, match=message):
        BenchmarkSuite(**{"models": {"m": SaysItsSeed()}, "datasets": [ROWS], **settings})


@pytest.mark.parametrize(
    ("name", "seeds"),
    [
        ("summary.json", [0]),
        ("rows", [0]),
        ("rows/m.json", [0]),
        ("rows/m", [0, 1]),
        ("rows/m/run_01.json", [0, 1]),
        ("rows/m/aggregate.json", [0, 1]),
    ],
)
@pytest.mark.parametrize("content", ["[]", '[{"task": "classification"}]', "{}", "not JSON"])
def test_a_file_in_the_way_is_refused_before_anything_is_written(tmp_path, name, seeds, content):
    (mine := tmp_path / "classification" / name).parent.mkdir(parents=True)
    mine.write_text(content)
    with pytest.raises(InputError, match="would be replaced"):
        swept(seeds=seeds).to_json(tmp_path)
    clear_tree(tmp_path)
    assert (files(tmp_path), mine.read_text()) == ([f"classification/{name}"], content)


def test_rewriting_and_clearing_remove_only_what_the_suite_wrote(tmp_path):
    models, root = {"m": SaysItsSeed(), "M": SaysItsSeed()}, tmp_path / "classification"
    swept({"m": SaysItsSeed()}, [0, 1, 2]).to_json(tmp_path)
    copies = ["rows/m/run_00_best.json", "rows/m copy.json", "kept/m/run_00.json"]
    (root / "kept/m").mkdir(parents=True)
    (root / "empty").mkdir()
    for name in copies:
        shutil.copy(root / "rows/m/run_00.json", root / name)
    swept().to_json(tmp_path)
    assert files(root) == sorted([*copies, "rows/m.json", "summary.json"])
    swept(models, [0, 1], {"a/b": ROWS}).to_json(tmp_path)
    clear_tree(tmp_path)
    assert files(root) == sorted(copies)
    assert sorted(path.name for path in root.iterdir()) == ["empty", "kept", "rows"]


def test_the_tree_of_format_1_is_known_as_ours(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "stored/v1/results/streams", tmp_path / "streams")
    clear_tree(tmp_path / "streams")
    assert files(tmp_path / "streams") == ["curves.csv", "runs.csv", "table.txt"]


def test_the_csv_replaces_only_a_table_of_runs(tmp_path):
    (data := tmp_path / "data.csv").write_text("x,y\n1,0\n")
    with pytest.raises(InputError, match=r"data\.csv .* would be replaced"):
        swept().to_csv(data)
    for seeds in ([0], [0, 1]):
        swept(seeds=seeds).to_csv(tmp_path / "runs.csv")
    assert (data.read_text(), len(pd.read_csv(tmp_path / "runs.csv"))) == ("x,y\n1,0\n", 2)
