"""New rows give the same inputs in any equivalent form, or are refused by column."""

import json
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

from qverdict.data import TableFile, from_arrays, load_dataset
from qverdict.errors import InputError
from qverdict.splits.preprocessing import Preprocessor

pytestmark = pytest.mark.filterwarnings("error")

rng = np.random.default_rng(0)
RATE, MASS = rng.integers(1, 60, 200), rng.integers(50, 110, 200)
ROWS = pd.DataFrame(
    {
        "rate": [f"{rate}%" for rate in RATE],
        "mass": [f"{mass} kg" for mass in MASS],
        "share": RATE / 100,
        "count": MASS * 31,
        "member": rng.choice(["TRUE", "FALSE", "unknown"], 200),
        "town": rng.choice(["Lyon", "Köln", "None"], 200),
        "code": rng.choice(["02", "3", "10"], 200),
        "y": rng.integers(0, 2, 200),
    }
)


@pytest.fixture
def saved(tmp_path):
    def save(rows, **options):
        rows.to_csv(tmp_path / "rows.csv", index=False, **options)
        return tmp_path / "rows.csv"

    return save


def trained(path, **settings):
    dataset = load_dataset("d", path=path, target="y", **settings)
    fitted = Preprocessor.fit(dataset.features, "standard", dataset.profile)
    return Preprocessor(**json.loads(json.dumps(asdict(fitted)))), dataset.features


@pytest.fixture
def fitted(saved):
    return trained(saved(ROWS), categorical=["code"])


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"rate": RATE / 100},
        {"share": ROWS["rate"]},
        {"mass": MASS},
        {"count": [f"{count:,.1f}" for count in ROWS["count"]]},
        {"member": ROWS["member"].str.title()},
        {"town": ROWS["town"].str.upper() + " "},
        {"town": ROWS["town"].replace({"Lyon": "\uff2cyon", "Köln": "Köln."})},
        {"code": ROWS["code"].astype(float)},
    ],
    ids=lambda changes: "".join(changes),
)
def test_equivalent_forms_give_the_same_inputs(fitted, saved, changes):
    preprocessor, features = fitted
    rows = ROWS.assign(**changes)
    for given in (rows, saved(rows), rows.drop(columns="y").to_numpy()):
        pd.testing.assert_frame_equal(preprocessor.read(given), features)


def test_a_frame_from_pandas_gives_what_its_file_gives_or_is_refused(fitted, saved):
    preprocessor, _ = fitted
    path = saved(ROWS.query("member != 'unknown' and town != 'None'"))
    pd.testing.assert_frame_equal(preprocessor.read(pd.read_csv(path)), preprocessor.read(path))
    with pytest.raises(InputError, match=r'"town" has NaN.*"None"'):
        preprocessor.read(pd.read_csv(saved(ROWS)))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("rate", RATE),
        ("mass", [f"{mass}000 g" for mass in MASS]),
        ("count", ROWS["rate"]),
        ("count", ROWS["mass"]),
        ("count", None),
        ("member", "Y"),
    ],
)
def test_another_unit_or_a_column_that_says_nothing_is_refused(fitted, saved, name, cells):
    rows = ROWS.assign(**{name: cells})
    for given in (rows, saved(rows)):
        with pytest.raises(InputError, match=f'column "{name}"'):
            fitted[0].read(given)


def test_many_unseen_or_empty_cells_are_reported_and_a_few_are_not(fitted):
    def spoilt(n_rows):
        return ROWS.assign(member=ROWS["member"].mask(ROWS.index < n_rows, "maybe"))

    fitted[0].read(spoilt(5))
    with pytest.warns(UserWarning, match='"member": of 200 cells, 90 are new.*"maybe"'):
        fitted[0].read(spoilt(90))
    with pytest.warns(UserWarning, match='"share": of 1 cell'):
        fitted[0].read(ROWS[:1].assign(share=np.nan))


def test_a_run_that_recorded_nothing_refuses_nothing_new(fitted):
    older = replace(fitted[0], read_as=None, largest=[], gaps={})
    with pytest.warns(UserWarning, match='"member"'):
        assert older.read(ROWS.assign(rate=RATE, member="Y"))["rate"].tolist() == RATE.tolist()


def test_the_decimal_mark_and_code_page_are_remembered(saved):
    rows = pd.DataFrame(
        {"x": ["1,234", "0,5"] * 4, "town": ["Омск", "Тула"] * 4, "y": [0] * 7 + [1]}
    )
    preprocessor, _ = trained(saved(rows, sep=";", encoding="cp1251"), encoding="cp1251")
    expected = {"x": [1.234], "town": ["Омск"]}
    assert (
        preprocessor.read(saved(rows[:1], sep=";", encoding="cp1251")).to_dict("list") == expected
    )
    assert preprocessor.read(saved(rows[:1].assign(x=1.234))).to_dict("list") == expected
    assert preprocessor.read(saved(rows[:1], sep="\t")).to_dict("list") == expected
    with pytest.raises(InputError, match="ambiguous"):  # Too far from any scale to tell.
        trained(saved(rows.assign(x=[300, 0.5] * 4)))[0].read(saved(rows[:1], sep="\t"))


def test_an_array_may_still_hold_the_columns_that_were_left_out():
    rows = ROWS[["share", "count"]].assign(id=np.arange(200))
    dataset = from_arrays(rows, ROWS["y"])
    preprocessor = Preprocessor.fit(dataset.features, "standard", dataset.profile)
    assert preprocessor.features == ["share", "count"]
    pd.testing.assert_frame_equal(preprocessor.read(rows.to_numpy()), dataset.features)


def test_the_trained_scale_tells_a_decimal_point_from_thousands(saved):
    rows = pd.DataFrame({"x": 1.001 + MASS / 50, "mass": MASS, "y": ROWS["y"]}).round(3)
    fitted, features = trained(saved(rows, sep=";", decimal=","), decimal=",")
    new = saved(rows, sep=";", float_format="%.3f")
    np.testing.assert_array_equal(fitted.read(new)["x"], features["x"])


@pytest.mark.parametrize("kind", [int, float])
def test_thousands_are_not_read_as_a_little_over_one(saved, kind):
    fitted, _ = trained(saved(pd.DataFrame({"n": (MASS * 31).astype(kind), "y": ROWS["y"]})))
    new = saved(pd.DataFrame({"n": ["3.341", "950", "1.729", "870"], "y": 0}), sep="\t")
    with pytest.raises(InputError, match=r'"3\.341" is ambiguous'):
        fitted.read(new)
    assert fitted.read(TableFile(new, decimal=","))["n"].tolist() == [3341, 950, 1729, 870]


def test_a_percent_sign_on_a_column_of_percentage_points_is_refused(saved):
    fitted, _ = trained(saved(pd.DataFrame({"rate": RATE, "y": ROWS["y"]})))
    with pytest.raises(InputError, match='is written in "%"'):
        fitted.read(pd.DataFrame({"rate": ["70%"]}))
