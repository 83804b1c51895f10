"""Metrics that take one prediction at a time. The evaluator computes the same ones in bulk."""

from typing import Any, ClassVar

from qverdict.stream.tallies import Confusion, Residuals


class Metric:
    """A running score. None of them takes parameters."""

    name: ClassVar[str]

    def __init__(self) -> None:
        self._tally = Confusion() if self.name in Confusion.names else Residuals()

    def update(self, y_true: Any, y_pred: Any) -> None:
        """Score one instance.

        Parameters
        ----------
        y_true, y_pred
            Its target and the prediction. If either is None, it is not scored.
        """
        if y_true is not None and y_pred is not None:
            self._tally.add(y_true, y_pred)

    def get(self) -> float:
        """The score so far; NaN until something is scored."""
        return self._tally.scores()[self.name]

    def __repr__(self) -> str:
        return f"{type(self).__name__}: {self.get():.6g}"


class Accuracy(Metric):
    """The share of labels predicted correctly."""

    name = "accuracy"


class MacroF1(Metric):
    """Mean F1 over every label that was true or predicted."""

    name = "f1"


class MacroPrecision(Metric):
    """Mean precision over every label that was true or predicted; 0 on zero division."""

    name = "precision"


class MacroRecall(Metric):
    """Mean recall over every label that was true or predicted; 0 on zero division."""

    name = "recall"


class MCC(Metric):
    """Matthews' correlation, for any number of classes."""

    name = "mcc"


class Kappa(Metric):
    """Cohen's kappa."""

    name = "kappa"


class MAE(Metric):
    """Mean absolute error."""

    name = "mae"


class RMSE(Metric):
    """Root mean squared error."""

    name = "rmse"


class R2(Metric):
    """The coefficient of determination."""

    name = "r2"
