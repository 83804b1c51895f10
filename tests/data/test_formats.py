"""Formats that describe their own columns: Parquet, ARFF, KEEL and OpenML."""

import hashlib
import io
import json
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.io import arff
from sklearn.datasets import fetch_openml

from qverdict.data import load_dataset, read_table
from qverdict.errors import InputError


def test_parquet_types_become_floats_and_text(tmp_path):
    pd.DataFrame(
        {
            "count": pd.array([1, None], "Int64"),
            "flag": [True, False],
            "code": pd.Categorical([1, 2]),
            "country": pd.Categorical(["NA", "FR"]),
            "zip": ["01234", "75001"],
            "amount": ["1.5", "NA"],
            "reading": np.float32([0.5, -99.9]),
            "day": pd.to_datetime(["2024-01-31", None]).date,
            "nested": [[1], [2]],
        }
    ).to_parquet(path := tmp_path / "t.parquet")
    expected = {"count": [1, None], "flag": [1.0, 0.0], "code": ["1", "2"], "country": ["NA", "FR"]}
    expected |= {"zip": ["01234", "75001"], "amount": [1.5, None], "reading": [0.5, None]}
    expected["day"] = ["2024-01-31", None]
    assert_frame_equal(read_table(path, drop=["nested"], missing=[-99.9]), pd.DataFrame(expected))
    with pytest.raises(InputError, match='"nested": its cells are lists'):
        read_table(path)


@pytest.mark.parametrize("name", [None, "position"])
def test_the_index_of_a_saved_frame_is_no_feature_and_has_no_position(clean, tmp_path, name):
    parts = [part.reset_index(drop=True) for _, part in clean.groupby("churn")]
    pd.concat(parts).sample(frac=1, random_state=0).rename_axis(name).to_parquet(tmp_path / "t.pq")
    dataset = load_dataset("d", path=tmp_path / "t.pq", target=-1)
    assert (list(dataset.features), dataset.groups) == (["age", "income", "city"], None)


