"""A support vector machine fitted on a Gram matrix, as plain arrays."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC, SVR

from qverdict.arrays import Floats, Ints
from qverdict.errors import InputError
from qverdict.learners.rivals import with_numbers


class Machine(NamedTuple):
    """`weight` has a row for each of the `support` rows, and a column for each pair of classes."""

    support: Ints
    weight: Floats
    bias: Floats

    @classmethod
    def fit(cls, gram: Floats, labels: np.ndarray, task: str, params: Mapping[str, Any]) -> Self:
        """As scikit-learn's `SVC` or `SVR` with these `params`."""
        try:
            kind = SVR if task == "regression" else SVC
            with config_context(assume_finite=True):
                fitted = kind(kernel="precomputed", **with_numbers(params)).fit(gram, labels)
        except (TypeError, ValueError) as error:
            raise InputError(f"params: {error}") from None
        if not len(fitted.support_):  # Every target is within epsilon of one value.
            return cls(np.zeros(1, np.int32), np.zeros((1, 1)), fitted.intercept_)
        if len(fitted.intercept_) == 1:
            return cls(fitted.support_, fitted.dual_coef_.T, fitted.intercept_)
        of_class, weight = labels[fitted.support_], []
        for i, j in combinations(range(len(fitted.classes_)), 2):
            first, second = fitted.dual_coef_[j - 1], fitted.dual_coef_[i]
            weight.append(first * (of_class == i) + second * (of_class == j))
        return cls(fitted.support_, np.column_stack(weight), fitted.intercept_)

    def over(self, rows: Ints) -> Self:
        """The same machine on more rows, which ascend. Picking columns costs more than zeros do."""
        weight = np.zeros((len(rows), self.weight.shape[1]))
        weight[rows.searchsorted(self.support)] = self.weight
        return self._replace(support=rows, weight=weight)

    def scores(self, gram: Floats) -> Floats:
        """`decision_function`, or a regression's `predict`, from rows x support rows."""
        margins = gram @ self.weight + self.bias
        if len(self.bias) == 1:
            return margins[:, 0]
        # Each pair of classes votes, and the margins break ties.
        classes = np.eye(int(np.sqrt(2 * len(self.bias))) + 1)
        first, second = (classes[side] for side in np.triu_indices(len(classes), 1))
        sums = margins @ (first - second)
        return (margins >= 0) @ first + (margins < 0) @ second + sums / (3 * (np.abs(sums) + 1))
