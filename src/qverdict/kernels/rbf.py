"""The classical kernel that a quantum one is measured against, in the same shape."""

from dataclasses import dataclass

from qverdict.arrays import Floats
from qverdict.kernels import gram


@dataclass
class RbfKernel:
    """`gamma` is a number, or else `gamma_factor` times scikit-learn's `scale`."""

    n_inputs: int
    gamma: float | str | None = None
    gamma_factor: float = 1.0

    def __post_init__(self) -> None:
        self.gamma = None if self.gamma == "scale" else self.gamma
        gram.check_widths(gamma_factor=self.gamma_factor, gamma=self.gamma)

    def __call__(self, X: Floats, Y: Floats | None = None) -> Floats:
        return self.gram(X, Y)

    def embed(self, X: Floats) -> Floats:
        return X

    def gram(self, embedded: Floats, others: Floats | None = None) -> Floats:
        return gram.rbf(embedded, others, self.gamma_on(embedded if others is None else others))

    def gamma_on(self, embedded: Floats) -> float:
        return float(self.gamma or gram.scaled_gamma(embedded, self.n_inputs, self.gamma_factor))
