"""Whole studies on tables drawn from a known population, with the truth from fresh rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.tree import DecisionTreeRegressor

from qverdict.arrays import Flags, Floats, Ints
from qverdict.config.settings import Study
from qverdict.data import load_dataset
from qverdict.metrics import best_threshold
from qverdict.splits.groups import assign_folds
from qverdict.splits.oversampling import with_synthetic_rows
from qverdict.splits.prepared import Rows
from qverdict.splits.seeds import Seeds, derive
from qverdict.splits.splitters import FixedTest, Split, TimeOrder
from qverdict.tasks import BINARY, MULTICLASS, REGRESSION, Scored, Task

Random = np.random.Generator
Scorer = Callable[[Floats], Floats]
Columns = dict[str, np.ndarray]
POOL = 200_000


class Table(NamedTuple):
    features: Floats
    labels: np.ndarray
    units: Ints
    held_out: Flags | None = None
    times: Ints | None = None

    @property
    def task(self) -> Task:
        if self.labels.dtype.kind == "f":
            return REGRESSION
        return MULTICLASS if self.labels.max() > 1 else BINARY


def circuit_labels(n_qubits: int, seed: int, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows labelled by a random member of the hybrid's own family; the top fifth is positive."""
    import torch

    from qverdict.circuits import QuantumLayer

    rng = np.random.default_rng([n_qubits, seed])
    features = rng.normal(size=(n_rows, n_qubits))
    teacher = QuantumLayer(n_qubits, 2).requires_grad_(False)
    teacher.weights.copy_(torch.as_tensor(rng.uniform(0, 2 * np.pi, teacher.weights.shape)))
    readouts = teacher(torch.as_tensor(np.pi * np.tanh(features), dtype=torch.float32)).numpy()
    scores = readouts @ rng.normal(size=n_qubits)
    return features, (scores > np.quantile(scores, 0.8)).astype(int)


def normal(n_rows: int, rng: Random, share: float = 0.1, apart: float = 2.0) -> Table:
    """Two independent sets of four features, in which the classes lie `apart` and 2 apart."""
    labels = (rng.random(n_rows) < share).astype(np.int64)
    shift = np.repeat([apart, 2.0], 4) / 2
    return Table(rng.normal(size=(n_rows, 8)) + labels[:, None] * shift, labels, np.arange(n_rows))


def grouped(n_rows: int, rng: Random, n_groups: int | None = None) -> Table:
    """Groups of unequal size, each with its own offset, class balance and direction of signal."""
    n_groups = n_groups if n_groups and n_rows < POOL else n_rows // 10
    sizes = rng.lognormal(0, 0.7, n_groups)
    units = rng.choice(n_groups, n_rows, p=sizes / sizes.sum())
    labels = (rng.random(n_rows) < rng.beta(3, 7, n_groups)[units]).astype(np.int64)
    offset, signal = rng.normal(0, 0.5, (2, n_groups, 8))[:, units]
    features = rng.normal(size=(n_rows, 8)) + offset + labels[:, None] * (0.7 + signal)
    return Table(features, labels, units)


def three_classes(n_rows: int, rng: Random) -> Table:
    labels = rng.choice(3, n_rows, p=[0.6, 0.3, 0.1])
    return Table(rng.normal(size=(n_rows, 8)) + 1.5 * np.eye(8)[labels], labels, np.arange(n_rows))


def regression(n_rows: int, rng: Random) -> Table:
    """A smooth target, with heavy-tailed noise."""
    features = rng.normal(size=(n_rows, 8))
    targets = np.tanh(features[:, :4]).sum(axis=1) + 0.7 * rng.standard_t(5, n_rows)
    return Table(features, targets, np.arange(n_rows))


def with_test_file(n_rows: int, rng: Random) -> Table:
    table = resampled("page_blocks0", n_rows, rng)
    return table._replace(held_out=table.units >= 0.7 * n_rows)


def in_time_order(n_rows: int, rng: Random) -> Table:
    """Features and noise that each correlate at 0.8 with their previous values."""
    series, rows = (
        lfilter([0.6], [1, -0.8], rng.normal(size=(n_rows, 9)), axis=0),
        np.arange(n_rows),
    )
    labels = series[:, :4].sum(axis=1) + 1.5 * series[:, 8] > 1.3
    return Table(series[:, :8], labels.astype(np.int64), rows, times=rows)


@cache
def _rows_of(name: str) -> tuple[Floats, Ints]:
    if name == "circuit":
        return circuit_labels(4, 0, POOL)
    dataset = load_dataset(name, bundled=name)
    return dataset.features.to_numpy(float), dataset.labels


