"""One fold's protocol as a scikit-learn classifier."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from qverdict.arrays import Floats, Ints
from qverdict.config.protocol import Preparation, Protocol, Splitting
from qverdict.config.training import Training
from qverdict.data import Dataset, conform
from qverdict.data.limits import check_encoded_size
from qverdict.errors import InputError, suggestion
from qverdict.learners import fit_run, prepare_fold
from qverdict.metrics import sigmoid
from qverdict.models import HybridBinaryClassifier, ParallelHybridClassifier
from qverdict.splits.splitters import Split, Splitter
from qverdict.training.losses import FocalLoss, LossBuilder

_KINDS = {model.kind: model for model in (HybridBinaryClassifier, ParallelHybridClassifier)}


class HybridClassifier(ClassifierMixin, BaseEstimator):
    """Impute, scale, oversample, train a hybrid, and choose its threshold on validation rows.

    Parameters are those of a study; `hybrid_options` takes the hybrid options not listed here.
    `predict` uses the threshold that maximises validation MCC, not 0.5. `predict_proba` is
    Platt-calibrated unless `calibrated` is False. The fitted `run_` can be saved.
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
        features = self._features(X, reset=True)
        labels = self._labels(y, len(features))
        settings = {name: value for name, value in given.items() if name in Protocol.model_fields}
        if settings["random_state"] is None:
            settings["random_state"] = int(np.random.default_rng().integers(2**31))
        protocol = Protocol.checked(settings | {"smote_kwargs": given["smote_kwargs"] or {}})
        check_encoded_size(features, "X", "remove the column")
        dataset = Dataset(features, labels, None, {})
        splitter = Splitter.of("", dataset, **protocol.part(Splitting))
        fold = prepare_fold(
            dataset, _split(splitter), splitter.seeds(0), **protocol.part(Preparation)
        )
        fit = fit_run(fold, _builder(given), protocol.part(Training), given["loss"] or FocalLoss)
        negative, positive = map(str, self.classes_[[1 - self._positive, self._positive]])
        self.run_ = replace(fit.run, classes=(negative, positive))
        self.threshold_ = fit.run.threshold
        self.history_, self.n_iter_ = pd.DataFrame(fit.history), len(fit.history)
        return self

    def decision_function(self, X: Any) -> Floats:
        """The distance past the threshold, in logits; above 0 means `classes_[1]`."""
        margins = self._logits(X) - self.run_.cut
        return margins if self._positive else -margins

    def predict(self, X: Any) -> np.ndarray:
        positive = self._logits(X) > self.run_.cut
        return self.classes_[np.where(positive, self._positive, 1 - self._positive)]

    def predict_proba(self, X: Any) -> Floats:
        logits = self._logits(X)
        if self.get_params(deep=False)["calibrated"]:
            logits = self.run_.calibrator(logits)
        return sigmoid(np.outer(logits, [-1, 1] if self._positive else [1, -1]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def _logits(self, X: Any) -> Floats:
        check_is_fitted(self, "run_")
        return self.run_.logits(self.run_.preprocessor.transform(self._features(X, reset=False)))

    def _features(self, X: Any, reset: bool) -> pd.DataFrame:
        """Numbers as float64 and a frame's other columns as categories, under string names."""
        if reset:
            kinds = X.infer_objects().dtypes if isinstance(X, pd.DataFrame) else []
            self._text = [at for at, kind in enumerate(kinds) if not is_numeric_dtype(kind)]
        if self._text:
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
        unnamed = [f"x{at}" for at in range(self.n_features_in_)]
        names = list(getattr(self, "feature_names_in_", unnamed))
        frame = pd.DataFrame(X).set_axis(names, axis="columns")
        if not self._text:
            return frame
        # As a saved run reads its rows, so that both spell each category alike.
        text = [names[at] for at in self._text]
        numeric = [name for name in names if name not in text]
        return conform(frame, numeric, text, source="X", order=names)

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


def _builder(given: Mapping[str, Any]) -> Any:
    if given["kind"] not in _KINDS:
        raise InputError(
            f'kind: "{given["kind"]}" is not a choice. {suggestion(given["kind"], _KINDS)}'
        )
    names = ("n_qubits", "n_layers", "encoding_type", "entangler", "readout", "protocol")
    options = {name: given[name] for name in names} | dict(given["hybrid_options"] or {})
    return partial(_KINDS[given["kind"]], **options)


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
