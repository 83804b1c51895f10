"""Sentences say what the study and its tables say."""

import pandas as pd
import pytest

from qverdict.config.settings import Study
from qverdict.report.data import ReportData
from qverdict.report.methods import methods
from qverdict.report.prose import answers, on_streams, under_noise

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
    results = ReportData(
        Study.checked(DATASETS),
        {
            "comparisons": [
                row | {"dataset": f"d{at}", "verdict": v} for at, v in enumerate(verdicts)
            ],
            "cross_dataset": {"hybrids": {"hybrid": None}},
        },
    )
    assert [answer.headline for answer in answers(results, matched=True)] == [headline]
    assert answers(results, matched=False) == []


@pytest.mark.parametrize(
    ("p", "effect", "finding"),
    [(0.03, 1, "the hybrid is ahead"), (0.03, -1, "the control is ahead"), (0.06, 1, "neither")],
)
def test_a_model_is_ahead_across_datasets_only_when_the_test_says_so(p, effect, finding):
    test = {"n_datasets": 6, "n_pairs": 6, "wilcoxon_min_p": 0.03}
    test |= {"wilcoxon_p": p, "rank_biserial": effect}
    row = {"dataset": "d", "model": "hybrid", "against": "control"}
    results = ReportData(
        Study.checked(DATASETS),
        {
            "comparisons": [row | {"verdict": None, "difference": None}],
            "cross_dataset": {"hybrids": {"hybrid": test}},
        },
    )
    assert finding in answers(results, matched=True)[0].across


@pytest.mark.parametrize(
    ("n_splits", "phrase"), [(4, "too few"), (5, "a (lost at 0.01) and b (kept")]
)
def test_the_fate_of_a_lead_under_noise_is_told_if_it_could_be_tested(n_splits, phrase):
    rows = [
        {"dataset": name, "model": "hybrid", "better_noiseless": name != "c", "lost_at": lost}
        for name, lost in {"a": 0.01, "b": None, "c": None}.items()
    ]
    study = Study.checked(DATASETS | {"n_splits": n_splits, "noise_levels": [0.01]})
    (sentence,) = under_noise(
        ReportData(
            study,
            {"summary": [row | {"status": "ok"} for row in rows]},
            {"noise_summary": pd.DataFrame(rows)},
        )
    )
    assert phrase in sentence and "c (" not in sentence


def test_a_stream_is_summed_up_without_its_failed_runs():
    runs = [
        ("hybrid", 0.6, None),
        ("hybrid", 0.8, None),
        ("control", 0.9, None),
        ("control", 0, "x"),
    ]
    results = ReportData(
        Study.checked({"streams": {}}),
        None,
        {
            "stream_runs": pd.DataFrame(
                [
                    {"dataset": "bananas", "framework": model, "accuracy": score, "error": error}
                    for model, score, error in runs
                ]
            )
        },
    )
    (sentence,) = on_streams(results)
    assert "score 0.700 against 0.900 on bananas." in sentence


def described(**settings):
    return " ".join(methods(ReportData(study=Study.checked(DATASETS | settings), record={})))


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