def resampled(name: str, n_rows: int, rng: Random) -> Table:
    """Independent draws from a large table, which is thereby the whole population."""
    features, labels = _rows_of(name)
    rows = rng.integers(len(labels), size=n_rows)
    return Table(features[rows], labels[rows], np.arange(n_rows))


POPULATIONS: dict[str, Callable[[int, Random], Table]] = {
    "page_blocks": partial(resampled, "page_blocks0"),
    "satimage": partial(resampled, "satimage"),
    "yeast": partial(resampled, "yeast1"),
    "circuit": partial(resampled, "circuit"),
    "normal": normal,
    "normal, with a gap": partial(normal, apart=2.25),
    "4% positives": partial(normal, share=0.04),
    "groups of 10": grouped,
    "12 groups": partial(grouped, n_groups=12),
    "three classes": three_classes,
    "regression": regression,
    "page_blocks with a test file": with_test_file,
    "a series in time order": in_time_order,
}


def least_squares(
    train: Rows,
    validation: Rows,
    seeds: Seeds,
    columns: slice = slice(None),
    hidden: int = 0,
    ridge: float = 1e-3,
) -> Scorer:
    """On the features, or on a hidden layer drawn afresh, which adds an initialisation's luck."""
    width = train.inputs[:, columns].shape[1]
    rng = np.random.default_rng([seeds.init_seed, columns.start or 0])
    weights = rng.normal(0, width**-0.5, (width, hidden)).astype(np.float32)

    def terms(inputs: Floats) -> Floats:
        return np.tanh(inputs[:, columns] @ weights) if hidden else inputs[:, columns]

    seen = terms(train.inputs)
    seen = seen - seen.mean(axis=0)
    gram = seen.T @ seen + ridge * len(seen) * np.eye(seen.shape[1])
    labels = train.labels
    targets = np.eye(3)[labels] if labels.dtype.kind == "i" and labels.max() > 1 else labels
    slopes = np.linalg.solve(gram, (targets.T.astype(np.float32) @ seen).T).astype(np.float32)
    return lambda inputs: terms(inputs) @ slopes


def tree(train: Rows, validation: Rows, seeds: Seeds) -> Scorer:
    model = DecisionTreeRegressor(
        splitter="random", min_samples_leaf=3, random_state=seeds.init_seed
    )
    model.fit(train.inputs, train.labels.astype(float), check_input=False)
    return partial(model.predict, check_input=False)


@cache
def _study() -> Study:
    models = {
        "hybrid": {"kind": "serial", "n_qubits": 4},
        "control": {"kind": "control", "of": "hybrid"},
        "separable": {"kind": "separable", "of": "hybrid"},
        "logistic": {"kind": "logistic"},
    }
    return Study.checked({"datasets": {"drawn": {"arrays": True}}, "models": models})


def shipped(name: str, train: Rows, validation: Rows, seeds: Seeds) -> Scorer:
    """One of the product's models, oversampled and trained as in a default study."""
    from qverdict.learners import learner_for

    inputs, labels = with_synthetic_rows(
        *train[:2], train.inputs.shape[1], seeds.smote_seed, **dict(_study().smote_kwargs)
    )
    recipe, rows = _study().recipe(name), Rows(inputs, labels, train.rows)
    return learner_for(recipe.kind).fit(recipe, rows, validation, seeds).scores


_LEFT, _RIGHT = slice(0, 4), slice(4, 8)
LEARNERS: dict[str, Callable[[Rows, Rows, Seeds], Scorer]] = {
    "linear": least_squares,
    "linear twin": partial(least_squares, ridge=0.03),
    "random network": partial(least_squares, hidden=12),
    "tree": tree,
    "left": partial(least_squares, columns=_LEFT),
    "right": partial(least_squares, columns=_RIGHT),
    "left network": partial(least_squares, columns=_LEFT, hidden=12),
    "right network": partial(least_squares, columns=_RIGHT, hidden=12),
    **{name: partial(shipped, name) for name in ("hybrid", "control", "separable", "logistic")},
}


class Simulated(NamedTuple):
    """One table's study. By learner: its test predictions, and each fit's score on fresh rows."""

    task: Task
    units: Ints
    tested: dict[str, pd.DataFrame]
    truths: dict[str, pd.DataFrame]


@cache
def _fresh(population: str) -> Table:
    pool = POPULATIONS[population](POOL, np.random.default_rng(0))
    return pool._replace(features=pool.features.astype(np.float32))


