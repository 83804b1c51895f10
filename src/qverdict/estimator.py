"""One fold's protocol as scikit-learn estimators."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from qverdict.arrays import Floats
from qverdict.config.models import KINDS
from qverdict.config.protocol import Preparation, Splitting
from qverdict.config.recipe import OwnLoss, Recipe
from qverdict.config.training import Focal, Training
from qverdict.data import Dataset, from_arrays
from qverdict.data.dataset import Profile
from qverdict.errors import InputError, suggestion
from qverdict.learners import fit_run, learner_for
from qverdict.metrics import sigmoid
from qverdict.splits.prepared import prepare_fold
from qverdict.splits.splitters import Split, Splitter
from qverdict.tasks.binary import Cut
from qverdict.tasks.multiclass import Likeliest
from qverdict.training.losses import LossBuilder

_KINDS = ("serial", "parallel")
_OPTIONS = ("kind", "n_qubits", "n_layers", "encoding_type", "entangler", "readout", "encoder")


class _HybridEstimator(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _read_training_rows(self, X: Any, y: Any, **checks: Any) -> tuple[Any, np.ndarray]:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        self._reads_frames = isinstance(X, pd.DataFrame)
        rows = self._rows(X, reset=True)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, input_name="y", **checks)
        if len(y) != len(rows):
            raise InputError(f"X has {len(rows)} rows but y has {len(y)}. Give a target per row.")
        return rows, y

    def _fit(self, rows: Any, labels: np.ndarray, task: str, classes: Sequence[str]) -> None:
        given = self.get_params(deep=False)
        given["smote_kwargs"] = given.get("smote_kwargs") or {}
        if given["random_state"] is None:
            given["random_state"] = int(np.random.default_rng().integers(2**31))
        target: Profile = {"task": task, "classes": list(classes)}
        splitting, preparation = (
            _section(given, part).model_dump() for part in (Splitting, Preparation)
        )
        dataset = Dataset(rows, labels, None, target)
        if self._reads_frames:
            dataset = from_arrays(
                rows, labels, type(self).__name__, gaps=True, task=task, classes=classes
            )
            for column, reason in dataset.profile["dropped_columns"].items():
                warnings.warn(f'The column "{column}" is left out: {reason}.', stacklevel=3)
        splitter = Splitter.of("", dataset, **splitting)
        fold = prepare_fold(dataset, _split(splitter), splitter.seeds(0), **preparation)
        recipe = _recipe(given).on(target)
        if given["encoder"] == "pca":
            learner_for(recipe.kind).preview(recipe, fold.train.inputs.shape[1])
        self.run_ = fit_run(fold, recipe).run
        self.history_ = pd.DataFrame(self.run_.learner.history)
        self.n_iter_ = len(self.history_)

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self, "run_")
        rows, run = self._rows(X, reset=False), self.run_
        if self._reads_frames:
            return run.decision_function(rows)
        return run.scores(run.preprocessor.transform(rows))

    def _rows(self, X: Any, reset: bool) -> Any:
        """A frame is read as a study reads its table, and anything else as scikit-learn would."""
        if self._reads_frames:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
        return pd.DataFrame(X).add_prefix("x")


class HybridClassifier(ClassifierMixin, _HybridEstimator):
    """Impute, scale, oversample, train a hybrid, and choose its decisions on validation rows.

    Of two classes, `predict` uses the threshold that maximises validation MCC, not 0.5. The fitted
    `run_` can be saved.

    Parameters
    ----------
    n_qubits, n_layers, kind, encoding_type, entangler, readout, encoder
        The hybrid, as in a study's `models`; `kind` is "serial" or "parallel".
    hybrid_options
        Its other options, such as `{"dropout_p": 0.1}`.
    validation_folds, duplicates, scaling, oversample, smote_kwargs
        How rows are set aside and prepared, as in a study.
    loss
        Returns a fresh torch loss. By default, `FocalLoss`.
    protocol, lr, max_epochs, batch_size, patience
        How it is trained, as in a study.
    calibrated
        Whether `predict_proba` gives Platt's probabilities, and not the raw ones.
    random_state
        The root of every seed; None draws one.
    """

    def __init__(
        self,
        n_qubits: int = 8,
        n_layers: int = 2,
        *,
        kind: str = "serial",
        encoding_type: str = "angle",
        entangler: str = "ring",
        readout: str = "all",
        encoder: str = "linear",
        hybrid_options: Mapping[str, Any] | None = None,
        validation_folds: int | None = 5,
        duplicates: str = "group",
        scaling: str = "standard",
        oversample: bool = True,
        smote_kwargs: Mapping[str, Any] | None = None,
        loss: LossBuilder | None = None,
        protocol: str = "fair",
        lr: float | str = "auto",
        max_epochs: int | str = "auto",
        batch_size: int | str = "auto",
        patience: int | str | None = "auto",
        calibrated: bool = True,
        random_state: int | None = 0,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, X: Any, y: Any) -> Self:
        """Train on the rows `X`, which may have gaps and text, and their labels `y`."""
        rows, y = self._read_training_rows(X, y, dtype=None)
        check_classification_targets(y)
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        if len(counts) == 1:
            raise InputError("y has one class. Give rows of at least two.")
        # Of two classes the rarer is the positive one, as in a study.
        binary = len(counts) == 2
        self._order = np.arange(len(counts))[:: -1 if binary and counts[0] < counts[1] else 1]
        classes = [str(name) for name in self.classes_[self._order]]
        self._fit(rows, self._order[codes], "binary" if binary else "multiclass", classes)
        if isinstance(rule := self.run_.rule, Cut):
            self.threshold_ = rule.threshold
        return self

    def decision_function(self, X: Any) -> Floats:
        """For `X`, calibrated logits; of two classes, the distance past the threshold."""
        scores, rule = self._scores(X), cast(Cut | Likeliest, self.run_.rule)
        if isinstance(rule, Likeliest):
            return rule.calibrated(scores)
        return (scores - rule.cut) * (1 if self._order[1] else -1)

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row of `X`."""
        scores = self._scores(X)
        return self.classes_[self._order[self.run_.rule.decide(scores)]]

    def predict_proba(self, X: Any) -> Floats:
        """Rows of `X` x `classes_`."""
        scores, calibrated = self._scores(X), self.get_params(deep=False)["calibrated"]
        if isinstance(rule := self.run_.rule, Cut):
            logits = rule.calibrator(scores) if calibrated else scores
            return sigmoid(np.outer(logits, [-1, 1]))[:, self._order]
        return rule.probabilities(scores, calibrated)


