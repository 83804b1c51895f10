import math

import numpy as np
import pandas as pd
import pytest

from qverdict.compare.closing import closing_text
from qverdict.compare.comparisons import across_datasets, compare
from qverdict.compare.scores import Scores
from qverdict.compare.summary import summarise
from qverdict.compare.sweeps import summarise_noise, sweep
from qverdict.config.protocol import Protocol

WOBBLE = np.array([1, -2, 3, -1, 2, -3]) / 1000
FACTS = {"architecture": "x", "n_parameters": 50, "n_live_parameters": 40, "device": None}
FACTS |= dict.fromkeys(["brier", "ece", "roc_auc", "average_precision", "train_seconds"], 0.5)
FACTS |= {"n_train": 400, "n_validation": 100, "n_test": 100, "n_validation_positives": 20}


def runs(cells, **more):
    return pd.DataFrame(
        {"dataset": dataset, "model": model, "fold": fold, "mcc": mcc, **FACTS, **more}
        for (dataset, model), folds in cells.items()
        for fold, mcc in enumerate(folds)
    )


def scores(gaps, **protocol):
    """A hybrid that leads its control by `gaps` on each dataset's folds."""
    cells = {(name, "hybrid"): 0.5 + gap for name, gap in gaps.items()}
    cells |= {(name, "control"): [0.5] * max(len(gap), 6) for name, gap in gaps.items()}
    settings = Protocol(n_splits=6, **protocol)
    profiles = {name: {} for name in gaps}
    return Scores(runs(cells), profiles, ["hybrid", "control"], {"hybrid": "control"}, settings)


def test_each_verdict_is_put_in_words():
    found = scores({"a": 0.2 + WOBBLE, "b": WOBBLE - 0.2, "c": WOBBLE, "d": 99 * WOBBLE})
    comparisons = compare(found)
    assert [row["verdict"] for row in comparisons] == [
        "better",
        "worse",
        "equivalent",
        "inconclusive",
    ]
    text = closing_text(found, summarise(found), comparisons, across_datasets(found))
    assert f"allows a difference from {comparisons[3]['ci_low']:+.3f} to" in text
    assert text.index("better") < text.index("mean MCC")


def test_an_incomplete_dataset_gets_no_verdict_and_keeps_its_place_in_the_family():
    found = scores({"whole": 0.2 + WOBBLE, "short": 0.2 + WOBBLE[:5]})
    whole, _, short, short_control = summarise(found)
    assert (whole["wilcoxon_p"], whole["wilcoxon_p_holm"]) == (2 / 64, 4 / 64)
    assert (short["status"], short["mcc_mean"]) == ("ERROR", None)
    assert (short_control["status"], short_control["wilcoxon_p"]) == ("ok", None)
    assert [row["verdict"] for row in compare(found)] == ["better", None]
    assert across_datasets(found)["hybrids"] == {"hybrid": None}


def test_the_rank_test_pairs_the_first_repeat_and_the_verdict_uses_all():
    found = scores({"a": np.append(0.2 + WOBBLE, WOBBLE - 0.2)}, n_repeats=2)
    assert summarise(found)[0]["rank_biserial"] == 1
    assert compare(found)[0]["difference"] == pytest.approx(0)


def test_seeds_are_averaged_within_a_fold():
    table = pd.concat([runs({("a", "m"): [0.1, 0.5]}), runs({("a", "m"): [0.3, 0.9]})])
    (row,) = summarise(Scores(table, {"a": {}}, ["m"], {}, Protocol(n_splits=2, n_seeds=2)))
    assert row["fold_mcc"] == pytest.approx((0.2, 0.7))
    assert row["mcc_std"] == pytest.approx(0.5 / math.sqrt(2))
    assert row["mcc_seed_std"] == pytest.approx(0.3 / math.sqrt(2))
    assert row["mcc_per_kparam"] == pytest.approx(9)


@pytest.mark.parametrize(
    ("clean", "noisy", "expected"),
    [
        (0.2, [0.1, 0, 0.1], (True, 0.2)),
        (0.2, [0.1] * 3, (True, None)),
        (0, [0] * 3, (False, None)),
    ],
)
def test_a_lead_is_lost_at_the_first_level_where_it_stops_holding(clean, noisy, expected):
    found, levels = scores({"a": clean + WOBBLE}), [0.1, 0.2, 0.3]
    measured = pd.concat(
        runs({("a", "hybrid"): 0.5 + gap + WOBBLE}, noise_level=level, mcc_rethresholded=0.5)
        for level, gap in zip(levels, noisy, strict=True)
    )
    (row,) = summarise_noise(found, sweep(found, measured, "noise_level", levels))
    assert (row["better_noiseless"], row["lost_at"]) == expected
