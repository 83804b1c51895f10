import copy
import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict import run_benchmark
from qverdict.errors import InputError
from qverdict.findings.reproduction import checked_study, compare_records, read_record
from qverdict.models import HybridBinaryClassifier


def benchmark(path, **settings):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 3))
    y = (X[:, 0] + rng.normal(size=120) > 0.5).astype(int)
    run_benchmark(
        {"a": (X, y), "b": (-X, y)},
        lambda width: HybridBinaryClassifier(width, n_qubits=2),
        **{
            "n_splits": 2,
            "n_repeats": 1,
            "max_epochs": 2,
            "record_path": path,
            "progress": False,
            **settings,
        },
    )
    return path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return benchmark(tmp_path_factory.mktemp("first") / "record.json")


@pytest.fixture(scope="module")
def record(path):
    return read_record(path)


def altered(record, *keys, to):
    changed = place = copy.deepcopy(record)
    for key in keys[:-1]:
        place = place[key]
    place[keys[-1]] = to
    return changed


def test_a_second_call_reproduces_the_first_whatever_its_timings(path, tmp_path):
    outcome = compare_records(path, benchmark(tmp_path / "again.json"))
    assert outcome.reproduced
    assert (outcome.n_runs, outcome.largest_gap, outcome.changes) == (8, 0, [])


def test_another_seed_does_not_and_is_named_as_the_change(path, tmp_path):
    outcome = compare_records(path, benchmark(tmp_path / "other.json", random_state=1))
    assert not outcome.reproduced
    assert {"folds", "metrics", "summary"} <= {each.part for each in outcome.differences}
    assert "study, random_state: was 0, now 1" in str(outcome)
    assert len(str(outcome).splitlines()) < 40


@pytest.mark.parametrize(
    ("keys", "value", "said"),
    [
        (("fingerprints", "b"), "f00", "now f00"),
        (("folds", 3, "indices", "test"), [0, 1], "b, fold 1, indices, test: not the same"),
        (("metrics", 1, "mcc"), None, "a, fold 0, control, seed_index 0, mcc: was"),
        (("summary", 0, "fold_mcc", 1), 2.0, "a, hybrid, fold_mcc, 1: was"),
        (("comparisons", 0, "verdict"), "better", "was inconclusive, now better"),
        (("cross_dataset", "hybrids", "hybrid", "n_pairs"), 9, "now 9"),
    ],
)
def test_a_change_to_any_finding_is_found_and_placed(record, keys, value, said):
    outcome = compare_records(record, altered(record, *keys, to=value))
    assert not outcome.reproduced
    assert len(outcome.differences) == 1
    assert said in str(outcome)
    assert ("Every verdict is the same" in str(outcome)) == ("verdict" not in keys)


@given(gap=st.floats(1e-8, 1), run=st.integers(0, 7))
def test_the_tolerance_decides(record, gap, run):
    moved = altered(record, "metrics", run, "brier", to=record["metrics"][run]["brier"] + gap)
    assert not compare_records(record, moved, tolerance=gap * 0.9).reproduced
    assert "to within" in str(compare_records(record, moved, tolerance=gap * 1.1))


def test_a_missing_run_is_a_difference_either_way_but_order_is_none(record):
    fewer = record | {"metrics": record["metrics"][1:]}
    assert "was present, now absent" in str(compare_records(record, fewer))
    assert "was absent, now present" in str(compare_records(fewer, record))
    assert compare_records(record, record | {"metrics": record["metrics"][::-1]}).reproduced


def test_a_record_without_runs_reproduces_nothing(record):
    empty = record | {"metrics": []}
    assert not compare_records(empty, empty).reproduced


def test_other_versions_are_reported_and_fail_nothing(record):
    outcome = compare_records(record, altered(record, "versions", "numpy", to="9.9"))
    assert outcome.reproduced
    assert f"numpy: was {np.__version__}, now 9.9" in str(outcome)


def test_a_record_of_run_benchmark_says_how_to_reproduce_it(record):
    with pytest.raises(InputError, match=r"run_benchmark.*qverdict compare"):
        checked_study(record)


def test_a_circuit_may_move_but_not_change(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = {"kind": "serial", "circuit": "old/mine.py:f", "weight_shapes": {"w": 2}}
    record = {
        "study": {"datasets": {"yeast": {"bundled": "yeast3"}}, "models": {"h": model}},
        "fingerprints": {"yeast": None},
        "files": {"old/mine.py": hashlib.sha256(b"original").hexdigest()},
    }
    Path("renamed.py").write_text("original")
    assert checked_study(record, ["renamed.py"])["models"]["h"]["circuit"] == "renamed.py:f"
    Path("mine.py").write_text("edited")
    with pytest.raises(InputError, match=r"mine\.py has changed"):
        checked_study(record, ["mine.py"])


def test_a_noise_models_file_may_move_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = {"datasets": {"yeast": {"bundled": "yeast3"}}}
    record = {
        "study": study | {"noise_models": {"chip": {"model": "old/chip.py:noise"}}},
        "fingerprints": {"yeast": None},
        "files": {"old/chip.py": hashlib.sha256(b"original").hexdigest()},
    }
    Path("chip.py").write_text("original")
    assert checked_study(record, ["chip.py"])["noise_models"]["chip"]["model"] == "chip.py:noise"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot be read"),
        ('{"format_version": 1, "study": {', "not a whole record"),
        ("[]", "not a whole record"),
        (json.dumps({"format_version": 1, "hybrids": {}}), "not a whole record"),
        (json.dumps({"format_version": 99}), "format_version 99"),
    ],
)
def test_what_is_no_record_is_refused(tmp_path, text, message):
    if text is not None:
        (tmp_path / "record.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_record(tmp_path)


def test_diagnostics_are_compared_too(record):
    row = {"dataset": None, "model": "hybrid", "diagnostic": "entanglement", "n_qubits": 2}
    one, other = (record | {"diagnostics": [row | {"value": value}]} for value in (0.5, 0.6))
    assert "value: was 0.5, now 0.6" in str(compare_records(one, other))


def test_a_verdict_counts_in_whichever_table_it_stands(record):
    row = {"dataset": "a", "model": "hybrid", "noise_level": 0.1}
    one, other = (record | {"noise": [row | {"answer": word}]} for word in ("no", "yes"))
    said = str(compare_records(one, other))
    assert "was no, now yes" in said
    assert "Every verdict" not in said
