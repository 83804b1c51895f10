"""The builders that a study's model kinds name. Each returns a fresh module or estimator."""

import re
from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from torch import nn

from qverdict.errors import InputError
from qverdict.models.controls import classical_baseline
from qverdict.models.hybrids import HybridBinaryClassifier
from qverdict.models.randomness import seeded

HybridBuilder = Callable[[int], nn.Module]
Builder = Callable[[int], Any]
Recipe = Mapping[str, Any]

_SPELT_NUMBER = re.compile(r"inf|-?\d+\.?\d*[eE][+-]?\d+")


def builder(recipe: Recipe, **changes: Any) -> Builder:
    make = resolve_name(recipe["builder"])
    return lambda n_input_features: make(n_input_features, **recipe["options"], **changes)


def default_hybrid(n_input_features: int) -> nn.Module:
    """The serial hybrid of 8 qubits and 2 layers."""
    return HybridBinaryClassifier(n_input_features)


def control_of(hybrid: HybridBuilder) -> HybridBuilder:
    def build(n_input_features: int) -> nn.Module:
        # The hybrid is only measured. Its draws must not shift the control's initial weights.
        with seeded(0):
            measured = hybrid(n_input_features)
        return classical_baseline(measured, n_input_features)

    return build


def control(n_input_features: int, of: Recipe) -> nn.Module:
    return control_of(builder(of))(n_input_features)


def separable(n_input_features: int, of: Recipe) -> nn.Module:
    return builder(of, entangling=False)(n_input_features)


def frozen(n_input_features: int, of: Recipe) -> nn.Module:
    return builder(of, frozen=True)(n_input_features)


def logistic(n_input_features: int) -> LogisticRegression:
    return LogisticRegression(max_iter=1000)


def boosting(n_input_features: int) -> HistGradientBoostingClassifier:
    # On large tables its early stopping would hold out rows that every other model trains on.
    return HistGradientBoostingClassifier(early_stopping=False)


def sklearn(n_input_features: int, estimator: str, params: Mapping[str, Any]) -> Any:
    try:
        model = resolve_name(estimator)(**_with_numbers(params))
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(
            f"{estimator} cannot be built ({error}). Check it and its params."
        ) from None
    if not (hasattr(model, "predict_proba") or hasattr(model, "decision_function")):
        raise InputError(
            f"{estimator} gives no scores. Choose a classifier with predict_proba or "
            "decision_function."
        )
    return model


def _with_numbers(value: Any) -> Any:
    """YAML reads 1e-4 as text, and JSON makes text of infinity and of `class_weight`'s keys."""
    if isinstance(value, Mapping):
        return {int(k) if k.isdecimal() else k: _with_numbers(v) for k, v in value.items()}
    return float(value) if isinstance(value, str) and _SPELT_NUMBER.fullmatch(value) else value
