"""Fitted scikit-learn estimators in a form that can be stored.

The two built-in rivals become plain arrays, which outlive any scikit-learn release.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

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
        return dict(self.state)

    @abstractmethod
    def scores(self, inputs: Floats) -> Floats: ...

    @abstractmethod
    def describe(self) -> Description: ...


class Linear(Predictor):
    key = "logistic"

    @classmethod
    def of(cls, fitted: LogisticRegression) -> Self:
        weight, bias = fitted.coef_[0], np.ravel(fitted.intercept_)[0]
        arrays = {"weight": np.array(weight, np.float64), "bias": np.array(bias, np.float64)}
        return cls({"n_input_features": len(weight)}, arrays)

    def scores(self, inputs: Floats) -> Floats:
        # A row-wise sum gives identical rows identical logits, which a matrix product need not.
        return (np.ascontiguousarray(inputs) * self.state["weight"]).sum(-1) + self.state["bias"]

    def describe(self) -> Description:
        count = len(self.state["weight"]) + 1
        return Description("logistic regression", count, count)


class Trees(Predictor):
    """Per node, `links` has the feature it tests (-1 at a leaf) and its two children, and `values`
    its threshold or a leaf's value."""

    key = "boosting"

    @classmethod
    def of(cls, fitted: HistGradientBoostingClassifier) -> Self:
        # scikit-learn has no public view of these trees; `predictor_of` checks what is read here.
        trees = [tree.nodes for (tree,) in fitted._predictors]
        sizes = np.array([len(tree) for tree in trees])
        nodes, roots = np.concatenate(trees), sizes.cumsum() - sizes
        leaf, first = nodes["is_leaf"] == 1, np.repeat(roots, sizes)
        features = np.where(leaf, -1, nodes["feature_idx"])
        links = np.column_stack([features, nodes["left"] + first, nodes["right"] + first])
        values = np.where(leaf, nodes["value"], nodes["num_threshold"])
        return cls(
            {"baseline": float(fitted._baseline_prediction.item())},
            {"roots": roots.astype(np.int32), "links": links.astype(np.int32), "values": values},
        )

    def scores(self, inputs: Floats) -> Floats:
        rows, trees = np.ascontiguousarray(inputs, np.float64), self.state
        votes = _sum_of_leaves(rows, trees["roots"], trees["links"], trees["values"])
        return votes + self.config["baseline"]

    def describe(self) -> Description:
        return Description("histogram gradient boosting")


class Archived(Predictor):
    """Any other classifier. It is stored with skops, which builds only trusted types."""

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
        if hasattr(self.state, "predict_proba"):
            return _log_odds(self.state, inputs)
        return np.asarray(self.state.decision_function(inputs), np.float64).reshape(len(inputs))

    def describe(self) -> Description:
        return Description(self.config["estimator"].rpartition(".")[2])


PREDICTORS: dict[str, type[Predictor]] = {each.key: each for each in (Linear, Trees, Archived)}


def predictor_of(fitted: Any, inputs: Floats) -> Predictor:
    """Arrays where they score some of `inputs` as the estimator does, and else the estimator."""
    if type(fitted) is LogisticRegression:
        return Linear.of(fitted)
    if type(fitted) is HistGradientBoostingClassifier and fitted.is_categorical_ is None:
        with suppress(AttributeError, ValueError):
            trees, rows = Trees.of(fitted), inputs[:32]
            if np.allclose(trees.scores(rows), fitted.decision_function(rows)):
                return trees
    return Archived({"estimator": import_path(fitted)}, fitted)


@kernel()
def _sum_of_leaves(rows: Floats, roots: Ints, links: Ints, values: Floats) -> Floats:
    totals = np.zeros(len(rows))
    for root in roots:
        for row in range(len(rows)):
            node = root
            while links[node, 0] >= 0:
                node = links[node, 1 + (rows[row, links[node, 0]] > values[node])]
            totals[row] += values[node]
    return totals


@np.errstate(divide="ignore")
def _log_odds(fitted: Any, rows: Floats) -> Floats:
    """Finite, though forests say 0 and 1, and still in order where naive Bayes rounds to them."""
    if hasattr(fitted, "predict_log_proba"):
        logs = fitted.predict_log_proba(rows)
    else:
        logs = np.log(fitted.predict_proba(rows))
    odds = np.subtract(logs[:, 1], logs[:, 0], dtype=np.float64)
    moderate = odds.clip(-_SURE, _SURE)
    return moderate + np.arctan(odds - moderate)
