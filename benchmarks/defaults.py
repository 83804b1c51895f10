"""Whether the default training is near the best of a grid, for the hybrid and its control alike.

`python -m benchmarks.defaults [PART ...]` runs the parts named, or all: `grid`, `models`,
`diagnosis`, `tasks`, `spsa` and `speed` (the timed one). `--cache=FOLDER` keeps the fits of the
first three, so that a run can be resumed; empty it when the code changes.
"""

import copy
import math
import sys
import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pennylane as qml
import torch
from joblib import Memory
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedKFold
from sklearn.preprocessing import StandardScaler
from torch import nn

from benchmarks.harness import SMOKE, best_seconds, table
from benchmarks.simulated import circuit_labels
from qverdict.circuits import DeviceNoise
from qverdict.config.models import Serial
from qverdict.config.protocol import Preparation, Splitting
from qverdict.config.recipe import Recipe
from qverdict.config.training import Focal, Training
from qverdict.data import from_arrays, load_dataset
from qverdict.evaluate.cost import run_cost
from qverdict.learners import fit_run
from qverdict.metrics import best_threshold, mcc
from qverdict.models import HybridBinaryClassifier, ParallelHybridClassifier, classical_baseline
from qverdict.models.base import default_protocol
from qverdict.models.layers import InputLayer
from qverdict.models.randomness import seeded
from qverdict.splits.prepared import Fold, Rows, prepare_fold
from qverdict.splits.splitters import Splitter
from qverdict.training.diagnosis import diagnose, measure
from qverdict.training.loop import train
from qverdict.training.losses import FocalLoss, loss_builder
from qverdict.training.trainers import logits_of
from qverdict.training.validation import r2

CACHE = next((arg.partition("=")[2] for arg in sys.argv if arg.startswith("--cache=")), None)
FOCAL = Focal(kind="focal").model_dump()
CHECKED = range(10, 12 if SMOKE else 20)
"""The folds of the smaller checks."""
DEVICE: Any = DeviceNoise(one_qubit=0.0003, two_qubit=0.008, readout=0.015, shots=1000)
SOLVED = 0.7
"""Logistic regression solves a table where its MCC is at least this."""


