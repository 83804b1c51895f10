import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle

from qverdict.errors import InputError
from qverdict.evaluate.bootstrap import Forecast, Ranking, resample_counts
from qverdict.evaluate.calibration import METRICS, calibrate, calibration_tables, warm_up
from qverdict.metrics import ece, fit_platt, fit_temperature, sigmoid

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

BASE_RATES = {fold: 0.2 + fold / 100 for fold in range(6)}


def predictions(n_rows=300, n_repeats=1, n_seeds=1, models=("hybrid", "control")):
    """Three folds a repeat, of models whose logits are too high and too sure."""
    rng = np.random.default_rng(0)
    labels = (np.arange(n_rows) % 5 == 0).astype(int)
    parts = [rng.permutation(n_rows) % 3 for _ in range(n_repeats)]
    runs = []
    for model, fold, seed in itertools.product(models, range(3 * n_repeats), range(n_seeds)):
        part = (parts[fold // 3] - fold) % 3
        rows = np.flatnonzero(part < 2)
        run = {"model": model, "fold": fold, "repeat": fold // 3, "seed_index": seed, "row": rows}
        run["split"] = np.where(part[rows] == 0, "test", "validation")
        runs.append(run | {"label": labels[rows], "logit": rng.normal(6 * labels[rows], 4)})
    return pd.concat(map(pd.DataFrame, runs))


def tables(frame, pairs=(("hybrid", "control"),), **settings):
    settings = {"seed": 1, "groups": np.arange(frame["row"].max() + 1)} | settings
    found = {
        model: calibrate(rows, base_rates=BASE_RATES, **settings)
        for model, rows in frame.groupby("model", sort=False)
    }
    curves = pd.concat(curve.assign(model=model) for model, (_, curve) in found.items())
    return *calibration_tables({model: each[0] for model, each in found.items()}, pairs), curves


def oracle_scores(labels, logits):
    probabilities = sigmoid(logits)
    return [
        oracle.roc_auc_score(labels, logits),
        oracle.average_precision_score(labels, logits),
        oracle.log_loss(labels, probabilities),
        oracle.brier_score_loss(labels, probabilities),
        ece(labels, probabilities),
    ]


@given(st.integers(0, 1000), st.integers(30, 150), st.sampled_from([-1, 0, 1, 9]))
def test_weighted_kernels_equal_the_metrics_of_rows_really_repeated(seed, n_rows, decimals):
    rng = np.random.default_rng(seed)
    labels, groups = np.arange(n_rows) % 2, rng.integers(25, size=n_rows)
    logits = np.round(rng.normal(labels), decimals)
    counts = next(resample_counts(25, 100, seed))
    kernels = [kind.of(labels, logits, groups).score(counts) for kind in (Ranking, Forecast)]
    for lane in (0, 1, 63):
        rows = np.repeat(np.arange(n_rows), counts[groups, lane])
        expected = oracle_scores(labels[rows], logits[rows])
        assert np.concatenate(kernels)[:, lane] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("n_rows", [3, 11, 40, 201])
def test_every_resample_is_binned_as_its_repeated_rows_are(n_rows):
    rng = np.random.default_rng(0)
    labels, logits = rng.integers(2, size=n_rows), rng.normal(size=n_rows).round(1)
    counts = next(resample_counts(n_rows, 100, seed=0))
    expected = [ece(labels.repeat(each), sigmoid(logits.repeat(each))) for each in counts.T]
    assert Forecast.of(labels, logits, np.arange(n_rows)).score(counts)[2] == pytest.approx(
        expected
    )


def test_resamples_draw_as_many_groups_as_there_are():
    counts = np.hstack(list(resample_counts(500, 200, seed=0)))
    assert (counts[:, 0] == 1).all() and not counts[:, 201:].any()
    assert (counts[:, :201].sum(axis=0) == 500).all()
    assert (counts[:, 1:201] == 0).mean() == pytest.approx(1 / np.e, abs=0.005)


@pytest.mark.parametrize("method", ["raw", "temperature", "platt", "base_rate"])
def test_ranking_averages_over_folds_and_probability_scores_pool_them(method):
    frame = predictions(n_repeats=2, n_seeds=2, models=["hybrid"])
    frame.loc[frame["fold"] == 1, "logit"] *= -1  # so that one fold ranks backwards
    tests = []
    for (fold, _), run in frame.groupby(["fold", "seed_index"]):
        validation, test = run[run["split"] == "validation"], run[run["split"] == "test"]
        held_out = validation["label"].to_numpy(), validation["logit"].to_numpy()
        calibrated = {
            "raw": test["logit"],
            "temperature": fit_temperature(*held_out)(test["logit"]),
            "platt": fit_platt(*held_out)(test["logit"]),
            "base_rate": np.log(BASE_RATES[fold] / (1 - BASE_RATES[fold])),
        }
        tests.append(test.assign(logit=calibrated[method]))

    def mean_over(*keys):
        parts = pd.concat(tests).groupby(list(keys))
        return np.mean([oracle_scores(p["label"], p["logit"]) for _, p in parts], axis=0)

    expected = [*mean_over("fold", "seed_index")[:2], *mean_over("repeat", "seed_index")[2:]]
    table = tables(frame, n_resamples=10)[0].set_index("method")
    assert table.loc[method, list(METRICS)].tolist() == pytest.approx(expected)


def test_test_labels_do_not_reach_the_calibrators():
    frame = predictions()
    flipped = frame.assign(label=frame["label"] ^ (frame["split"] == "test"))
    before, after = tables(frame)[2], tables(flipped)[2]
    assert before["mean_probability"].equals(after["mean_probability"])
    assert before["positive_rate"].to_numpy() == pytest.approx(1 - after["positive_rate"])
    assert (before.groupby(["model", "method"])["n"].sum() == 300).all()


def test_the_brier_interval_is_the_normal_one_on_many_rows():
    frame = predictions(3000, models=["hybrid"])
    test = frame[frame["split"] == "test"]
    error = np.std((sigmoid(test["logit"]) - test["label"]) ** 2) / np.sqrt(3000)
    raw = tables(frame)[0].iloc[0]
    assert raw["brier_high"] - raw["brier_low"] == pytest.approx(2 * 1.96 * error, rel=0.08)


def test_copies_of_rows_or_of_repeats_do_not_narrow_an_interval():
    frame = predictions()
    columns = ["roc_auc_low", "roc_auc_high", "brier_low", "brier_high"]
    expected = tables(frame)[0].loc[0, columns].tolist()
    duplicated = pd.concat([frame, frame.assign(row=frame["row"] + 300)])
    repeated = pd.concat([frame, frame.assign(repeat=1, fold=frame["fold"] + 3)])
    for table in tables(duplicated, groups=np.arange(600) % 300 * 7), tables(repeated):
        assert table[0].loc[0, columns].tolist() == pytest.approx(expected)


def test_differences_are_paired():
    frame = predictions(models=["hybrid"])
    twin = frame.assign(model="control", logit=frame["logit"] + 0.01)
    table, differences, _ = tables(pd.concat([frame, twin]), pairs=[("hybrid", "control")])
    raw = differences.iloc[0]
    assert raw[["model", "against", "method"]].tolist() == ["hybrid", "control", "raw"]
    assert raw["brier"] == pytest.approx(table.loc[0, "brier"] - table.loc[4, "brier"])
    assert -0.002 < raw["brier_low"] < raw["brier"] < raw["brier_high"] < 0


def test_only_the_seed_moves_a_models_intervals():
    frame = predictions()
    alone, no_pairs, _ = tables(frame[frame["model"] == "control"])
    assert tables(frame)[0].iloc[4:].reset_index(drop=True).equals(alone)
    assert no_pairs.empty and "ece_high" in no_pairs
    assert tables(frame, seed=2)[0].loc[4, "nll_low"] != alone.loc[0, "nll_low"]


@pytest.mark.parametrize(
    "logits",
    [lambda f: 0.0, lambda f: 1e6, lambda f: f["label"] * 2e6 - 1e6, lambda f: f["logit"] * 1e6],
)
def test_degenerate_logits_on_few_rows_give_finite_tables(logits):
    frame = predictions(60).assign(logit=logits)
    table, differences, reliability = tables(frame)
    for each in table, differences, reliability:
        assert np.isfinite(each.select_dtypes("number")).all(axis=None)
    assert (table.loc[table["method"] == "platt", "nll"] < np.log(2)).all()


def test_a_diverged_run_is_named():
    with pytest.raises(InputError, match="Fold 0"):
        tables(predictions(models=["hybrid"]).assign(logit=np.nan))


def test_resamples_are_not_held_in_memory():
    frame = predictions(30_000, models=["hybrid"])
    warm_up()

    def peak(n_resamples):
        tracemalloc.start()
        tables(frame, n_resamples=n_resamples)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(1000) < 1.05 * peak(200)