def simulate(
    population: str,
    n_rows: int,
    learners: Sequence[str],
    metrics: Sequence[str],
    n_splits: int,
    n_repeats: int,
    seed: int,
) -> Simulated:
    """Draw a table, and cross-validate on it as a study does."""
    rng = np.random.default_rng(derive(population, n_rows, seed))
    while True:  # A study would refuse a table with a class too rare to split.
        table = POPULATIONS[population](n_rows, rng)
        features, labels, task = table.features, table.labels, table.task
        strata = np.zeros(n_rows, np.int64) if task is REGRESSION else labels
        splits, units = _design(table, strata, n_splits, n_repeats, rng)
        if len({len(np.unique(strata[part])) for split in splits for part in split}) == 1:
            break
    pool, n_fresh = _fresh(population), max(2000, n_rows // 2, 100_000 // len(splits))
    columns: dict[str, list[Columns]] = {name: [] for name in learners}
    truths: dict[str, list[list[float]]] = {name: [] for name in learners}
    for fold, split in enumerate(splits):
        seen, start = features[split.training_part], rng.integers(POOL - n_fresh)
        scaled = partial(_standardised, mean=seen.mean(axis=0), scale=seen.std(axis=0) + 1e-9)
        train, validation, test = (Rows(scaled(features[p]), labels[p], p) for p in split)
        encoded = train._replace(labels=task.encoded(train.labels, train.labels))
        fresh, fresh_labels = (each[start : start + n_fresh] for each in pool[:2])
        fresh, seeds = scaled(fresh), Seeds.of_fold(seed, population, fold, n_splits)
        place = {"row": test.rows, "fold": np.full(len(test.rows), fold), "label": test.labels}
        for name in learners:
            score = LEARNERS[name](encoded, validation, seeds)
            decide = _rule(task, validation.labels, score(validation.inputs), train.labels)
            columns[name].append(place | decide(score(test.inputs)))
            new = score(fresh)
            scored = Scored(fresh_labels, new, decide(new)["predicted"])
            truths[name].append([task.metrics[metric].score(scored) for metric in metrics])
    return Simulated(
        task,
        units,
        {name: _stacked(runs) for name, runs in columns.items()},
        {name: pd.DataFrame(rows, columns=metrics) for name, rows in truths.items()},
    )


def _rule(
    task: Task, labels: Ints, scores: Floats, trained_on: Ints
) -> Callable[[Floats], Columns]:
    if task is not BINARY:
        return task.fit_rule(labels, scores, trained_on).columns
    cut = best_threshold(labels, scores).cut  # No metric here needs the calibration.
    return lambda logits: {"logit": logits, "predicted": logits > cut}


def _stacked(runs: list[Columns]) -> pd.DataFrame:
    columns = {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
    return pd.DataFrame(columns).assign(seed_index=0)


def _design(
    table: Table, strata: Ints, n_splits: int, n_repeats: int, rng: Random
) -> tuple[list[Split], Ints]:
    """The splits, and each row's unit."""
    if table.held_out is None and table.times is None:
        repeats = (_splits(strata, table.units, n_splits, rng) for _ in range(n_repeats))
        return [split for splits in repeats for split in splits], table.units
    shared = "drawn", strata, table.units, int(rng.integers(2**31)), n_splits, 5
    splitter = (
        TimeOrder(*shared, times=table.times)
        if table.held_out is None
        else FixedTest(*shared, held_out=table.held_out)
    )
    return [splitter.split(fold) for fold in range(n_splits * n_repeats)], splitter.units


def _standardised(features: Floats, mean: Floats, scale: Floats) -> Floats:
    return ((features - mean) / scale).astype(np.float32)


def _splits(labels: Ints, units: Ints, n_splits: int, rng: Random) -> Iterator[Split]:
    def folds(rows: Ints, n_folds: int) -> Ints:
        if units.max() + 1 < len(units):
            return assign_folds(labels[rows], units[rows], n_folds, int(rng.integers(2**31)))
        # Stratified like scikit-learn's, which takes longer than a cheap learner's fit.
        dealt = np.empty(len(rows), np.int64)
        dealt[np.argsort(labels[rows] + rng.random(len(rows)))] = np.arange(len(rows)) % n_folds
        return dealt

    outer = folds(np.arange(len(labels)), n_splits)
    for fold in range(n_splits):
        part = np.flatnonzero(outer != fold)
        held = folds(part, 5) == 0
        yield Split(part[~held], part[held], np.flatnonzero(outer == fold))