def sign_of_sum(n_rows: int, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    features = np.random.default_rng([n_rows, n_features]).normal(size=(n_rows, n_features))
    return features, features.sum(axis=1) > 0


def factors(n_rows: int, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """Noisy mixtures of six hidden factors; a random network of those gives the odds."""
    rng = np.random.default_rng([n_rows, n_features])
    hidden = rng.normal(size=(n_rows, 6))
    features = hidden @ rng.normal(size=(6, n_features)) + rng.normal(size=(n_rows, n_features))
    scores = np.tanh(hidden @ rng.normal(size=(6, 8)) + rng.normal(size=8)) @ rng.normal(size=8)
    scores = scores / scores.std() + 0.15 * rng.logistic(size=n_rows)
    return features, scores > np.median(scores)


def categories(n_rows: int, n_columns: int, n_levels: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Each level of each column adds its own amount to the odds, the first columns the most."""
    rng = np.random.default_rng([n_rows, n_columns])
    codes = rng.integers(n_levels, size=(n_rows, n_columns))
    effects = rng.normal(size=(n_levels, n_columns)) / np.arange(1, n_columns + 1)
    scores = np.take_along_axis(effects, codes, 0).sum(axis=1) + 0.2 * rng.logistic(size=n_rows)
    return pd.DataFrame(codes).map("level {}".format), scores > np.median(scores)


def noise(n_rows: int, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng([n_rows, n_features])
    return rng.normal(size=(n_rows, n_features)), rng.random(n_rows) < 0.4


GENERATED: dict[str, Callable[[], Any]] = {
    "sum_100x3": partial(sign_of_sum, 100, 3),
    "sum_600x100": partial(sign_of_sum, 600, 100),
    "circuit_2000x8": partial(circuit_labels, 8, 1, 2000),
    "sum_2000x500": partial(sign_of_sum, 2000, 500),
    "factors_300x500": partial(factors, 300, 500),
    "categories_1500x500": partial(categories, 1500, 25, 20),
    "factors_300000x20": partial(factors, 300_000, 20),
    "factors_100x10": partial(factors, 100, 10),
    "categories_120x12": partial(categories, 120, 4, 3),
    "noise_100x5": partial(noise, 100, 5),
    "noise_200x200": partial(noise, 200, 200),
    "noise_5000x10": partial(noise, 5000, 10),
}
# The defaults were chosen on the first group. Nothing was trained on a table of the second until
# the settings for its size were fixed.
TABLES = {
    "development": [
        *("sum_100x3", "appendicitis", "hepatitis", "glass0", "spectf", "factors_300x500"),
        *("ionosphere", "wdbc", "sum_600x100", "pima", "vehicle1", "german", "yeast3"),
        *("circuit_2000x8", "page_blocks0"),
    ],
    "held out": [
        *("factors_100x10", "categories_120x12", "shuttle_c2_vs_c4"),
        *("lymphography_normal_fibrosis", "cleveland_0_vs_4", "new_thyroid1", "ecoli_0_vs_1"),
        *("haberman", "bupa", "monk_2", "crx"),
        *("mammographic", "vehicle2", "categories_1500x500", "car_good", "sum_2000x500"),
        *("hypothyroid", "factors_300000x20"),
    ],
}


def turns_and_links(inputs: torch.Tensor, turns: torch.Tensor, links: torch.Tensor) -> Any:
    qml.AngleEmbedding(inputs, range(4), rotation="Y")
    for wire in range(4):
        qml.RY(turns[wire], wire)
        qml.CRX(links[wire], [wire, (wire + 1) % 4])
    return [qml.expval(qml.Z(wire)) for wire in range(4)]


def control_of(hybrid: Callable[[int], nn.Module]) -> Callable[[int], nn.Module]:
    matched = cache(lambda n_inputs: classical_baseline(hybrid(n_inputs)))

    def build(n_inputs: int) -> nn.Module:
        with seeded(0):
            control = matched(n_inputs)
        return type(control)(**control.get_config() | {"protocol": None})

    return build


MODELS: dict[str, Callable[[int], nn.Module]] = {
    "hybrid": HybridBinaryClassifier,
    "control": control_of(HybridBinaryClassifier),
    **{
        encoding: partial(HybridBinaryClassifier, encoding_type=encoding)
        for encoding in ("reuploading", "iqp", "amplitude")
    },
    "separable twin": partial(HybridBinaryClassifier, entangling=False),
    "frozen twin": partial(HybridBinaryClassifier, frozen=True),
    "parallel": ParallelHybridClassifier,
    "parallel's control": control_of(ParallelHybridClassifier),
    "own circuit": partial(
        HybridBinaryClassifier,
        n_qubits=4,
        circuit=f"{__file__}:turns_and_links",
        weight_shapes={"turns": [4], "links": [4]},
    ),
    "own torch module": lambda n: nn.Sequential(nn.Linear(n, 16), nn.ReLU(), nn.Linear(16, 1)),
}


class Point(NamedTuple):
    """Multiples of the default rate, batch size, budget (epochs and patience) and first weights."""

    lr: float = 1
    batch: float = 1
    budget: float = 1
    start: float = 1

    def training(self, n_rows: int) -> Training:
        batch_size = round(self.batch * Training().schedule(n_rows).batch_size)
        lr, _, max_epochs, patience = Training(batch_size=batch_size).schedule(n_rows)
        return Training(
            lr=self.lr * lr,
            batch_size=batch_size,
            max_epochs=math.ceil(self.budget * max_epochs),
            patience=patience and math.ceil(self.budget * patience),
        )


def grid_points() -> list[Point]:
    """An orthogonal array, in which any two factors meet at all their levels, and three more."""
    lr, batch, budget, start = (1, 1 / 4, 3), (1, 1 / 2, 4), (1, 1 / 2, 3), (1, 1 / 4, 4)
    points = [
        Point(lr[i], batch[j], budget[(i + j) % 3], start[(i + 2 * j) % 3])
        for i, j in product(range(3), repeat=2)
    ]
    points += [Point(budget=3), Point(lr=3), Point(lr=1 / 4, budget=3)]
    return points[: 2 if SMOKE else None]


class Table:
    def __init__(self, name: str) -> None:
        made = GENERATED.get(name)
        self.name = name
        self.data = from_arrays(*made(), name) if made else load_dataset(name, bundled=name)
        self.splitter = Splitter.of(name, self.data, **Splitting().model_dump())
        self.fold = cache(self._fold)
        # Five folds make a repeat, so no two stages share one. Few rows need many folds.
        n_rows = len(self.data.labels)
        ends = (10, 25, 85) if n_rows < 500 else (5, 10, 30)
        self.screening, self.choosing, self.scoring = (
            (range(1), range(0), range(10, 12))
            if SMOKE or n_rows > 100_000
            else (range(*each) for each in pairwise((0, *ends)))
        )

    def _fold(self, index: int) -> Fold:
        split, seeds = self.splitter.split(index), self.splitter.seeds(index)
        return prepare_fold(self.data, split, seeds, **Preparation().model_dump())

    def runs(self, model: str, how: Point | Training, folds: Iterable[int]) -> list["Run"]:
        return [fit(self, self.name, model, how, index) for index in folds]

    def mcc(self, model: str, how: Point | Training, folds: Iterable[int]) -> float:
        return float(np.mean([run.mcc for run in self.runs(model, how, folds)]))

    def best_point(self, model: str) -> Point:
        ranked = sorted(grid_points(), key=lambda point: -self.mcc(model, point, self.screening))
        both = [*self.screening, *self.choosing]
        return max(ranked[:3], key=lambda point: self.mcc(model, point, both))

    def gap(self, model: str, point: Point) -> str:
        """The defaults less `point`, with the standard error over repeats if there are several."""
        ours, theirs = (
            np.array([run.mcc for run in self.runs(model, how, self.scoring)])
            for how in (Training(), point)
        )
        repeats = pd.Series(ours - theirs).groupby(lambda fold: fold // 5).mean()
        return f"{repeats.mean():+.3f}" + f" ({repeats.sem():.3f})" * (len(repeats) > 1)

    def diagnosis(self, model: str, training: Training, folds: Iterable[int]) -> str | None:
        return diagnose([run.attainment for run in self.runs(model, training, folds)], training)


class Run(NamedTuple):
    mcc: float
    attainment: Any
    """For `diagnose`; None for logistic regression and the grid's points."""


@cache
@Memory(CACHE, verbose=0).cache(ignore=["data"])
def fit(data: Table, name: str, kind: str, how: Point | Training, index: int) -> Run:
    """One fit, cut as on its validation rows. In the cache, `name` stands for `data`."""
    fold = data.fold(index)
    rows, validation, attainment = fold.train, fold.validation, None
    if kind == "logistic":
        score = LogisticRegression(max_iter=1000).fit(rows.inputs, rows.labels).decision_function
    else:
        training = how.training(len(rows.labels)) if isinstance(how, Point) else how
        with seeded(fold.seeds.init_seed), default_protocol(training.protocol):
            model = MODELS[kind](rows.inputs.shape[1])
        for layer in model.modules():
            if isinstance(layer, InputLayer) and isinstance(how, Point):
                layer.weight.data *= how.start
        history = train(model, FocalLoss(), rows, validation, fold.seeds.batch_seed, training)
        score = partial(logits_of, model)
        if isinstance(how, Training):
            attainment = measure(model, rows, history, training)
    cut = best_threshold(validation.labels, score(validation.inputs)).cut
    return Run(mcc(fold.test.labels, score(fold.test.inputs) > cut), attainment)


def grid() -> None:
    pair, results = ("hybrid", "control"), []
    columns = [*(f"{model}{kind}" for model in pair for kind in ("", ", grid")), "logistic"]
    shown = [*(f"{model}{kind}" for model in pair for kind in ("", " less grid")), "logistic"]
    row = table("table", "group", "rows", "inputs", *shown, "diagnosed", "grid's choices")
    for group, names in TABLES.items():
        for name in names[: 1 if SMOKE else None]:
            data = Table(name)
            best = {model: data.best_point(model) for model in pair}
            cases = [(model, how) for model in pair for how in (Training(), best[model])]
            scores = [data.mcc(*case, data.scoring) for case in [*cases, ("logistic", Point())]]
            results.append((group, *scores))
            flagged = [model for model in pair if data.diagnosis(model, Training(), data.scoring)]
            shape = len(data.data.labels), data.fold(0).train.inputs.shape[1]
            chosen = "; ".join(" ".join(f"{x:g}" for x in point) for point in best.values())
            cells = [f"{score:.3f}" for score in scores]
            cells[1::2] = [data.gap(model, best[model]) for model in pair]
            row(name, group, *shape, *cells, ", ".join(flagged), chosen)
            fit.cache_clear()

    found = pd.DataFrame(results, columns=["group", *columns])
    row = table(
        *("tables", "model", "less the grid's best: mean", "worst"),
        *("solved by logistic", "less logistic there: mean", "worst"),
    )
    for (group, part), model in product([*found.groupby("group"), ("all", found)], pair):
        short = part[model] - part[f"{model}, grid"]
        behind = (part[model] - part["logistic"])[part["logistic"] >= SOLVED]
        row(group, model, *_gaps(short), len(behind), *_gaps(behind))


def _gaps(differences: pd.Series) -> list[str]:
    return [f"{differences.mean():+.3f}", f"{differences.min():+.3f}"]


def models() -> None:
    """Every other kind of model, on six of the tables, beside its published protocol."""
    names = ["hepatitis", "factors_300x500", "monk_2", "crx", "vehicle2", "sum_2000x500"]
    tables = [Table(name) for name in names[: 1 if SMOKE else None]]
    row = table("model", *(data.name for data in tables), "mean", "published", "diagnosed")
    for model in ["logistic", *MODELS]:
        fair, published = (
            [data.mcc(model, training, CHECKED) for data in tables]
            for training in (Training(), Training(protocol="published"))
        )
        flagged = model != "logistic" and sum(
            bool(data.diagnosis(model, Training(), CHECKED)) for data in tables
        )
        means = np.mean(fair), np.mean(published)
        row(model, *(f"{score:.2f}" for score in (*fair, *means)), int(flagged))


def diagnosis() -> None:
    """Settings that should be caught, and labels that hold nothing to learn."""
    faults = [{"protocol": "published"}, {"max_epochs": 2}, {"lr": 1e-6}, {"lr": 10}]
    cases = [*product(["wdbc", "crx", "vehicle2"], faults)]
    cases += [(name, {}) for name in GENERATED if name.startswith("noise")]
    row = table("table", "settings", "model", "test MCC", "diagnosis")
    for name, settings in cases[: 1 if SMOKE else None]:
        data, training = Table(name), Training.checked(settings)
        for model in ("hybrid", "control"):
            case = model, training, CHECKED
            row(name, settings, model, f"{data.mcc(*case):.2f}", data.diagnosis(*case))


def tasks() -> None:
    """Accuracy on several classes, and R2 of a regression."""
    row = table("table", "task", "hybrid", "control")
    folds = RepeatedKFold(n_splits=5, n_repeats=1 if SMOKE else 3, random_state=0)
    for name in ("iris", "wine", "digits", "diabetes")[: 1 if SMOKE else None]:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        task, n_outputs = ("regression", 1) if name == "diabetes" else ("multiclass", y.max() + 1)
        hybrid = partial(HybridBinaryClassifier, n_outputs=n_outputs)
        builders, scores = (hybrid, control_of(hybrid)), []
        for (seed, (part, test)), build in product(enumerate(folds.split(X)), builders):
            inputs = StandardScaler().fit(X[part]).transform(X)
            labels = (y - y[part].mean()) / y[part].std() if task == "regression" else y
            held = np.random.default_rng(seed).permutation(len(part)) % 5 == 0
            rows = (Rows(inputs[each], labels[each], each) for each in (part[~held], part[held]))
            with seeded(seed):
                model = build(X.shape[1])
            train(model, loss_builder(FOCAL, task)(), *rows, seed, Training(), task)
            outputs, truth = logits_of(model, inputs[test]), labels[test]
            scores.append(
                np.mean(outputs.argmax(1) == truth) if n_outputs > 1 else r2(truth, outputs)
            )
        row(name, task, *np.reshape(scores, (-1, 2)).mean(axis=0))


def spsa() -> None:
    """SPSA against exact gradients, on tables that played no part in choosing its gains."""
    names, folds = ["bupa", "monk_2", "crx", "vehicle2"], CHECKED[:5]
    tables = [Table(name) for name in names[: 1 if SMOKE else None]]
    row = table("device", "optimizer", *(data.name for data in tables), "mean", "circuits a fit")
    for device, optimizer in product(("perfect", "noisy"), ("adam", "spsa")):
        noise = DEVICE if device == "noisy" else None
        options = Serial(kind="serial", n_qubits=4, optimizer=optimizer, train_noise=noise)
        scores, circuits = np.zeros(len(tables)), []
        for (place, data), index in product(enumerate(tables), folds):
            fold = data.fold(index)
            run = fit_run(fold, Recipe("serial", options, Training(), Focal(kind="focal"))).run
            decided = run.rule.decide(run.scores(fold.test.inputs))
            scores[place] += mcc(fold.test.labels, decided) / len(folds)
            cost = run_cost(
                run,
                fold.test.inputs,
                rows_per_epoch=len(fold.train.labels),
                validation_rows=len(fold.validation.labels),
                epochs=len(run.learner.history),
            )
            circuits.append(cost["hardware_executions"] or 0)
        means = (f"{score:.2f}" for score in (*scores, scores.mean()))
        row(device, optimizer, *means, float(np.mean(circuits)))


def torch_loop(model: nn.Module, loss: nn.Module, rows: Rows, training: Training) -> None:
    """The steps of `train` through autograd and `torch.optim.Adam`, with no validation."""
    lr, batch_size, epochs, _ = training.schedule(len(rows.labels))
    optimiser, order = torch.optim.Adam(model.train().parameters(), lr), np.random.default_rng(0)
    inputs, labels = torch.tensor(rows.inputs), torch.tensor(rows.labels)
    for _ in range(epochs):
        for batch in torch.tensor(order.permutation(len(labels))).split(batch_size):
            optimiser.zero_grad()
            loss(model(inputs[batch]), labels[batch]).backward()
            optimiser.step()


def speed() -> None:
    """A step on 20 features in batches of 128, with its share of validation; then whole fits."""
    rng, training = np.random.default_rng(0), Training(max_epochs=10, patience=None, batch_size=128)
    inputs, n_steps = rng.normal(size=(2560, 20)).astype(np.float32), 10 * 2048 // 128
    row = table("task", "model", "microseconds a step", "in a torch loop", "speed-up")
    hybrid = partial(HybridBinaryClassifier, 20, init_seed=0)
    cases: list[tuple[str, str, nn.Module]] = [
        ("binary", "parallel", ParallelHybridClassifier(20, init_seed=0)),
        ("binary", "dropout", hybrid(dropout_p=0.2)),
    ]
    for task, n_outputs in ("binary", 1), ("multiclass", 10), ("regression", 1):
        model = hybrid(n_outputs=n_outputs)
        cases += [(task, "hybrid", model), (task, "control", classical_baseline(model))]
    for task, name, model in cases:
        codes = rng.integers(10 if task == "multiclass" else 2, size=len(inputs))
        labels, loss = inputs[:, 0] if task == "regression" else codes, loss_builder(FOCAL, task)()
        rows = [Rows(inputs[at], labels[at], at) for at in np.split(np.arange(2560), [2048])]
        plain, once = copy.deepcopy(model), training.model_copy(update={"max_epochs": 1})
        with seeded(0):
            train(model, loss, *rows, 0, once, task)
        with seeded(0):
            torch_loop(plain, loss, rows[0], once)
        np.testing.assert_allclose(logits_of(model, inputs), logits_of(plain, inputs), atol=1e-3)
        ours = best_seconds(partial(train, model, loss, *rows, 0, training, task))
        theirs = best_seconds(partial(torch_loop, plain, loss, rows[0], training))
        row(task, name, 1e6 * ours / n_steps, 1e6 * theirs / n_steps, theirs / ours)

    row = table("table", "hybrid's fit, ms", "control's fit, ms")
    for name in ("yeast3", "kc1", "page_blocks0", "satimage")[: 1 if SMOKE else None]:
        fold, options = Table(name).fold(0), Serial(kind="serial")
        recipes = (
            Recipe(k, options, Training(), Focal(kind="focal")) for k in ("serial", "control")
        )
        row(name, *(1e3 * best_seconds(partial(fit_run, fold, recipe)) for recipe in recipes))

    row = table("qubits", "entangler", "matching the control for the first time, ms")
    for n_qubits, entangler in (20, "ring"), (20, "strongly_entangling"), (100, "brickwork"):
        start = time.perf_counter()
        classical_baseline(hybrid(n_qubits, entangler=entangler))
        row(n_qubits, entangler, 1e3 * (time.perf_counter() - start))


if __name__ == "__main__":
    torch.set_num_threads(1)
    parts = {part.__name__: part for part in (grid, models, diagnosis, tasks, spsa, speed)}
    for part_name in [arg for arg in sys.argv[1:] if not arg.startswith("--")] or parts:
        parts[part_name]()
