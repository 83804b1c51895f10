"""The methods name every setting, and claim nothing that was turned off."""

from typing import Literal, get_args, get_origin

import pytest
from pydantic import BaseModel

from qverdict.config.settings import Study
from qverdict.report.data import ReportData
from qverdict.report.methods import NO_EFFECT, methods

DATASETS = {"datasets": {"yeast": {"bundled": "yeast3"}}}
EVERYTHING = {
    "datasets": {"table": {"path": "table.csv", "target": "y"}},
    "models": {
        "hybrid": {"kind": "serial"},
        "twin": {"kind": "separable", "of": "hybrid"},
        "svm": {"kind": "sklearn", "estimator": "sklearn.svm.SVC", "params": {"C": 2}},
    },
    "tuning": {
        "search_spaces": {n: {"lr": [0.1, 0.2]} for n in ("hybrid", "hybrid_control", "twin")}
    },
    "noise_levels": [0.1],
    "noise_models": {"chip": {"readout": 0.1}},
    "shifts": [{"kind": "gaussian", "strength": 1}],
    "constraints": [{"dataset": "table", "monotone": "x", "direction": "up"}],
    "streams": {
        "datasets": {"flow": {"path": "flow.csv", "target": "y"}},
        "models": {"online": {"kind": "serial"}, "tree": {"kind": "river", "estimator": "a.B"}},
    },
}
# Where a bare 7 would not do.
OTHER = {
    "compare": [("online", "tree")],
    "seeds": [7],
    "params": {"C": 7},
    "search_spaces": {},
    "noise_levels": [0.2],
    "metric": "f1",
    "of": "svm",
    "train_noise": "chip",
    "sweeps": {"s": {"hybrid": {"n_qubits": 8}}},
}


def described(study):
    return " ".join(methods(ReportData(study)))


def variants(value, place="study"):
    """Copies that each differ in one setting, however deep."""
    if isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            if name in NO_EFFECT or name in ("kind", "sweep"):  # A study turns sweep into sweeps.
                continue
            inner = [] if name in OTHER else list(variants(getattr(value, name), f"{place}.{name}"))
            for where, new in inner or [(f"{place}.{name}", other(value, name, field.annotation))]:
                yield where, value.model_copy(update={name: new})
    elif isinstance(value, dict):
        for key, each in value.items():
            for where, new in variants(each, f"{place}.{key}"):
                yield where, value | {key: new}
    elif isinstance(value, list) and value:
        yield from ((where, [new]) for where, new in variants(value[0], place))


def other(settings, name, annotation):
    now = getattr(settings, name)
    if name in OTHER:
        return OTHER[name]
    if get_origin(annotation) is Literal:
        return next(choice for choice in get_args(annotation) if choice != now)
    return not now if isinstance(now, bool) else [7] if isinstance(now, list) else 7


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize("protocol", ["fair", "published"])
def test_a_change_to_any_setting_changes_the_text(protocol):
    study = Study.checked(EVERYTHING | {"protocol": protocol, "n_repeats": 2})
    texts = {place: described(changed) for place, changed in variants(study)}
    assert "study.models.hybrid.encoder_activation" in texts
    silent = {place.rpartition(".")[2] for place, text in texts.items() if text == described(study)}
    assert silent == {"input_scale"}  # A linear encoder has no use for it.


def test_a_setting_that_no_sentence_knows_is_named():
    class Later(Study):
        warm_up: int = 3

    assert "warm_up: 3" in described(Later.checked(DATASETS))


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"n_splits": 7, "n_repeats": 3}, "7-fold cross-validation, repeated 3"),
        ({"models": {"h": {"kind": "serial", "encoder": "pca", "input_scale": 3}}}, "scale: 3"),
        ({"loss": {"kind": "bce"}}, "binary cross-entropy"),
        ({"equivalence_margin": 0.02}, "within 0.02"),
        ({"models": {"p": {"kind": "parallel", "shots": 50}}}, "50 shots a row), beside a"),
        ({"models": {"h": {"kind": "serial", "encoder_activation": "sigmoid"}}}, "sigmoid"),
    ],
)
def test_the_methods_follow_the_settings(settings, phrase):
    assert phrase in described(Study.checked(DATASETS | settings))
    assert phrase not in described(Study.checked(DATASETS))


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"oversample": False}, "SMOTE"),
        ({"patience": None}, "stopping"),
        ({"duplicates": "split"}, "identical"),
        ({"models": {"l": {"kind": "logistic"}}}, "Adam"),
    ],
)
def test_the_methods_claim_nothing_that_was_turned_off(settings, phrase):
    assert phrase in described(Study.checked(DATASETS))
    assert phrase not in described(Study.checked(DATASETS | settings))
