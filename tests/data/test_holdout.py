"""A fixed test file, and rows in time order."""

import numpy as np
import pandas as pd
import pytest

from qverdict.data import Dataset, load_arrays, load_dataset
from qverdict.data.times import time_ranks
from qverdict.errors import InputError


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "size": rng.normal(size=120).round(4),
            "time": rng.uniform(1, 9, 120).round(2),
            "city": rng.choice(["Lyon", "Köln"], 120),
            "y": rng.choice(["cat", "dog", "eel"], 120),
        }
    )


@pytest.fixture
def load(save):
    def from_frames(train, test, target="y", **settings):
        paths = {"path": save(train, "train.csv"), "test": save(test, "test.csv")}
        return load_dataset("d", target=target, **paths, **settings)

    return from_frames


def test_test_rows_follow_and_survive_storage(table, load, save):
    dated = table.assign(day=np.arange(120) // 2)
    read = load(dated[:80], dated[80:], time="day")
    whole = load_dataset("d", path=save(table), target="y")
    pd.testing.assert_frame_equal(read.features, whole.features)
    again = Dataset.from_frame(read.to_frame(), read.profile)
    pd.testing.assert_frame_equal(again.features, whole.features)
    assert again.labels.tolist() == whole.labels.tolist()
    assert again.held_out.tolist() == [False] * 80 + [True] * 40
    assert again.times.tolist() == dated["day"].tolist()


def test_the_test_file_is_read_in_the_forms_of_the_training_file(table, load):
    test = table[80:].assign(city=table["city"].str.upper(), y=table["y"].str.title() + ".")
    test = test.iloc[:, ::-1].rename(columns=str.title).to_csv(sep=";", decimal=",")
    clean = load(table[:80], table[80:]).profile["sha256"]
    assert load(table[:80], test.encode("cp1252")).profile["sha256"] == clean


def test_files_without_headers_and_arrays_go_by_position(table, load, save):
    numbers = table[["size", "time"]].assign(y=table["size"] ** 2 + table["time"] / 3)
    train, test = (part.to_csv(header=False, index=False) for part in (numbers[:80], numbers[80:]))
    read = load(train, test, target=-1)
    assert read.labels.tolist() == numbers["y"].tolist()
    X, y = numbers.to_numpy()[:80, :2], numbers["y"][:80]
    assert load_arrays("d", X, y, test=save(test)).profile["sha256"] == read.profile["sha256"]
    with pytest.raises(InputError, match="has 2 columns"):
        load(train, numbers[80:].iloc[:, 1:].to_csv(header=False, index=False), target=-1)


def test_test_rows_change_the_fingerprint_and_nothing_about_the_training_rows(table, load):
    table = table.assign(y=np.where(table["y"] == "cat", "yes", "no"), spare=np.nan)
    plain = load(table[:40], table[40:])
    other = table[40:].assign(city=["LYON"] * 79 + ["Oslo"], y=["yes"] * 78 + ["no"] * 2, spare=1)
    changed = load(table[:40], other)
    pd.testing.assert_frame_equal(plain.features[:40], changed.features[:40])
    for key in ("classes", "read_as", "dropped_columns", "categorical"):
        assert plain.profile[key] == changed.profile[key]
    moved = load(table[:41], table[41:])
    assert len({read.profile["sha256"] for read in (plain, changed, moved)}) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="size"), r'lacks "size"(.|\n)*datasets\.d\.drop'),
        (lambda t: t.drop(columns="y"), "qverdict predict"),
        (lambda t: t.assign(more=t["size"]), 'also has "more"'),
        (lambda t: t.replace("eel", "fox"), r'classes that .*train\.csv lacks: "fox"'),
        (lambda t: t.assign(y="cat"), "two different labels"),
        (lambda t: t.assign(size="big"), r'test\.csv, column "size", row 2'),
        (lambda t: t.assign(time=t["time"].astype(str) + " h"), 'written in "h"'),
        (lambda t: t.assign(city="Oslo"), "new categories"),
    ],
)
def test_test_files_that_do_not_fit(table, load, change, message):
    with pytest.raises(InputError, match=message):
        load(table[:80], change(table[80:]))


def test_rows_in_both_files_are_left_out_of_training(table, load):
    relabelled = table[70:].assign(y=table["y"].to_numpy()[:50], city=table["city"].str.lower())
    read = load(table[:80], relabelled)
    assert read.features["size"].tolist() == table["size"].tolist()
    assert read.held_out.sum() == 50
    assert "Left out 10 training rows with the features of a test row." in read.profile["notes"]
    with pytest.raises(InputError, match="80 of the 80 rows"):
        load(table[:80], table)


