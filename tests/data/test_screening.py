"""Identifiers never become features, and features are never taken for identifiers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.data import from_arrays, load_arrays, load_dataset
from qverdict.errors import InputError

PATIENT = np.repeat(np.arange(150), 6)
SICK = np.random.default_rng(0).random(150)[PATIENT] < 0.3
VISITED = np.random.default_rng(0).permutation(
    np.r_[:150, np.random.default_rng(3).integers(150, size=750)]
)


def noise(n_rows):
    return pd.DataFrame(np.random.default_rng(1).normal(size=(n_rows, 2)), columns=["a", "b"])


SUBJECTS = {
    "text": ("patient_id", [f"P{number}" for number in PATIENT], SICK),
    "numbers": ("Subject No", PATIENT, SICK),
    "text under any name": ("file", [f"P{number}" for number in PATIENT], SICK),
    "numbers under any name": ("ref", PATIENT * PATIENT, SICK),
    "numbered class by class": ("ref", PATIENT, PATIENT < 50),
    "cases after controls": ("ref", VISITED + 1001, VISITED >= 110),
    "abbreviated": ("USUBJID", PATIENT, np.random.default_rng(2).random(900) < 0.3),
    "two rows each": ("file", [f"P{row // 2}" for row in range(900)], np.arange(900) // 2 % 3 == 0),
    "labels that vary": ("userID", PATIENT, np.random.default_rng(2).random(900) < 0.3),
}


@pytest.mark.parametrize("kind", SUBJECTS)
def test_a_column_of_subjects_stops_the_study_to_ask(kind):
    name, values, labels = SUBJECTS[kind]
    table = noise(900).assign(**{name: values})
    with pytest.raises(InputError, match=rf'"{name}" seems to name subjects(?s:.*)d\.group'):
        load_arrays("d", table, labels)
    with pytest.raises(InputError, match=f'"{name}" seems to name subjects'):
        from_arrays(table, labels)
    grouped = load_arrays("d", table, labels, group=name)
    assert list(grouped.features) == ["a", "b"]
    assert grouped.groups.tolist() == pd.factorize(table[name])[0].tolist()
    assert name in load_arrays("d", table, labels, keep=[name]).features


def test_with_groups_a_second_name_is_left_out_and_a_trait_stays():
    income = np.random.default_rng(0).integers(20_000, 90_000, 150)[PATIENT]
    table = noise(900).assign(name=[f"N{number}" for number in PATIENT], income=income)
    assert list(from_arrays(table, SICK, groups=PATIENT).features) == ["a", "b", "income"]


@pytest.mark.parametrize("name", ["id", "UDI", "index"])
@pytest.mark.parametrize("n_repeated", [40, 300])
def test_a_row_number_is_left_out_although_rows_are_repeated(name, n_repeated):
    table, rows = noise(300).assign(**{name: np.arange(300)}), np.r_[:300, :n_repeated]
    assert list(load_arrays("d", table.iloc[rows], rows < 90).features) == ["a", "b"]


def test_strong_and_sorted_features_stay():
    rng = np.random.default_rng(0)
    age, town = rng.integers(18, 90, 500), rng.integers(0, 30, 500)
    income = np.sort(rng.choice(np.arange(20_000, 120_000), 500, replace=False))
    table = pd.DataFrame({"age": age, "income": income, "town": [f"t{t}" for t in town]})
    table["NO"] = rng.integers(0, 200, 500)
    for labels in (age > 60, income > 90_000, rng.random(500) < town / 40):
        assert list(load_arrays("d", table, labels).features) == list(table)
    assert list(load_arrays("d", table[["age"]], age > 60).features) == ["age"]


def test_a_mix_of_numbers_and_prefixed_numbers_is_an_identifier(save):
    rng = np.random.default_rng(0)
    prefixes = rng.choice(["", "", "", "PC ", "A/5 "], 220)
    tickets = np.char.add(prefixes, rng.integers(1_000, 400_000, 220).astype(str))
    table = noise(300).assign(Ticket=np.resize(tickets, 300), y=rng.integers(0, 2, 300))
    profile = load_dataset("d", path=save(table), target="y").profile
    assert profile["dropped_columns"] == {"Ticket": "an identifier"}
    assert profile["notes"] == ['Left out "Ticket": an identifier.']


@given(st.integers(0, 2**32 - 1), st.integers(40, 400), st.integers(0, 8))
def test_the_order_of_rows_and_columns_never_changes_the_features(seed, n_rows, sort_by):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": rng.normal(size=n_rows),
            "income": rng.integers(0, 10 ** rng.integers(2, 7), n_rows),
            "counter": np.arange(n_rows),
            "filtered": rng.choice(n_rows * rng.integers(1, 20), n_rows, replace=False),
            "town": rng.integers(0, rng.integers(2, 3 * n_rows), n_rows).astype(str),
            "day": np.where(
                rng.random(n_rows) < 0.8, [f"{1800 + i}-01" for i in range(n_rows)], "x"
            ),
            "index": np.arange(n_rows) % rng.integers(2, n_rows),
            "age": rng.integers(18, 90, n_rows),
            "y": rng.permutation(np.arange(n_rows) % 3 == 0),
        }
    ).iloc[np.r_[:n_rows, : rng.integers(n_rows)]]

    def outcome(rows):
        try:
            return set(load_arrays("d", rows.drop(columns="y"), rows["y"]).features)
        except InputError as error:
            return {name for name in table if f'"{name}"' in str(error)}, "refused"

    expected = outcome(table)
    assert outcome(table.sort_values(table.columns[sort_by])) == expected
    assert outcome(table.sample(frac=1, random_state=rng)[rng.permutation(list(table))]) == expected


def visits():
    return noise(900).assign(y=SICK, patient=[f"P{n}" for n in PATIENT], visit=np.arange(900) % 6)


@pytest.mark.parametrize("corner", [(0, 0), (2, 3)])
def test_a_merged_cell_names_its_subject_in_every_row(tmp_path, corner):
    path = tmp_path / "visits.xlsx"
    visits().set_index(["patient", "visit"]).to_excel(path, startrow=corner[0], startcol=corner[1])
    assert (load_dataset("d", path=path, target="y", group="patient").groups == PATIENT).all()


def test_subjects_named_only_in_their_first_row_are_refused(save):
    table = visits()
    path = save(table.assign(patient=table["patient"].where(table["visit"] == 0)))
    with pytest.raises(InputError, match='"patient" seems to name subjects'):
        load_dataset("d", path=path, target="y")
    with pytest.raises(InputError, match=r'"patient": it has many empty cells(?s:.*)each of its'):
        load_dataset("d", path=path, target="y", group="patient")


@pytest.mark.parametrize("index", [["patient"], ["patient", "visit"]])
def test_a_frames_index_of_subjects_keeps_their_rows_together(index):
    X = visits().set_index(index)[["a", "b"]]
    for dataset in (
        load_arrays("d", X, SICK),
        load_arrays("d", X, SICK, group="patient"),
        from_arrays(X, SICK),
    ):
        assert list(dataset.features) == ["a", "b"] and (dataset.groups == PATIENT).all()
    plain = noise(900).rename_axis("id")
    assert load_arrays("d", plain, SICK).groups is None is from_arrays(plain, SICK).groups


AMOUNTS = np.random.default_rng(4).uniform(12_000, 90_000, 900).round(2)


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("Revenue Year To Date", AMOUNTS, AMOUNTS),
        ("dose", 5 + 5 * (PATIENT * 7 % 150), 5 + 5 * (PATIENT * 7 % 150)),
        *(("x", [*map(way.format, AMOUNTS)], AMOUNTS) for way in ("{}kg", "USD {}", "R$ {}")),
    ],
)
def test_amounts_stay_however_they_are_named_or_written(name, cells, values):
    table = visits().drop(columns="y").assign(**{name: cells})
    assert (load_arrays("d", table, SICK, group="patient").features[name] == values).all()


def test_an_age_that_decides_the_label_is_no_subject():
    age = np.random.default_rng(0).integers(18, 90, 900)
    assert "age" in load_arrays("d", noise(900).assign(age=age), age > 50).features


def test_a_short_count_with_a_gap_is_a_row_number():
    table = noise(50).assign(Nr=np.delete(np.arange(1, 52), 7))
    assert list(load_arrays("d", table, np.arange(50) < 20).features) == ["a", "b"]
