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
from qverdict.stream.catalogue import RiverStream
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


def test_gaps_may_move_to_other_columns_in_later_chunks(tmp_path):
    path = saved(tmp_path, "a,b,c,y\n" + f"1.5,,{'z' * 900},0\n" * 5_000 + ",2.5,,1\n" * 3)
    assert list(TableStream(path))[4_999:5_001] == [
        ({"a": 1.5, "c": "z" * 900}, 0),
        ({"b": 2.5}, 1),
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


def test_dates_row_numbers_and_identifiers_are_left_out_and_named(tmp_path, capsys):
    rows = "".join(f"{i},2011-01-{i:02d},user{i},{i % 3},{i % 2}\n" for i in range(1, 30))
    path = saved(tmp_path, "instant,day,who,a,y\n" + rows)
    assert next(iter(TableStream(path))) == ({"a": 1.0}, 1)
    assert next(iter(TableStream(path, keep="Instant"))) == ({"instant": 1.0, "a": 1.0}, 1)
    BenchmarkSuite({"m": naive_bayes.GaussianNB()}, [path])
    assert 'readings: Left out "day": a date or time.' in capsys.readouterr().out
    with pytest.raises(InputError, match=r"no column to learn from.*keep"):
        TableStream(path, drop="a").check("classification")


def test_codes_can_be_declared_categories(tmp_path):
    text = "rooms,y\n1,1\n2,2\n,1\n3+,4+\n1,1\n"
    stream = TableStream(saved(tmp_path, text), categorical=["rooms", "y"])
    assert list(stream)[1:4] == [({"rooms": "2"}, "2"), ({}, "1"), ({"rooms": "3+"}, "4+")]
    frame = pd.DataFrame({"rooms": [1, 2], "y": 0})
    assert next(iter(TableStream(frame, categorical="rooms"))) == ({"rooms": "1"}, 0)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["yes", "No", "YES", "", "yes"], ["yes", "No", "yes", None, "yes"]),
        (["a", "A", "a"], ["a", "A", "a"]),
        (["a", "A", "b", "c", "b"], ["a", "A", "b", "c", "b"]),
    ],
)
def test_letter_case_does_not_split_one_of_two_classes(tmp_path, written, read):
    path = saved(tmp_path, "x,y\n" + "".join(f"1,{label}\n" for label in written))
    assert [y for _, y in TableStream(path, "y")] == read


def test_reading_options_and_spellings_are_those_of_datasets(tmp_path):
    (path := tmp_path / "t.csv").write_bytes(
        "a:town:y\n1,234:Ялта:1\n2,345:ЯЛТА:0\n".encode("cp1251")
    )
    stream = TableStream(path, encoding="cp1251", separator=":", decimal=",")
    assert [x for x, _ in stream] == [{"a": 1.234, "town": "ЯЛТА"}, {"a": 2.345, "town": "ЯЛТА"}]


def test_the_numbers_that_river_leaves_as_text_are_numbers(tmp_path, monkeypatch):
    (path := tmp_path / "insects.csv").write_text("0.25," * 32 + "1e-05,ae-aegypti\n")
    monkeypatch.setattr(datasets.Insects, "path", path)
    monkeypatch.setattr(datasets.Insects, "is_downloaded", True)
    [(x, y)] = RiverStream("insects")
    assert (list(x.values()), y) == ([0.25] * 32 + [1e-5], "ae-aegypti")


def test_a_study_refuses_a_leak_and_a_marker_that_erases_a_class(tmp_path):
    path = saved(tmp_path, "a,copy,y\n" + "1,up,1\n1,down,-1\n2,down,-1\n" * 20)
    with pytest.raises(InputError, match='given away by\n  "copy"'):
        TableStream(path).check_all("classification")
    TableStream(path, keep="copy").check_all("classification")
    with pytest.raises(InputError, match='either "1" or missing'):
        TableStream(path, drop="copy", missing=-1).check_all("classification")
