"""The classical network that a hybrid must beat: the same shape of job, as many live weights."""

from collections.abc import Callable
from itertools import count, pairwise

from torch import Tensor, nn

from qverdict.config.training import ProtocolName
from qverdict.errors import InputError
from qverdict.models.base import Classifier, hidden_layers, linear
from qverdict.models.hybrids import ParallelHybridClassifier
from qverdict.models.parameters import count_live_parameters
from qverdict.models.randomness import seeded


class ClassicalBaseline(Classifier):
    def __init__(
        self,
        n_input_features: int,
        hidden: list[int],
        activation: str,
        init_seed: int | None = None,
        protocol: ProtocolName = "fair",
    ) -> None:
        super().__init__(
            n_input_features=n_input_features,
            hidden=hidden,
            activation=activation,
            init_seed=init_seed,
            protocol=protocol,
        )
        with seeded(init_seed):
            self.hidden = hidden_layers([n_input_features, *hidden], activation)
            self.head = linear(hidden[-1], 1)

    @property
    def architecture(self) -> str:
        widths = [self.config["n_input_features"], *self.config["hidden"], 1]
        return f"MLP {'-'.join(map(str, widths))}, {self.config['activation']}"

    def chain(self) -> list[nn.Module]:
        return [*self.hidden, self.head]

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.hidden(inputs)).squeeze(-1)


def classical_baseline(hybrid: nn.Module, n_input_features: int | None = None) -> ClassicalBaseline:
    """A fresh control for `hybrid`. Modules of your own need `n_input_features`."""
    config = hybrid.config if isinstance(hybrid, Classifier) else {}
    n_inputs = n_input_features or config.get("n_input_features")
    if n_inputs is None:
        raise InputError(f"Give n_input_features: a {type(hybrid).__name__} does not tell it.")
    depth, activation = (2, "relu") if isinstance(hybrid, ParallelHybridClassifier) else (1, "tanh")

    def size(width: int) -> int:
        return sum((a + 1) * b for a, b in pairwise([n_inputs, *[width] * depth, 1]))

    width = matched_width(size, count_live_parameters(hybrid, n_inputs))
    return ClassicalBaseline(
        n_inputs,
        [width] * depth,
        activation,
        config.get("init_seed"),
        config.get("protocol", "fair"),
    )


def matched_width(size: Callable[[int], int], target: int) -> int:
    """The width whose `size` is nearest `target`; of two, the smaller."""
    return next(w for w in count(1) if target - size(w) <= size(w + 1) - target)
