"""Models described by plain data: a kind and its options, or an import path."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from river import base

from qverdict.config.streams import StreamRecipe
from qverdict.errors import InputError
from qverdict.stream.scaling import Features

_TWINS = {"separable": {"entangling": False}, "frozen": {"frozen": True}}


class NoChange:
    """Repeats the last label or target. On autocorrelated streams it is hard to beat.

    It takes no parameters, and abstains until it has learned one.
    """

    last: Any = None

    def reset(self) -> None:
        self.last = None

    def predict_one(self, x: Features) -> Any:
        return self.last

    def learn_one(self, x: Features, y: Any) -> None:
        self.last = y


def build_model(recipe: StreamRecipe, task: str) -> Any:
    kind, options = recipe["kind"], recipe["options"]
    if kind == "no_change":
        return NoChange()
    if kind == "river":
        return _river(task, **options)
    role = "Control" if kind == "control" else "Hybrid"
    ending = "Classifier" if task == "classification" else "Regressor"
    estimator = resolve_name(f"qverdict.stream.online:Online{role}{ending}")
    return estimator(**options, **_TWINS.get(kind, {}))


def _river(task: str, estimator: str, params: Mapping[str, object], scale: bool) -> Any:
    model = _built({"estimator": estimator, "params": params})
    if isinstance(model, base.Regressor if task == "classification" else base.Classifier):
        raise InputError(f"{estimator} is not for {task}. Choose another estimator.")
    if not scale:
        return model
    if not isinstance(model, base.Estimator):
        raise InputError("scale works only on River estimators. Set normalize instead.")
    return resolve_name("river.preprocessing.StandardScaler")() | model


def _built(value: Any) -> Any:
    """A parameter may itself be `{estimator: ..., params: ...}`, as optimisers and members are."""
    if isinstance(value, list):
        return [_built(item) for item in value]
    if not (isinstance(value, Mapping) and "estimator" in value):
        return value
    if stray := value.keys() - {"estimator", "params", "kind", "scale"}:
        raise InputError(f"{value['estimator']}: put {', '.join(sorted(stray))} under params.")
    params = {name: _built(item) for name, item in value.get("params", {}).items()}
    try:
        return resolve_name(value["estimator"])(**params)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(
            f"{value['estimator']} cannot be built ({error}). Check it and its params."
        ) from None
