import subprocess
import sys

import pytest

from qverdict.config.settings import Study
from qverdict.errors import InputError

DATA = {"datasets": {"yeast": {"bundled": "yeast3"}}}
HYBRID = {"kind": "serial"}


def tuned(**spaces):
    return {"tuning": {"search_spaces": spaces}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_split": 3}, '"n_split" is not a setting. Did you mean "n_splits"?'),
        ({"n_splits": 1}, "n_splits: 1 is not allowed. It should be greater than or equal to 2"),
        ({"patience": False}, "patience: false is not a number"),
        ({"lr": float("nan")}, "lr: nan is not allowed"),
        ({"scaling": "Quantil"}, 'Did you mean "quantile"?'),
        ({"noise_levels": [0.8]}, "noise_levels: 0.8 is past 0.75"),
        ({"noise_levels": [-0.1]}, "noise_levels.0: -0.1 is not allowed"),
        ({"smote_kwargs": {"k_neighbours": 3}}, 'Did you mean "k_neighbors"?'),
        ({"shifts": [{"kind": "gausian", "strength": 1}]}, 'Did you mean "gaussian"?'),
        ({"constraints": [{"dataset": "yest", "flip": ["a"]}]}, 'Did you mean "yeast"?'),
        ({"datasets": {}}, "The study has no data"),
        ({"datasets": {"a": {"path": "a.csv"}}}, "datasets.a: name the column to predict"),
        ({"datasets": {"a": "a.csv"}}, "datasets.a: 'a.csv' should be a mapping"),
        ({"datasets": {"../a": {"bundled": "x"}}}, '"../a" cannot be a name'),
        ({"models": {"a b": HYBRID}}, '"a b" cannot be a name'),
        ({"models": {"$(x)": HYBRID}}, "cannot be a name"),
        ({"models": {"a": HYBRID, "A": HYBRID}}, "differ only in case"),
        ({"models": {"h": {"kind": "serail"}}}, 'models.h: "serail" is not a kind. Did you mean'),
        ({"models": {"h": HYBRID | {"n_qbits": 2}}}, 'models.h: "n_qbits" is not a setting'),
        ({"models": {"h": HYBRID | {"n_qubits": 0}}}, "models.h.n_qubits: 0 is not allowed"),
        ({"models": {"h": HYBRID, "c": {"kind": "frozen", "of": "c"}}}, '"c", which is no hybrid'),
        (tuned(hybrid={"lr": [0.1, 0.2]}, control={"lr": [0.1]}), '2 trials and "control" 1 trial'),
        (tuned(hybrid={"lr": ["1e-1", 0.1]}, control={"lr": [0.1, 1]}), "no fair comparison"),
        (tuned(control={"lr": [0.1]}) | {"protocol": "published"}, '"hybrid" 0 trials'),
        (tuned(control={"n_qubits": [2]}), '"n_qubits" cannot be tuned'),
        (tuned(hybrid={"n_qbits": [2]}), 'Did you mean "n_qubits"'),
        (tuned(hybrid={"lr": [0]}), "search_spaces.hybrid: lr: 0 is not allowed"),
        (tuned(hybrid={}), "search space is empty"),
        (tuned(hybrid={"lr": []}), "search space is empty"),
        (tuned(other={"lr": [0.1]}), '"other" is not a model'),
        ({"compare": [["hybrid", "contrl"]]}, 'Did you mean "control"?'),
        ({"compare": [["hybrid", "hybrid"]]}, "set against itself"),
        ({"metric": "rmse"}, 'metric: "rmse" is not a choice'),
        ({"n_repeats": 0}, "n_repeats: 0 is not allowed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named_with_its_mend(change, message):
    with pytest.raises(InputError) as refusal:
        Study.checked(DATA | change)
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_each_hybrid_gets_one_control():
    models = {"a": HYBRID, "b": {"kind": "parallel"}, "c": {"kind": "control", "of": "b"}}
    assert Study.checked(DATA | {"models": models}).controls == {"a": "a_control", "b": "c"}


def test_a_study_survives_its_own_dump():
    space = {"lr": ["1e-3"], "patience": [None, 3]}
    study = Study.checked(DATA | tuned(hybrid=space, control=space))
    assert study.search("hybrid").space == {"lr": [0.001], "patience": [None, 3]}
    assert Study.checked(study.model_dump(mode="json")) == study


def test_planning_loads_no_numerical_library():
    code = (
        "import sys, qverdict.pipeline.jobs; print({'torch', 'numpy', 'pandas'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_tilde_in_output_dir_is_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert Study.checked(DATA | {"output_dir": "~/results"}).output_dir == f"{tmp_path}/results"


TWINS = {"h": HYBRID, "s": {"kind": "separable", "of": "h"}, "f": {"kind": "frozen", "of": "h"}}


@pytest.mark.parametrize("protocol", ["fair", "published"])
def test_twins_and_controls_inherit_the_hybrids_tuning(protocol):
    settings = tuned(h={"lr": [0.1, 0.2, 0.3]}) | {"models": TWINS, "protocol": protocol}
    study = Study.checked(DATA | settings)
    assert study.search("h").n_trials == 3
    assert all(study.search(name) == study.search("h") for name in ("s", "f", "h_control"))


def test_a_search_over_architectures_gives_the_control_as_many_trials_of_training():
    study = Study.checked(DATA | tuned(hybrid={"n_qubits": [2, 3, 4]}))
    assert study.search("control").n_trials == 3
    assert not study.search("control").alters_architecture


def test_every_model_gets_the_trials_from_its_kinds_space():
    models = TWINS | {"l": {"kind": "logistic"}, "b": {"kind": "boosting"}}
    study = Study.checked(DATA | {"models": models, "tuning": {"n_trials": 8}})
    assert {study.search(name).n_trials for name in study.models} == {8}


def test_a_hybrid_meets_its_own_control_and_twins_and_the_rivals():
    study = Study.checked(DATA | {"models": TWINS | {"g": HYBRID, "l": {"kind": "logistic"}}})
    of_h = [("h", other) for other in ("h_control", "s", "f", "l")]
    assert study.pairs == [*of_h, ("g", "g_control"), ("g", "l")]


def test_repeats_are_fewer_on_large_tables_and_one_under_the_published_protocol():
    study = Study.checked(DATA)
    assert [study.repeats(rows) for rows in (300, 10_000, 50_000, 300_000)] == [10, 10, 2, 1]
    assert Study.checked(DATA | {"protocol": "published"}).repeats(300) == 1
    assert Study.checked(DATA | {"protocol": "published", "n_repeats": 3}).repeats(300) == 3


def test_a_built_in_space_leaves_alone_what_the_study_has_set():
    models = {"h": HYBRID, "svm": {"kind": "svm", "params": {"C": 3}}}
    study = Study.checked(DATA | {"models": models, "lr": 0.5, "tuning": {}})
    spaces = {name: set(study.search(name).space) for name in study.models}
    assert spaces == {"h": {"batch_size"}, "h_control": {"batch_size"}, "svm": {"gamma"}}
