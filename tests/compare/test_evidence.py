import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, matthews_corrcoef, roc_auc_score

from qverdict.compare.evidence import evidence_of
from qverdict.tasks import BINARY


def predictions(labels, logits, rng, n_splits=5, units=None):
    """A table of repeats x seeds x rows of logits, with stratified folds that keep units whole."""
    tables, rows = [], np.arange(len(labels))
    for repeat, by_seed in enumerate(logits):
        folds = np.empty(len(labels), int)
        folds[np.argsort(labels + rng.random(len(labels)))] = rows % n_splits
        folds = repeat * n_splits + (folds if units is None else units % n_splits)
        for seed, logit in enumerate(by_seed):
            place = {"row": rows, "fold": folds, "seed_index": seed, "label": labels}
            tables.append(pd.DataFrame(place | {"logit": logit, "predicted": (logit > 0.5) * 1}))
    return pd.concat(tables).sample(frac=1, random_state=0)


def weigh(table, metric, units=None, n_splits=5):
    units = np.arange(table["row"].max() + 1) if units is None else units
    return evidence_of(table, BINARY, BINARY.metrics[metric], units, n_splits)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def labels():
    return (np.arange(200) % 4 == 0) * 1


def test_decisions_are_pooled_over_a_repeat_and_ranks_are_not(labels, rng):
    table = predictions(labels, labels + rng.normal(size=(2, 3, 200)), rng)
    table["repeat"] = table["fold"] // 5
    passes, runs = (table.groupby([key, "seed_index"]) for key in ("repeat", "fold"))
    mcc = [matthews_corrcoef(rows["label"], rows["predicted"]) for _, rows in passes]
    auc = [roc_auc_score(rows["label"], rows["logit"]) for _, rows in runs]
    assert weigh(table, "mcc").by_row.scores == pytest.approx(np.reshape(mcc, (2, 3)).mean(1))
    ranked = weigh(table, "roc_auc")
    assert ranked.by_row.scores == pytest.approx(np.reshape(auc, (2, 15)).mean(1))
    assert ranked.by_fold == pytest.approx(np.reshape(auc, (10, 3)).mean(1))


@pytest.mark.parametrize("metric", ["mcc", "roc_auc", "accuracy", "balanced_accuracy", "f1"])
def test_a_fixed_model_on_a_test_file_has_the_bootstraps_error(metric, labels, rng):
    logits = labels + rng.normal(size=200)
    table = predictions(labels, np.tile(logits, (2, 1, 1)), rng, n_splits=1)
    scored, score = BINARY.scored(table[table["fold"] == 0]), BINARY.metrics[metric].score
    resampled = [score(scored.take(rng.integers(200, size=200))) for _ in range(1000)]
    found = weigh(table, metric, np.arange(500), n_splits=1)
    error = found.by_row.variance()._replace(unseen=0).of_mean(0, 2).standard_error
    assert error == pytest.approx(np.std(resampled), rel=0.07)
    assert (found.n_train, found.n_test) == (300, 200)


@pytest.mark.parametrize("positives", [10, 50])
def test_few_positives_a_fold_hide_none_of_their_variance(positives, rng):
    labels = (np.arange(200) < positives) * 1
    logits = labels + rng.normal(size=200)
    table = predictions(labels, np.tile(logits, (20, 1, 1)), rng)
    ahead = logits[:positives, None] > logits[positives:]
    delong = stats.sem(ahead.mean(axis=1), ddof=0) ** 2 + stats.sem(ahead.mean(axis=0)) ** 2
    steady = weigh(table, "roc_auc").by_row.variance().steady
    assert steady == pytest.approx(delong, rel=0.1)


def test_copies_of_a_row_add_no_evidence(labels, rng):
    logits, units = labels + rng.normal(size=(3, 1, 200)), np.arange(200)
    copied = units.repeat(4)
    once, often = (
        weigh(predictions(labels[rows], logits[..., rows], rng, units=rows), "accuracy", rows)
        for rows in (units, copied)
    )
    assert often.by_row.estimate() == pytest.approx(once.by_row.estimate(), rel=1e-3)


def test_seeds_average_their_luck_away_but_not_the_rows(labels, rng):
    logits = labels + rng.normal(size=200) + rng.normal(size=(4, 8, 200))
    one, eight = (
        weigh(predictions(labels, logits[:, :n], rng), "mcc").by_row.variance() for n in (1, 8)
    )
    assert eight.redrawn == pytest.approx(one.redrawn / 8, rel=0.25)
    assert eight.steady == pytest.approx(one.steady, rel=0.25)


@pytest.mark.parametrize(
    ("metric", "oracle"),
    [("roc_auc", roc_auc_score), ("average_precision", average_precision_score)],
)
def test_two_rows_of_each_class_that_look_like_the_other_are_allowed_for(metric, oracle, rng):
    labels = (np.arange(40) < 10) * 1
    logits, weight = 2 * labels + rng.normal(size=40), 1e-6
    slopes = [
        oracle([*labels, 1 - label], [*logits, logit], sample_weight=[*np.ones(40), weight])
        - oracle(labels, logits)
        for label, logit in zip(labels, logits, strict=True)
    ]
    squares = np.square(slopes) / weight**2
    table = predictions(labels, logits[None, None], rng, n_splits=1)
    unseen = weigh(table, metric, n_splits=1).by_row.variance().unseen
    assert unseen == pytest.approx(2 * squares[:10].mean() + 2 * squares[10:].mean(), rel=1e-3)


def test_twelve_positives_give_an_honest_interval_for_roc_auc(rng):
    labels, missed = (np.arange(300) < 12) * 1, 0
    truth = stats.norm.cdf(3 / 2**0.5) - stats.norm.cdf(2 / 2**0.5)
    for _ in range(200):
        a, b = (
            weigh(
                predictions(
                    labels,
                    (apart * labels + rng.normal(size=300))[None, None],
                    np.random.default_rng(0),
                ),
                "roc_auc",
            )
            for apart in (3, 2)
        )
        low, high = a.by_row.minus(b.by_row).estimate().bounds(0.025)
        missed += not low < truth < high
    assert missed <= 10
