import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import datasets, naive_bayes

from qverdict.data import read_chunks
from qverdict.errors import InputError
from qverdict.stream import BenchmarkSuite, PrequentialEvaluator, TableStream
from qverdict.stream.scaling import scale_instances


def saved(folder, text):
    (path := folder / "readings.csv").write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_scores_as_the_stream_it_was_saved_from(tmp_path, suffix):
    table = pd.DataFrame([x | {"kind": y} for x, y in datasets.ImageSegments().take(300)])
    path = tmp_path / f"segments.{suffix}"
    getattr(table, f"to_{suffix}")(path, index=False)
    evaluator = PrequentialEvaluator("classification", max_samples=300, normalize=True)
    ours, theirs = (evaluator.run(naive_bayes.GaussianNB(), s) for s in (path, "image_segments"))
    assert (ours.dataset_name, ours.n_samples, ours.metrics) == ("segments", 300, theirs.metrics)


def test_a_european_export_with_markers_and_stray_separators(tmp_path):
    text = "\ufeffid;Temp;sky;Out;;\n1;2,5;sun;1,25;;\n2;-200;;3;;\n3;4;rain;-200;;\n;;;;;\n"
    stream = TableStream(saved(tmp_path, text), target="out", drop="id", missing=-200)
    assert list(stream) == [
        ({"Temp": 2.5, "sky": "sun"}, 1.25),
        ({}, 3.0),
        ({"Temp": 4.0, "sky": "rain"}, None),
    ]


def test_whole_number_classes_are_integers(tmp_path):
    stream = TableStream(saved(tmp_path, "y,a\n1,5\n,6\n0,7\n"), target=0)
    assert [repr(y) for _, y in stream.instances("classification", False)] == ["1", "None", "0"]


def test_column_names_are_never_run_as_code():
    names = ["a: 1/0, 'b'", "{}", "v0"]
    table = pd.DataFrame([[1.0, 2.0, 3.0, 0]], columns=[*names, "y"])
    assert list(TableStream(table)) == [(dict(zip(names, [1, 2, 3], strict=True)), 0)]


def test_dates_in_a_frame_become_seconds():
    table = pd.DataFrame({"when": pd.to_datetime(["1970-01-02", None]), "y": [True, False]})
    assert list(TableStream(table)) == [({"when": 86_400.0}, True), ({}, False)]


@given(st.lists(st.floats(-1e6, 1e6) | st.sampled_from([math.nan, math.inf, 0.0]), min_size=1))
def test_columns_and_single_instances_are_scaled_alike(values):
    stream = TableStream(pd.DataFrame({"a": values, "word": "hi", "y": 1}))
    one_by_one = scale_instances(({"a": value, "word": "hi"}, 1) for value in values)
    assert list(stream.instances("classification", normalize=True)) == list(one_by_one)


def test_scaling_carries_over_from_chunk_to_chunk(tmp_path):
    values = np.r_[0, 1000, np.arange(150_000) % 500]
    note = "z" * 60
    path = saved(tmp_path, "a,note,y\n" + "".join(f"{value},{note},1\n" for value in values))
    assert len(list(read_chunks(path))) > 1
    instances = TableStream(path, drop=["note"]).instances("classification", normalize=True)
    np.testing.assert_array_equal([x["a"] for x, _ in instances], values / 1000)


@pytest.mark.parametrize(
    ("text", "task", "settings", "message"),
    [
        ("a,label\n1,0\n", "classification", {"target": "lable"}, 'Did you mean "label"'),
        ("a,y\n1,0\n", "classification", {"drop": ["a"]}, "no column to learn from"),
        ("a,y\n", "classification", {}, "no rows"),
        ("a,y\n1,up\n2,down\n", "regression", {}, 'column "y" holds text such as "up"'),
        (
            "a,y\n" + "".join(f"1,{i}.5\n" for i in range(30)),
            "classification",
            {},
            "measurements such as 0.5",
        ),
    ],
)
def test_a_bad_table_is_refused_before_the_sweep(tmp_path, text, task, settings, message):
    stream = TableStream(saved(tmp_path, text), **settings)
    with pytest.raises(InputError, match=f"readings.csv.*{message}"):
        BenchmarkSuite({"m": naive_bayes.GaussianNB()}, [stream], task)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv"):
        PrequentialEvaluator("regression").run(naive_bayes.GaussianNB(), tmp_path / "absent.csv")
