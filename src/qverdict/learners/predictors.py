"""Fitted scikit-learn estimators in a form that can be stored.

Linear models and ensembles of trees become plain arrays, which outlive any scikit-learn release.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_regressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge

from qverdict.arrays import Floats, Ints
from qverdict.compiling import kernel
from qverdict.config.base import import_path
from qverdict.learners.base import Description
from qverdict.learners.trust import trusted_types

Arrays = Mapping[str, np.ndarray]

_SURE = 16.0  # The logit of a probability within 1e-7 of 1.
_ARCHIVE = "_extra_state"


@dataclass(eq=False)
class Predictor(ABC):
    key: ClassVar[str]
    config: Mapping[str, Any]
    state: Any

    @classmethod
    def load(cls, config: Mapping[str, Any], arrays: Arrays, trusted: Sequence[str]) -> Self:
        return cls(config, arrays)

    def arrays(self) -> dict[str, np.ndarray]:
        # safetensors writes the bytes as they lie, and reads them back row by row.
        return {name: np.array(array, order="C") for name, array in self.state.items()}

    @abstractmethod
    def scores(self, inputs: Floats) -> Floats: ...

    @abstractmethod
    def describe(self) -> Description: ...


class LinearArrays(Predictor):
    key = "logistic"

    @classmethod
    def of(cls, fitted: Any) -> Self:
        weight = np.atleast_2d(np.array(fitted.coef_, np.float64))
        bias = np.broadcast_to(np.array(fitted.intercept_, np.float64), len(weight)).copy()
        name = "ridge regression" if is_regressor(fitted) else "logistic regression"
        return cls({"name": name}, {"weight": weight, "bias": bias})

    def scores(self, inputs: Floats) -> Floats:
        # A row-wise sum gives identical rows identical logits, which a matrix product need not.
        rows, weights = np.ascontiguousarray(inputs), np.atleast_2d(self.state["weight"])
        return _one_or_several(
            np.column_stack([(rows * w).sum(-1) for w in weights]) + self.state["bias"]
        )

    def describe(self) -> Description:
        count = sum(array.size for array in self.state.values())
        return Description(self.config.get("name", "logistic regression"), count, count)


class TreeArrays(Predictor):
    """Per node, `links` has the feature it tests (-1 at a leaf) and its two children, and `values`
    its threshold or a leaf's value. Trees take turns to add to each of the `baseline` scores."""

    key = "boosting"

    @classmethod
    def of(cls, fitted: Any) -> Self:
        # scikit-learn has no public view of these trees; `predictor_of` checks what is read here.
        trees = [tree.nodes for of_round in fitted._predictors for tree in of_round]
        nodes = np.concatenate(trees)
        leaf = nodes["is_leaf"] == 1
        features = np.where(leaf, -1, nodes["feature_idx"])
        arrays = _linked([*map(len, trees)], features, nodes["left"], nodes["right"])
        arrays["values"] = np.where(leaf, nodes["value"], nodes["num_threshold"])
        return cls({"baseline": fitted._baseline_prediction.ravel().tolist()}, arrays)

    def scores(self, inputs: Floats) -> Floats:
        baseline, leaves = np.atleast_1d(self.config["baseline"]), self.state["values"][:, None]
        roots = [self.state["roots"][at :: len(baseline)].copy() for at in range(len(baseline))]
        return _one_or_several(
            np.hstack([self._sums(inputs, each, leaves) for each in roots]) + baseline
        )

    def describe(self) -> Description:
        return Description("histogram gradient boosting")

    def _sums(self, inputs: Floats, roots: Ints, leaves: Floats) -> Floats:
        rows = np.ascontiguousarray(inputs, np.float64)
        return _sum_of_leaves(rows, roots, self.state["links"], self.state["values"], leaves)


class ForestArrays(TreeArrays):
    """`leaves` has each node's share of each class, or its mean target."""

    key = "forest"

    @classmethod
    def of(cls, fitted: Any) -> Self:
        trees = [tree.tree_ for tree in fitted.estimators_]
        names = ("feature", "children_left", "children_right", "threshold", "value")
        *links, values, leaves = (
            np.concatenate([getattr(t, name) for t in trees]) for name in names
        )
        arrays = _linked([tree.node_count for tree in trees], *links)
        return cls({}, arrays | {"values": values, "leaves": leaves[:, 0].copy()})

    @np.errstate(divide="ignore")
    def scores(self, inputs: Floats) -> Floats:
        roots = self.state["roots"]
        means = self._sums(inputs, roots, self.state["leaves"]) / len(roots)
        return means[:, 0] if means.shape[1] == 1 else _logits(np.log(means))

    def describe(self) -> Description:
        return Description("random forest")


