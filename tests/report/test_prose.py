"""Sentences say what the study and its tables say."""

from types import SimpleNamespace

import pytest

from qverdict.report.methods import methods
from qverdict.report.prose import answers
from qverdict.study.settings import Study

DATASETS = {"datasets": {"yeast": {"bundled": "yeast3"}}}
CONTROL = "its matched classical control"


@pytest.mark.parametrize(
    ("verdicts", "headline"),
    [
        (["better"], f"On d0, hybrid is better than {CONTROL}."),
        (["equivalent"] * 2, f"On both datasets, hybrid is equivalent to {CONTROL}."),
        (["inconclusive"] * 3, f"On all 3 datasets, hybrid against {CONTROL} is inconclusive."),
        (
            ["worse", None, "better", "worse"],
            f"Against {CONTROL}, hybrid is better on 1, worse on 2 and without a verdict on 1 "
            "of 4 datasets.",
        ),
    ],
)
def test_the_headline_counts_the_verdicts(verdicts, headline):
    row = {"model": "hybrid", "against": "control"}
    row |= dict.fromkeys(["difference", "ci_low", "ci_high", "p_holm"], 0.1)
    results = SimpleNamespace(
        study=Study.checked(DATASETS),
        comparisons=[row | {"dataset": f"d{at}", "verdict": v} for at, v in enumerate(verdicts)],
        record={"cross_dataset": {"hybrids": {"hybrid": None}}},
    )
    assert [answer.headline for answer in answers(results, matched=True)] == [headline]
    assert answers(results, matched=False) == []


def described(**settings):
    return " ".join(methods(SimpleNamespace(study=Study.checked(DATASETS | settings), record={})))


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"n_splits": 7, "n_repeats": 3}, "7-fold cross-validation of 1 dataset, repeated 3 times"),
        ({"loss": {"kind": "bce"}}, "binary cross-entropy"),
        ({"scaling": "quantile"}, "quantile scaling"),
        ({"n_seeds": 4}, "mean over 4 initialisations"),
        ({"equivalence_margin": 0.02}, "within 0.02"),
        ({"models": {"p": {"kind": "parallel", "shots": 50}}}, "50 shots a row), beside a"),
        (
            {"tuning": {"search_spaces": {name: {"lr": [1, 2]} for name in ("hybrid", "control")}}},
            "“control” (lr in [1.0, 2.0])",
        ),
    ],
)
def test_the_methods_follow_the_settings(settings, phrase):
    assert phrase in described(**settings)
    assert phrase not in described()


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
    assert phrase in described()
    assert phrase not in described(**settings)
