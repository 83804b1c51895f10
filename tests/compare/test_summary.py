"""The summary and the rank tests, from planted fold scores."""

import math

import numpy as np
import pandas as pd
import pytest

from qverdict.compare.conditions import summarise_noise
from qverdict.compare.ranks import rank_tests
from qverdict.compare.scores import Scores
from qverdict.compare.summary import summarise
from qverdict.config.settings import Study
from qverdict.tasks import BINARY

WOBBLE = np.array([1, -2, 3, -1, 2, -3]) / 1000
FACTS = {"architecture": "x", "n_parameters": 50, "n_live_parameters": 40, "device": None}
FACTS |= dict.fromkeys([*BINARY.metrics, "train_seconds"], 0.5)


def runs(cells):
    return pd.DataFrame(
        FACTS | {"dataset": dataset, "model": model, "fold": fold, "mcc": mcc}
        for (dataset, model), folds in cells.items()
        for fold, mcc in enumerate(folds)
    )


def scores(table, n_splits=6, n_repeats=1, **settings):
    names = list(table["dataset"].unique())
    datasets = {name: {"bundled": "-"} for name in names}
    study = Study(datasets=datasets, n_splits=n_splits, n_repeats=n_repeats, **settings)
    return Scores(
        study, table, {name: {} for name in names}, dict.fromkeys(names, n_splits * n_repeats)
    )


def leads(gaps, **settings):
    """A hybrid that leads its control by `gaps` on each dataset's folds."""
    cells = {(name, "hybrid"): 0.5 + gap for name, gap in gaps.items()}
    cells |= {(name, "control"): [0.5] * max(len(gap), 6) for name, gap in gaps.items()}
    return scores(runs(cells), **settings)


def test_an_incomplete_dataset_has_no_scores_and_keeps_its_place_in_the_family():
    found = leads({"whole": 0.2 + WOBBLE, "short": 0.2 + WOBBLE[:5]})
    whole, _, short, short_control = summarise(found)
    assert (whole["wilcoxon_p"], whole["wilcoxon_p_holm"]) == (2 / 64, 4 / 64)
    assert (short["status"], short["mcc_mean"]) == ("ERROR", None)
    assert (short_control["status"], short_control["wilcoxon_p"]) == ("ok", None)
    assert rank_tests(found)["hybrids"] == {"hybrid": None}


def test_the_rank_test_pairs_the_first_repeat():
    found = leads({"a": np.append(0.2 + WOBBLE, WOBBLE - 0.2)}, n_repeats=2)
    assert summarise(found)[0]["rank_biserial"] == 1


def test_seeds_are_averaged_within_a_fold():
    table = pd.concat([runs({("a", "hybrid"): [0.1, 0.5]}), runs({("a", "hybrid"): [0.3, 0.9]})])
    row = summarise(scores(table, n_splits=2, n_seeds=2))[0]
    assert row["fold_mcc"] == pytest.approx((0.2, 0.7))
    assert row["mcc_std"] == pytest.approx(0.5 / math.sqrt(2))
    assert row["mcc_seed_std"] == pytest.approx(0.3 / math.sqrt(2))
    assert row["mcc_per_kparam"] == pytest.approx(9)


@pytest.mark.parametrize(
    ("clean", "p_values", "expected"),
    [
        (0.2, [0.01, 0.5, 0.01], [True, 0.2]),
        (0.2, [0.01] * 3, [True, None]),
        (0, [0.5] * 3, [False, None]),
    ],
)
def test_a_lead_is_lost_at_the_first_level_where_it_stops_holding(clean, p_values, expected):
    levels = {"noise_level": [0.1, 0.2, 0.3], "p_hybrid_better": p_values}
    noise = pd.DataFrame({"dataset": "a", "model": "hybrid", **levels})
    assert summarise_noise(leads({"a": clean + WOBBLE}), noise).iloc[0, 2:].tolist() == expected


def test_a_synthetic_table_is_not_ranked_beside_real_ones():
    found = leads(dict.fromkeys(("a", "b", "made"), 0.1 + WOBBLE))
    found.profiles["made"]["synthetic"] = True
    assert rank_tests(found)["hybrids"]["hybrid"]["datasets"] == ["a", "b"]