class Archived(Predictor):
    """Any other estimator. It is stored with skops, which builds only trusted types."""

    key = "sklearn"

    @classmethod
    def load(cls, config: Mapping[str, Any], arrays: Arrays, trusted: Sequence[str]) -> Self:
        import skops.io  # Slow to import, and most studies never need it.

        archive = arrays[_ARCHIVE].tobytes()
        types = trusted_types(skops.io.get_untrusted_types(data=archive), trusted)
        return cls(config, skops.io.loads(archive, trusted=types))

    def arrays(self) -> dict[str, np.ndarray]:
        import skops.io

        return {_ARCHIVE: np.frombuffer(skops.io.dumps(self.state), np.uint8)}

    def scores(self, inputs: Floats) -> Floats:
        return _scores(self.state, inputs.copy())  # An estimator may scale its rows in place.

    def describe(self) -> Description:
        return Description(self.config["estimator"].rpartition(".")[2])


PREDICTORS: dict[str, type[Predictor]] = {
    p.key: p for p in (LinearArrays, TreeArrays, ForestArrays, Archived)
}
LINEAR = (LogisticRegression, Ridge)
_BOOSTED = (HistGradientBoostingClassifier, HistGradientBoostingRegressor)


def predictor_of(fitted: Any, inputs: Floats) -> Predictor:
    """Arrays where they score some of `inputs` as the estimator does, and else the estimator."""
    if type(fitted) in LINEAR:
        return LinearArrays.of(fitted)
    if type(fitted) in (RandomForestClassifier, RandomForestRegressor):
        return ForestArrays.of(fitted)
    if type(fitted) in _BOOSTED and fitted.is_categorical_ is None:
        with suppress(AttributeError, ValueError):
            trees, rows = TreeArrays.of(fitted), inputs[:32]
            if np.allclose(
                trees.scores(rows), getattr(fitted, "decision_function", fitted.predict)(rows)
            ):
                return trees
    return Archived({"estimator": import_path(fitted)}, fitted)


def _linked(sizes: list[int], features: Ints, left: Ints, right: Ints) -> dict[str, np.ndarray]:
    """Trees of these sizes, whose nodes lie end to end."""
    roots = np.cumsum(sizes) - sizes
    first = np.repeat(roots, sizes)
    links = np.column_stack([features, left + first, right + first])
    return {"roots": roots.astype(np.int32), "links": links.astype(np.int32)}


@kernel()
def _sum_of_leaves(rows: Floats, roots: Ints, links: Ints, cuts: Floats, leaves: Floats) -> Floats:
    totals = np.zeros((len(rows), leaves.shape[1]))
    for root in roots:
        for row in range(len(rows)):
            node = root
            while links[node, 0] >= 0:
                node = links[node, 1 + (rows[row, links[node, 0]] > cuts[node])]
            for output in range(leaves.shape[1]):
                totals[row, output] += leaves[node, output]
    return totals


@np.errstate(divide="ignore")
def _scores(fitted: Any, rows: Floats) -> Floats:
    if hasattr(fitted, "predict_log_proba"):
        return _logits(fitted.predict_log_proba(rows))
    if hasattr(fitted, "predict_proba"):
        return _logits(np.log(fitted.predict_proba(rows)))
    scores = getattr(fitted, "decision_function", fitted.predict)(rows)
    return _one_or_several(np.asarray(scores, np.float64).reshape(len(rows), -1))


def _logits(logs: Floats) -> Floats:
    """Finite, though forests say 0 and 1, and still in order where naive Bayes rounds to them."""
    logs = np.asarray(logs, np.float64)
    logits = logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs
    moderate = logits.clip(-_SURE, _SURE)
    return moderate + np.arctan(logits - moderate)


def _one_or_several(scores: Floats) -> Floats:
    return scores[:, 0] if scores.shape[1] == 1 else scores
