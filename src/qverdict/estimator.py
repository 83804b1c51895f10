"""One fold's protocol as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from qverdict.arrays import Floats, Ints
from qverdict.config.models import KINDS
from qverdict.config.protocol import Preparation, Splitting
from qverdict.config.recipe import OwnLoss, Recipe
from qverdict.config.training import Focal, Training
from qverdict.data import Dataset, from_arrays
from qverdict.errors import InputError, suggestion
from qverdict.learners import fit_run
from qverdict.metrics import sigmoid
from qverdict.splits.prepared import prepare_fold
from qverdict.splits.splitters import Split, Splitter
from qverdict.tasks.binary import Cut
from qverdict.training.losses import LossBuilder

_KINDS = ("serial", "parallel")
_OPTIONS = ("kind", "n_qubits", "n_layers", "encoding_type", "entangler", "readout")


class HybridClassifier(ClassifierMixin, BaseEstimator):
    """Impute, scale, oversample, train a hybrid, and choose its threshold on validation rows.

    `predict` uses the threshold that maximises validation MCC, not 0.5. The fitted `run_` can be
    saved.

    Parameters
    ----------
    n_qubits, n_layers, kind, encoding_type, entangler, readout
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
        hybrid_options: Mapping[str, Any] | None = None,
        validation_folds: int = 5,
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
        given = self.get_params(deep=False)
        self._reads_frames = isinstance(X, pd.DataFrame)
        rows = self._rows(X, reset=True)
        labels = self._labels(y, len(rows))
        given["smote_kwargs"] = given["smote_kwargs"] or {}
        if given["random_state"] is None:
            given["random_state"] = int(np.random.default_rng().integers(2**31))
        splitting, preparation = (
            _section(given, kind).model_dump() for kind in (Splitting, Preparation)
        )
        if self._reads_frames:
            dataset = from_arrays(rows, labels, type(self).__name__, gaps=True)
            for column, reason in dataset.profile["dropped_columns"].items():
                warnings.warn(f'The column "{column}" is left out: {reason}.', stacklevel=2)
        else:
            dataset = Dataset(rows, labels, None, {})
        splitter = Splitter.of("", dataset, **splitting)
        fit = fit_run(
            prepare_fold(dataset, _split(splitter), splitter.seeds(0), **preparation),
            _recipe(given),
        )
        negative, positive = map(str, self.classes_[[1 - self._positive, self._positive]])
        self.run_ = replace(fit.run, classes=(negative, positive))
        self._rule = cast(Cut, fit.run.rule)
        self.threshold_, history = self._rule.threshold, fit.run.learner.history
        self.history_, self.n_iter_ = pd.DataFrame(history), len(history)
        return self

    def decision_function(self, X: Any) -> Floats:
        """The distance past the threshold, in logits; above 0 means `classes_[1]`."""
        margins = self._logits(X) - self._rule.cut
        return margins if self._positive else -margins

    def predict(self, X: Any) -> np.ndarray:
        positive = self._logits(X) > self._rule.cut
        return self.classes_[np.where(positive, self._positive, 1 - self._positive)]

    def predict_proba(self, X: Any) -> Floats:
        logits = self._logits(X)
        if self.get_params(deep=False)["calibrated"]:
            logits = self._rule.calibrator(logits)
        return sigmoid(np.outer(logits, [-1, 1] if self._positive else [1, -1]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def _logits(self, X: Any) -> Floats:
        check_is_fitted(self, "run_")
        rows, run = self._rows(X, reset=False), self.run_
        return (
            run.decision_function(rows)
            if self._reads_frames
            else run.scores(run.preprocessor.transform(rows))
        )

    def _rows(self, X: Any, reset: bool) -> Any:
        """A frame is read as a study reads its table, and anything else as scikit-learn would."""
        if self._reads_frames:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
        return pd.DataFrame(X).add_prefix("x")

    def _labels(self, y: Any, n_rows: int) -> Ints:
        """1 for the rarer class, as in a study."""
        if y is None:
            raise InputError("HybridClassifier requires y to be passed, but the target y is None.")
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        if len(counts) != 2:
            found = "one class" if len(counts) == 1 else f"{len(counts)} classes"
            raise InputError(f"Only binary classification is supported. y has {found}.")
        if len(codes) != n_rows:
            raise InputError(f"X has {n_rows} rows but y has {len(codes)}. Give a label per row.")
        self._positive = int(counts[1] <= counts[0])
        return (codes == self._positive).astype(np.int64)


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
    folds = min(splitter.validation_folds, splitter.units_of_rarer_class())
    if folds < 2:
        raise InputError(
            "Each class needs at least 2 distinct rows: one to train, one to validate."
        )
    return replace(splitter, validation_folds=folds).with_validation(
        rows, rows[:0], splitter.seeds(0).inner_seed
    )
