import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from qverdict.data import conform, fingerprint, from_arrays, load_dataset
from qverdict.errors import InputError

X = np.arange(12, dtype=np.float32).reshape(6, 2)
Y = [0, 1, 0, 0, 1, 0]


def test_arrays_are_taken_whole_even_row_numbers_and_leaks():
    given = np.column_stack([X, Y])
    dataset = from_arrays(given, np.array(Y, dtype=bool))
    assert np.array_equal(dataset.features, given)
    assert (dataset.labels.dtype, dataset.labels.tolist()) == (np.int64, Y)
    assert dataset.profile["sha256"] == fingerprint(given, Y)


def test_a_frame_gives_the_dataset_that_its_file_gives(clean, save):
    features = clean.drop(columns="churn").set_axis(range(40, 0, -1))
    dataset = from_arrays(features.astype({"city": "category"}), clean["churn"] == "yes")
    loaded = load_dataset("d", path=save(clean), target="churn")
    assert_frame_equal(dataset.to_frame(), loaded.to_frame())
    assert dataset.profile["sha256"] == fingerprint(features, dataset.labels)


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        (np.where(X == 5, np.nan, X), Y, 'NaN or infinity in column "column_1".* 2'),
        (np.where(X == 5, -np.inf, X), Y, "NaN or infinity"),
        (X, Y[:5], r"shape \(5,\), but X has 6 rows"),
        (X[:, 0], Y, "rows x columns"),
        ([[1, 2], [3]], [0, 1], "rows x columns"),
        (X[:0], [], "empty"),
        (X * 1j, Y, "complex"),
        (X, [0, 1, 2, 0, 0, 0], "0 and 1, but has 0, 1, 2"),
        (X, [0, 1, 0.5, 0, 0, 0], "0 and 1"),
        (X, list("010010"), "0 and 1"),
        (X, [0, 1, np.nan, 0, 0, 0], "NaN"),
        (X, [0] * 6, "one class"),
    ],
)
def test_bad_arrays_are_named(features, labels, message):
    with pytest.raises(InputError, match=f"^mine: .*{message}"):
        from_arrays(features, labels, "mine")


def test_one_new_row_gets_the_trained_types(save):
    path = save("Extra;CODE;town;Label;age;income\nx;007;;4;-200;1,5\n")
    order = ["age", "code", "income", "town", "label_"]
    rows = conform(path, ["age", "income", "label_"], ["code", "town"], missing=[-200], order=order)
    expected = pd.DataFrame([[np.nan, "007", 1.5, None, 4.0]], columns=order)
    assert_frame_equal(rows, expected.astype({"town": "str"}))


def test_a_frame_is_conformed_row_for_row():
    frame = pd.DataFrame({"b": [1.0, np.nan, 2.0], "a": ["1.5", None, 3]}, index=[7, 7, 3])
    expected = pd.DataFrame({"a": [1.5, np.nan, 3.0], "b": ["1", None, "2"]})
    assert_frame_equal(conform(frame, ["a"], ["b"]), expected)


def test_an_array_is_read_in_the_trained_order():
    rows = [["red", 2]]
    assert conform(rows, ["n"], ["w"], order=["w", "n"]).to_dict("list") == {"w": ["red"], "n": [2]}
    assert conform(rows, ["column_1"], ["column_0"]).iloc[0].tolist() == ["red", 2]
    assert conform(pd.DataFrame(X), ["a", "b"], [])["b"].tolist() == X[:, 1].tolist()


def test_a_model_of_one_feature_reads_a_file_of_one_column(save):
    assert conform(save("Air temp\n21.5\n"), ["air temp"], [])["air temp"].tolist() == [21.5]


@pytest.mark.parametrize(
    ("rows", "categorical", "message"),
    [
        (pd.DataFrame({"b": [1]}), ["c"], 'lacks.*"a", "c"'),
        (pd.DataFrame({"a": ["old"], "b": [1]}), [], '"a", row 1: "old" is not a number'),
        (np.array([[1, np.inf]]), [], "infinite"),
        (np.ones((2, 3)), [], "has 3 features"),
        (np.ones((2, 3)), ["c"], "needs column names"),
    ],
)
def test_rows_that_do_not_fit_are_named(rows, categorical, message):
    with pytest.raises(InputError, match=f"^new.*{message}"):
        conform(rows, ["a", "b"], categorical, source="new")