def test_groups_in_both_files_are_left_out_of_training(table, load):
    table["who"] = [f"{n // 6:03}" if n < 80 else str(n // 6) for n in range(120)]
    read = load(table[:80], table[80:], group="who")
    assert (~read.held_out).sum() == 78
    assert np.bincount(read.groups).tolist() == [6] * 13 + [4] + [6] * 6


def test_people_with_one_row_in_each_file_are_caught(table, load):
    table["patient_id"] = np.arange(120) % 100
    with pytest.raises(InputError, match=r'share values of "patient_id"(.|\n)*datasets\.d\.group'):
        load(table[:80], table[80:])
    assert (~load(table[:80], table[80:], group="patient_id").held_out).sum() == 60
    assert (~load(table[:80], table[80:], drop=["patient_id"]).held_out).sum() == 80


def test_test_rows_must_be_later(table, load):
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(120) // 3, "D")
    with pytest.raises(InputError, match=r'1 test row no later .*"2024-01-27"'):
        load(table[:80], table[80:], time="day")


def test_time_is_no_feature_and_rows_without_one_are_left_out(table, tmp_path):
    table.loc[3, "time"], table.loc[4, "time"] = np.nan, -1
    read = load_arrays("d", table.drop(columns="y"), table["y"], time="time", missing=[-1])
    assert list(read.features) == ["size", "city"]
    assert (read.times + 1).tolist() == table["time"].drop([3, 4]).rank(method="dense").tolist()
    assert "Left out 2 rows without a time." in read.profile["notes"]
    stamps = pd.to_datetime(table["size"], unit="D", utc=True).dt.tz_convert("Asia/Tokyo")
    table.set_index(stamps.rename("at")).to_parquet(path := tmp_path / "t.parquet")
    read = load_dataset("d", path=path, target="y", time="at")
    assert (read.times + 1).tolist() == stamps.rank(method="dense").tolist()
    with pytest.raises(InputError, match="cannot be the target or a feature"):
        load_dataset("d", path=path, target="y", time="time", keep=["time"])


@pytest.mark.parametrize(
    ("spelling", "period"),
    [
        *[
            (day, "D")
            for day in ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d%m%Y", "%d/%m/%Y")
        ],
        *[(day, "D") for day in ("%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%y-%m-%d", "%d-%b-%y")],
        *[(day, "D") for day in ("%d %B %Y", "%b %d, %Y", "%a, %d/%m/%Y", "%d%b%Y")],
        *[(month, "M") for month in ("%Y-%m", "%m/%Y", "%m.%Y", "%b-%y", "%B %Y", "01/%m/%y")],
        *[(at, "s") for at in ("%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H.%M.%S", "%m/%d/%Y %I:%M:%S %p")],
        ("%a %b %d %H:%M:%S %Y", "s"),
        ("%G-W%V", "W"),
        ("%Y", "Y"),
    ],
)
def test_dates_in_usual_spellings(spelling, period):
    seconds = np.random.default_rng(0).integers(0, 200_000_000, 100)
    moments = pd.Series(pd.Timestamp("1997-06-01") + pd.to_timedelta(seconds, "s"))
    expected = pd.factorize(moments.dt.to_period(period), sort=True)[0]
    assert time_ranks(moments.dt.strftime(spelling), "here").tolist() == expected.tolist()


@pytest.mark.parametrize(
    "ascending",
    [
        ["-3", "9", "10", "1e3"],
        ["9,5", "10,25", "11"],
        ["1.125", "1.5", "2"],
        ["1700000000000000001", "1700000000000000002"],
        ["Q4 2019", "2020-Q1", "2020Q2"],
        ["2024-01-01T10:00+02:00", "2024-01-01T09:00Z"],
        ["2024-01-02", "5 Jan 2024", "13/01/2024", "01/02/2024"],
        ["01/11/2023", "01/12/2023", "01/01/2024"],
    ],
)
def test_times_in_order(ascending):
    ranks = time_ranks(pd.Series(ascending[::-1]), "here")
    assert ranks[::-1].tolist() == list(range(len(ascending)))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "02/01/2024"], "ambiguous"),
        (["17-10-22", "18-10-02"], "ambiguous"),
        (["13/02/2024", "02/13/2024"], "no time like the rest"),
        (["2024-01-02", "2024-13-01"], '"2024-13-01"'),
        (["2024-01-02", "soon"], '"soon"'),
        (["2024-01-02", "45000"], '"45000"'),
        (["Dec", "Jan"], '"Dec"'),
        (["23:30", "00:15"], '"23:30"'),
        (["5 min", "1 h"], '"1 h"'),
        (["7", "7"], "only one time"),
    ],
)
def test_times_that_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        time_ranks(pd.Series(cells), "here")