def test_an_index_of_patients_keeps_their_rows_together(clean, tmp_path):
    clean.set_axis(np.arange(40) // 2).rename_axis("patient").to_parquet(tmp_path / "t.pq")
    dataset = load_dataset("d", path=tmp_path / "t.pq", target="churn")
    assert dataset.groups.tolist() == (np.arange(40) // 2).tolist()
    assert list(dataset.features) == ["age", "income", "city"]


def test_a_partitioned_folder_is_one_table(clean, tmp_path):
    clean.to_parquet(tmp_path / "parts", partition_cols=["city"])
    table = read_table(tmp_path / "parts")[clean.columns]
    assert_frame_equal(*(t.sort_values("income", ignore_index=True) for t in (table, clean)))


ARFF = """% a comment, with a comma
@RELATION people
@attribute 'body mass' NUMERIC
@attribute grade {1,2,3}
@attribute town {'New York',Oslo,NA}
@data
70.5,1,'New York'
% it's another
?,3,NA
61,?,Oslo
"""


def test_arff_agrees_with_scipy(save):
    expected = pd.DataFrame(arff.loadarff(io.StringIO(ARFF))[0])
    for name in ("grade", "town"):
        expected[name] = expected[name].str.decode("ascii").astype("str").replace("?", None)
    assert_frame_equal(read_table(save(ARFF, "t.arff")), expected)


@pytest.mark.parametrize(
    "row",
    [
        '70.5, 1, "New York"',
        "70.5 1\t'New York'",
        "70.5,1,'New York' % it's 100%, really",
        "70.5,'1','New York', {0.5}",
        "{0 70.5, 2 'New York'}",
    ],
)
def test_every_form_of_an_arff_row_is_the_same_row(save, row):
    table = read_table(save(ARFF.replace("70.5,1,'New York'", row), "u.arff"))
    assert_frame_equal(table, read_table(save(ARFF, "t.arff")))


def test_arff_strings_keep_what_is_quoted_and_a_short_row_is_named(save):
    head = "@relation r\n@attribute note string\n@attribute x real\n@data\n"
    rows = "'10%',1\n'?',2\n?,3\n'it\\'s {a}, \"b\"',4\n007,5\n"
    notes = read_table(save(head + rows, "t.arff"))["note"].fillna("missing")
    assert notes.tolist() == ["10%", "?", "missing", 'it\'s {a}, "b"', "007"]
    with pytest.raises(InputError, match="row 10 has 1 value"):
        read_table(save(head + rows + "short\n", "t.arff"))


def test_keel_names_its_columns_and_target_and_a_declared_date_is_left_out(save):
    head = "@relation r\n@attribute Class {a, b}\n@attribute x real[0.0, 9.0]\n"
    head += "@attribute spare integer [0, 1]\n@attribute seen date 'yyyyMMdd'\n"
    head += "@inputs x, seen\n@outputs Class\n@data\n"
    rows = "a, 1.5, 0, 20240101\nb, <null>, 1, 20240102\na, 2.5, 1, 20240101\n"
    dataset = load_dataset("d", path=save(head + rows, "t.dat"))
    assert_frame_equal(dataset.features, pd.DataFrame({"x": [1.5, None, 2.5]}))
    assert dataset.labels.tolist() == [0, 1, 0]


OPENML = """@relation visits
@attribute ward {a,b}
@attribute rate {'10%','20%'}
@attribute x numeric
@attribute class {no,yes}
@data
a,'10%',1.5,no
a,'20%',2.5,yes
b,'10%',3.5,?
b,'10%',4.5,no
"""


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Stands in for OpenML with set 7, and returns the answers that have not been asked for."""

    def answers_for(text):
        api, file = "https://www.openml.org/api/v1/json/data", "https://openml.org/data/v1/7"
        about = {"id": "7", "name": "visits", "url": file, "status": "active", "format": "ARFF"}
        about |= {"md5_checksum": hashlib.md5(text.encode()).hexdigest(), "description": ""}
        features = [
            {"name": name, "index": str(at), "data_type": "numeric" if name == "x" else "nominal"}
            | {"is_target": str(at == 3).lower(), "is_ignore": str(at == 0).lower()}
            | {"is_row_identifier": "false", "number_of_missing_values": "0"}
            for at, name in enumerate(["ward", "rate", "x", "class"])
        ]
        named = f"{api}/list/data_name/visits/limit/2/status/active/"
        answers[named] = json.dumps({"data": {"dataset": [{"did": 7}]}})
        answers[f"{api}/7"] = json.dumps({"data_set_description": about})
        answers[f"{api}/features/7"] = json.dumps({"data_features": {"feature": features}})
        answers[f"{api}/qualities/7"] = "{}"
        answers[file] = text
        return answers

    def urlopen(request, timeout=None):
        if (url := getattr(request, "full_url", request)) not in answers:
            raise URLError("no route")
        answer = io.BytesIO(answers.pop(url).encode())
        answer.info = dict
        return answer

    answers = {}
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    monkeypatch.setattr("qverdict.data.openml.urlopen", urlopen)
    monkeypatch.setattr("sklearn.datasets._openml.urlopen", urlopen)
    return answers_for


@pytest.mark.parametrize("first", ["a,'10%',1.5,no", "{2 1.5}"])
def test_openml_is_read_as_its_metadata_say_and_fetched_once(serve, first):
    serve(OPENML.replace("a,'10%',1.5,no", first))
    dataset = load_dataset("d", openml="Visits")
    assert dataset.features.to_dict("list") == {"rate": ["10%", "20%", "10%"], "x": [1.5, 2.5, 4.5]}
    assert dataset.labels.tolist() == [0, 1, 0]
    assert dataset.profile["credit"] == "OpenML set 7, visits"
    grouped = load_dataset("d", openml=7, group="ward", drop=[1])
    assert (grouped.groups.tolist(), list(grouped.features)) == ([0, 0, 1], ["x"])
    with pytest.raises(InputError, match=r"datasets\.d\.openml.*no route"):
        load_dataset("d", openml=8)


def test_what_scikit_learn_has_downloaded_needs_no_connection(serve):
    answers = serve(OPENML.replace("%", "").replace("?", "no"))
    theirs = fetch_openml(data_id=7)
    answers.clear()
    assert load_dataset("d", openml=7).features["x"].tolist() == theirs.data["x"].tolist()


def test_a_broken_download_is_refused(serve):
    serve(OPENML)["https://openml.org/data/v1/7"] = OPENML[:-15]
    with pytest.raises(InputError, match="checksum"):
        load_dataset("d", openml=7)
