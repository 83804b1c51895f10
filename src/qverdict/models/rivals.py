"""Fitted scikit-learn classifiers as modules, so that they score and save like the others."""

from typing import Any, Self

import numba
import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from qverdict.arrays import Floats, Ints
from qverdict.errors import InputError
from qverdict.models.base import Classifier

_SURE = 16.0  # The logit of a probability within 1e-7 of 1.
_ALWAYS_TRUSTED = ("sklearn", "numpy", "scipy")


def is_logistic(estimator: Any) -> bool:
    return type(estimator) is LogisticRegression


def as_module(fitted: Any) -> Classifier:
    """The two built-in rivals become plain arrays, which outlive any scikit-learn release."""
    if is_logistic(fitted):
        return Logistic.of(fitted)
    if type(fitted) is HistGradientBoostingClassifier and fitted.is_categorical_ is None:
        return BoostedTrees.of(fitted)
    return SklearnModel(f"{type(fitted).__module__}.{type(fitted).__qualname__}", fitted)


class Logistic(Classifier):
    architecture = "logistic regression"

    def __init__(self, n_input_features: int) -> None:
        super().__init__(n_input_features=n_input_features)
        self.weight = nn.Parameter(torch.zeros(n_input_features, dtype=torch.float64))
        self.bias = nn.Parameter(torch.zeros((), dtype=torch.float64))

    @classmethod
    def of(cls, fitted: LogisticRegression) -> Self:
        model = cls(fitted.n_features_in_)
        weight, bias = torch.tensor(fitted.coef_[0]), torch.tensor(fitted.intercept_[0])
        model.load_state_dict({"weight": weight, "bias": bias})
        return model

    def forward(self, inputs: Tensor) -> Tensor:
        # A row-wise sum gives identical rows identical logits, which a matrix product need not.
        return (inputs * self.weight).sum(-1) + self.bias


class BoostedTrees(Classifier):
    architecture = "histogram gradient boosting"
    roots: Tensor
    links: Tensor
    """Per node: the feature it tests (-1 at a leaf), and its left and right child."""
    values: Tensor
    """Per node: its threshold, or a leaf's value."""

    def __init__(self, n_trees: int, n_nodes: int, baseline: float) -> None:
        super().__init__(n_trees=n_trees, n_nodes=n_nodes, baseline=baseline)
        self.register_buffer("roots", torch.zeros(n_trees, dtype=torch.int32))
        self.register_buffer("links", torch.zeros(n_nodes, 3, dtype=torch.int32))
        self.register_buffer("values", torch.zeros(n_nodes, dtype=torch.float64))

    @classmethod
    def of(cls, fitted: HistGradientBoostingClassifier) -> Self:
        trees = [tree.nodes for (tree,) in fitted._predictors]
        sizes = np.array([len(tree) for tree in trees])
        nodes, roots = np.concatenate(trees), sizes.cumsum() - sizes
        leaf, first = nodes["is_leaf"] == 1, np.repeat(roots, sizes)
        links = [
            np.where(leaf, -1, nodes["feature_idx"]),
            nodes["left"] + first,
            nodes["right"] + first,
        ]
        model = cls(len(trees), len(nodes), float(fitted._baseline_prediction.item()))
        model.roots.numpy()[:] = roots
        model.links.numpy()[:] = np.column_stack(links)
        model.values.numpy()[:] = np.where(leaf, nodes["value"], nodes["num_threshold"])
        return model

    def count_parameters(self) -> None:
        return None

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.double().contiguous().numpy()
        votes = _sum_of_leaves(rows, self.roots.numpy(), self.links.numpy(), self.values.numpy())
        return torch.from_numpy(votes + self.config["baseline"])


@numba.njit(cache=True)
def _sum_of_leaves(rows: Floats, roots: Ints, links: Ints, values: Floats) -> Floats:
    totals = np.zeros(len(rows))
    for root in roots:
        for row in range(len(rows)):
            node = root
            while links[node, 0] >= 0:
                node = links[node, 1 + (rows[row, links[node, 0]] > values[node])]
            totals[row] += values[node]
    return totals


class SklearnModel(Classifier):
    """Any other classifier. It is stored with skops, which builds only trusted types."""

    def __init__(self, estimator: str, fitted: Any = None) -> None:
        super().__init__(estimator=estimator)
        self.fitted = fitted
        self.trusted: tuple[str, ...] = ()

    @property
    def architecture(self) -> str:
        return str(self.config["estimator"].rpartition(".")[2])

    def count_parameters(self) -> None:
        return None

    def forward(self, inputs: Tensor) -> Tensor:
        if hasattr(self.fitted, "predict_proba"):
            return torch.from_numpy(_log_odds(self.fitted, inputs.numpy()))
        return torch.as_tensor(self.fitted.decision_function(inputs.numpy()))

    def get_extra_state(self) -> Tensor:
        import skops.io  # Slow to import, and most studies never need it.

        return torch.frombuffer(bytearray(skops.io.dumps(self.fitted)), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        import skops.io

        archive = state.numpy().tobytes()
        types = skops.io.get_untrusted_types(data=archive)
        packages = {name.partition(".")[0] for name in types} - {*_ALWAYS_TRUSTED, *self.trusted}
        if packages and "*" not in self.trusted:
            raise InputError(
                f"Loading this model runs code from {', '.join(sorted(packages))}. If you trust "
                f"its source, load it with trusted={sorted(packages)}."
            )
        self.fitted = skops.io.loads(archive, trusted=types)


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