class HybridRegressor(RegressorMixin, _HybridEstimator):
    """Impute, scale, and train a hybrid to predict a number. The fitted `run_` can be saved.

    Parameters
    ----------
    n_qubits, n_layers, kind, encoding_type, entangler, readout, encoder
        The hybrid, as in a study's `models`; `kind` is "serial" or "parallel".
    hybrid_options
        Its other options, such as `{"dropout_p": 0.1}`.
    validation_folds, duplicates, scaling
        How rows are set aside and prepared, as in a study.
    loss
        Returns a fresh torch loss. By default, the squared error.
    protocol, lr, max_epochs, batch_size, patience
        How it is trained, as in a study.
    random_state
        The root of every seed; None draws one.
    """

    def __init__(
        self,
        n_qubits: int = 8,
        n_layers: int = 2,
        *,
        kind: str = "serial",
        encoding_type: str = "angle",
        entangler: str = "ring",
        readout: str = "all",
        encoder: str = "linear",
        hybrid_options: Mapping[str, Any] | None = None,
        validation_folds: int | None = 5,
        duplicates: str = "group",
        scaling: str = "standard",
        loss: LossBuilder | None = None,
        protocol: str = "fair",
        lr: float | str = "auto",
        max_epochs: int | str = "auto",
        batch_size: int | str = "auto",
        patience: int | str | None = "auto",
        random_state: int | None = 0,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, X: Any, y: Any) -> Self:
        """Train on the rows `X`, which may have gaps and text, and their targets `y`."""
        self._fit(*self._read_training_rows(X, y, dtype=np.float64), "regression", [])
        return self

    def predict(self, X: Any) -> Floats:
        """The value for each row of `X`."""
        scores = self._scores(X)
        return self.run_.rule.decide(scores)


def _section(given: Mapping[str, Any], section: Any) -> Any:
    return section.checked({name: given[name] for name in section.model_fields if name in given})


def _recipe(given: Mapping[str, Any]) -> Recipe:
    if (kind := given["kind"]) not in _KINDS:
        raise InputError(f'kind: "{kind}" is not a choice. {suggestion(kind, _KINDS)}')
    options = {name: given[name] for name in _OPTIONS} | dict(given["hybrid_options"] or {})
    loss = OwnLoss(kind="module", build=given["loss"]) if given["loss"] else Focal(kind="focal")
    return Recipe(kind, KINDS[kind].checked(options), _section(given, Training), loss)


def _split(splitter: Splitter) -> Split:
    """All rows are the training part; a rare class lowers the number of validation folds."""
    rows = np.arange(len(splitter.labels))
    if splitter.validation_folds is None:
        return Split(rows, rows[:0], rows[:0])
    folds = min(splitter.validation_folds, splitter.units_of_rarer_class())
    if folds < 2:
        raise InputError(
            f"n_samples = {len(rows)} is too few. Each class, or a regression, needs at least 2 "
            "distinct rows: one to train, one to validate."
        )
    return replace(splitter, validation_folds=folds).with_validation(
        rows, rows[:0], splitter.seeds(0).inner_seed
    )
