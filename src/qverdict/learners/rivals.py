"""Learners that are scikit-learn estimators."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import safetensors.numpy
from sklearn.base import is_regressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR

from qverdict.arrays import Floats
from qverdict.config.base import import_path
from qverdict.config.recipe import Recipe
from qverdict.errors import InputError
from qverdict.learners.base import WEIGHTS, Description, Learner, Stored
from qverdict.learners.predictors import LINEAR, PREDICTORS, Predictor, predictor_of
from qverdict.learners.searches import fit_estimator
from qverdict.models.randomness import seeded
from qverdict.splits.prepared import Rows
from qverdict.splits.seeds import Seeds
from qverdict.storage.records import Identity

_SPELT_NUMBER = re.compile(r"inf|-?\d+\.?\d*[eE][+-]?\d+")


@dataclass(eq=False)
class RivalLearner(Learner):
    predictor: Predictor

    @classmethod
    @abstractmethod
    def estimator(cls, recipe: Recipe, /, **params: Any) -> Any:
        """A fresh estimator."""

    @classmethod
    def fit(cls, recipe: Recipe, train: Rows, validation: Rows, seeds: Seeds) -> Self:
        with seeded(seeds.init_seed):
            estimator = cls._build(recipe)
            settings = estimator.get_params()
            unset = [k for k in settings if k.endswith("random_state") and settings[k] is None]
            estimator.set_params(**dict.fromkeys(unset, seeds.init_seed))
            return cls(predictor_of(fit_estimator(estimator, train), train.inputs))

    @classmethod
    def preview(cls, recipe: Recipe, width: int) -> Description:
        estimator = cls._build(recipe)
        name, scores = type(estimator).__name__, ("predict_proba", "decision_function")
        if recipe.task == "regression" and not is_regressor(estimator):
            raise InputError(
                f"{name} is no regressor, but the target is a number. Choose one that is."
            )
        if recipe.task != "regression" and not any(hasattr(estimator, each) for each in scores):
            raise InputError(
                f"{name} gives no scores. Choose a classifier with {' or '.join(scores)}."
            )
        # scikit-learn checks its parameters first thing in `fit`, so no rows are needed for that.
        try:
            estimator.fit(None, None) if import_path(estimator).startswith("sklearn.") else None
        except Exception as error:
            if type(error).__name__ == "InvalidParameterError":
                raise InputError(str(error)) from None
        count = (width + 1) * recipe.n_outputs if type(estimator) in LINEAR else None
        return Description(name, count, count)

    @classmethod
    def load(cls, stored: Stored) -> Self:
        arrays = safetensors.numpy.load((stored.folder / WEIGHTS).read_bytes())
        predictor = PREDICTORS[str(stored.identity["key"])]
        return cls(predictor.load(stored.identity["config"], arrays, stored.trusted))

    def scores(self, inputs: Floats) -> Floats:
        return self.predictor.scores(inputs)

    def describe(self) -> Description:
        return self.predictor.describe()

    def identity(self) -> Identity:
        predictor = self.predictor
        return {"key": predictor.key, "class": import_path(predictor), "config": predictor.config}

    def files(self) -> dict[str, bytes]:
        return {WEIGHTS: safetensors.numpy.save(self.predictor.arrays())}

    @classmethod
    def _build(cls, recipe: Any) -> Any:
        try:
            return cls.estimator(recipe, **with_numbers(recipe.options.params))
        except (ImportError, AttributeError, ValueError, TypeError, ZeroDivisionError) as error:
            name = getattr(recipe.options, "estimator", recipe.kind)
            raise InputError(
                f"{name} cannot be built ({error}). Check it and its params."
            ) from None


class BuiltInRival(RivalLearner):
    classifier: ClassVar[type]
    regressor: ClassVar[type]
    defaults: ClassVar[Mapping[str, Any]] = {}

    @classmethod
    def estimator(cls, recipe: Recipe, /, **params: Any) -> Any:
        kind = cls.regressor if recipe.task == "regression" else cls.classifier
        return kind(**{**cls.defaults, **params})


class LogisticRival(RivalLearner):
    @classmethod
    def estimator(cls, recipe: Recipe, /, **params: Any) -> Any:
        if recipe.task == "regression":  # The linear model of that task, with the same penalty.
            return Ridge(**{"alpha": 1 / params.pop("C", 1.0)} | params)
        return LogisticRegression(**{"max_iter": 1000} | params)


class BoostingRival(BuiltInRival):
    classifier, regressor = HistGradientBoostingClassifier, HistGradientBoostingRegressor
    # On large tables its early stopping would hold out rows that every other model trains on.
    defaults: ClassVar = {"early_stopping": False}


class SvmRival(BuiltInRival):
    classifier, regressor = SVC, SVR


class ForestRival(BuiltInRival):
    classifier, regressor = RandomForestClassifier, RandomForestRegressor


class MlpRival(BuiltInRival):
    classifier, regressor = MLPClassifier, MLPRegressor
    defaults: ClassVar = {"max_iter": 1000}


class NamedRival(RivalLearner):
    @classmethod
    def estimator(cls, recipe: Any, /, **params: Any) -> Any:
        return resolve_name(recipe.options.estimator)(**params)


def with_numbers(value: Any) -> Any:
    """YAML reads 1e-4 as text, and JSON makes text of infinity and of `class_weight`'s keys."""
    if isinstance(value, Mapping):
        return {int(k) if str(k).isdecimal() else k: with_numbers(v) for k, v in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(with_numbers, value))
    return float(value) if isinstance(value, str) and _SPELT_NUMBER.fullmatch(value) else value
