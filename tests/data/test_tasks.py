"""Multi-class and regression targets, and what is screened for them."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from qverdict.data import Dataset, bundled_names, from_arrays, load_arrays, load_dataset
from qverdict.errors import InputError

N = 240


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def noise(rng):
    return pd.DataFrame(rng.normal(size=(N, 3)).round(4), columns=["a", "b", "c"])


def cycle(*values):
    return np.resize(np.array(values), N)


@pytest.mark.parametrize(
    ("y", "settings", "task", "classes"),
    [
        (cycle("b", "a", "a"), {}, "binary", ["a", "b"]),
        (cycle("cat", "Dog", "ant", "dog", "dog"), {}, "multiclass", ["ant", "cat", "dog"]),
        (cycle("x", "y", "z"), {"positive": "y"}, "binary", ["the rest", "y"]),
        (cycle(10, 2, 1), {"task": "multiclass"}, "multiclass", ["1", "2", "10"]),
        (cycle(10, 2, 1), {"categorical": ["y"]}, "multiclass", ["1", "2", "10"]),
        (cycle("007", "010", "1"), {"task": "multiclass"}, "multiclass", ["1", "007", "010"]),
        (cycle("5%", "20%", "20%"), {}, "binary", ["20%", "5%"]),
        (cycle(10, 2, 1), {"task": "regression"}, "regression", []),
        (cycle(0, 1), {"task": "regression"}, "regression", []),
        (cycle(*range(18, 70)), {}, "regression", []),
        (np.linspace(0, 1, N), {}, "regression", []),
    ],
)
def test_the_task_follows_from_the_target(noise, save, y, settings, task, classes):
    read = load_dataset("d", path=save(noise.assign(y=y)), target="y", **settings)
    assert (read.profile["task"], read.profile["classes"]) == (task, classes)
    assert (read.profile["n_positives"] is None) == (task != "binary")
    if task == "multiclass":
        assert [classes[code] for code in read.labels] == [str(text).lower() for text in y]
    if task == "regression":
        assert read.labels.dtype == np.float64
        assert read.labels.tolist() == y.tolist()
    assert load_arrays("d", noise, y, **settings).profile["sha256"] == read.profile["sha256"]


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (cycle(0, 1, 2), {}, r"datasets\.d\.task to multiclass or regression"),
        (cycle(*range(26)), {}, r"datasets\.d\.task"),
        (cycle(0.5, 1, 1.5), {}, r"datasets\.d\.task"),
        (cycle("1", "2", "3", "absent"), {}, r"datasets\.d\.task"),
        (cycle(0, 1, 2), {"task": "multiclass", "positive": 1}, "Remove one"),
        (cycle(0, 1, 2), {"task": "ranking"}, "must be one of"),
        (cycle("x", "y", "z"), {"task": "regression"}, 'row 2: "x" is not a number'),
        ([*np.arange(N - 1) / 7, "high"], {}, r'row 241: "high"(.|\n)*datasets\.d\.missing'),
        (cycle(3.5), {"task": "regression"}, "only one value"),
        ([f"word{n // 2}" for n in range(N)], {}, "limit is 100"),
    ],
)
def test_targets_that_are_refused(noise, save, y, settings, message):
    with pytest.raises(InputError, match=message):
        load_dataset("d", path=save(noise.assign(y=y)), target="y", **settings)


def test_amounts_are_read_as_any_numbers_are(noise, save, rng):
    prices = rng.uniform(500, 9_000, N).round(2)
    cells = [f"{price:_.2f} €".replace(".", ",").replace("_", ".") for price in prices]
    cells[3], cells[4] = "", "-1"
    path = save(noise.assign(y=cells).to_csv(index=False, sep=";", decimal=","))
    read = load_dataset("d", path=path, target="y", missing=[-1])
    assert read.labels.tolist() == np.delete(prices, [3, 4]).tolist()
    assert read.profile["dropped_rows"] == 2


def test_the_fingerprint_sees_fractions_of_an_amount(noise):
    y = np.linspace(0.1, 0.4, N)
    one, other = (from_arrays(noise, labels, task="regression") for labels in (y, y + 0.5))
    assert one.profile["sha256"] != other.profile["sha256"]
    assert Dataset.from_frame(one.to_frame(), one.profile).labels.tolist() == y.tolist()


def test_arrays_take_codes(noise):
    three = from_arrays(noise, cycle(2, 0, 1, 2), task="multiclass", classes=["a", "b", 7])
    assert three.profile["classes"] == ["a", "b", "7"]
    assert three.profile["class_counts"] == [60, 60, 120]
    with pytest.raises(InputError, match="codes, 0 to 2"):
        from_arrays(noise, cycle(1, 2, 3), task="multiclass")
    with pytest.raises(InputError, match="finite numbers"):
        from_arrays(noise, cycle(1, np.inf), task="regression")


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "diabetes"])
def test_the_sets_of_scikit_learn_are_theirs_and_pass_the_screen(name):
    unscaled = {"scaled": False} if name == "diabetes" else {}
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True, **unscaled)
    read = load_dataset(name, bundled=name)
    assert np.array_equal(read.features, X)
    assert np.array_equal(read.labels, y)
    assert load_arrays(name, X, y, task=read.profile["task"]).features.shape == X.shape


def test_other_bundled_sets_have_their_published_sizes():
    sizes = {
        "balance": (625, 4, 3),
        "car": (1728, 6, 4),
        "contraceptive": (1473, 9, 3),
        "dermatology": (358, 34, 6),
        "new_thyroid": (215, 5, 3),
        "page_blocks": (5472, 10, 5),
        "segment": (2310, 19, 7),
        "airfoil": (1503, 5, 0),
        "auto_mpg": (392, 5, 0),
        "compactiv": (8192, 21, 0),
        "concrete": (1030, 8, 0),
        "yacht": (308, 6, 0),
    }
    others = {*bundled_names()} - {*bundled_names("binary"), "iris", "wine", "digits", "diabetes"}
    read = {name: load_dataset(name, bundled=name) for name in others}
    assert {n: (*d.features.shape, len(d.profile["classes"])) for n, d in read.items()} == sizes


@pytest.mark.parametrize("n_classes", [3, 12])
def test_features_that_give_a_class_away(noise, n_classes):
    y = cycle(*range(n_classes))
    for leak in (y * 2.5, (y == 1) * 1, np.where(y == 2, np.nan, noise["a"]), y.astype(str)):
        with pytest.raises(InputError, match=r'given away by\n  "leak"'):
            load_arrays("d", noise.assign(leak=leak), y, task="multiclass")


@pytest.mark.parametrize(
    "leak",
    [
        lambda y: y * 1.1,
        lambda y: -np.log(y),
        lambda y: y.round(-1),
        lambda y: y > 60,
        lambda y: np.array(["low", "middle", "high"])[np.digitize(y, [40, 70])],
        lambda y: np.where(np.arange(N) % 5, y, np.nan),
    ],
)
def test_features_that_give_an_amount_away(noise, rng, leak):
    y = rng.uniform(10, 100, N)
    with pytest.raises(InputError, match=r'given away by\n  "leak": [^\n]*\nList'):
        load_arrays("d", noise.assign(leak=leak(y)), y)
    assert "leak" in load_arrays("d", noise.assign(leak=leak(y)), y, keep=["leak"]).features


def test_a_total_is_given_away_by_its_parts_but_not_by_a_good_predictor(noise, rng):
    with pytest.raises(InputError, match=r'by\n  "a": .*\n  "c": .*\nList'):
        load_arrays("d", noise, noise["a"] - noise["c"])
    assert not load_arrays("d", noise, noise @ [1.7, -0.4, 2]).profile["notes"]
    close = load_arrays("d", noise, noise["a"] + rng.normal(0, 0.02, N))
    assert close.profile["notes"] == ['"a" alone can tell the target of many rows.']
    assert not load_arrays("d", noise[["a"]], noise["a"] ** 3).profile["dropped_columns"]


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_subjects_are_told_from_measurements(noise, rng, task):
    who = rng.integers(40, size=N)

    def target(level):
        return (level * 4 // 40) if task == "multiclass" else level + rng.normal(0, 2, N)

    with pytest.raises(InputError, match='"code" seems to name subjects'):
        load_arrays("d", noise.assign(code=who), target(rng.permutation(40)[who]), task=task)
    # From 0, it could as well be subjects numbered class after class.
    assert "code" in load_arrays("d", noise.assign(code=who + 18), target(who), task=task).features
