"""The classical network that a hybrid must beat: the same shape of job, as many live weights."""

from itertools import count, pairwise

from torch import Tensor, nn

from qverdict.config.training import ProtocolName
from qverdict.errors import InputError
from qverdict.models.base import Chain, Classifier, chosen_protocol
from qverdict.models.hybrids import ParallelHybridClassifier
from qverdict.models.layers import Linear, hidden_layers
from qverdict.models.parameters import count_live_parameters
from qverdict.models.randomness import seeded


class ClassicalBaseline(Classifier):
    """A multilayer perceptron. `classical_baseline` makes the one that matches a hybrid.

    Parameters
    ----------
    n_input_features
        How many inputs a row has. The initial weights assume that they are standardised.
    hidden
        The width of each hidden layer.
    activation
        "tanh" or "relu".
    init_seed
        Seeds the initial weights. Without it they are drawn from torch, like any module's.
    protocol
        How the layers start: "fair" or "published". By default that of the study, benchmark or
        estimator that builds the model, and otherwise "fair".
    n_outputs
        1 gives a logit or a number for each row; more give rows x classes.
    """

    def __init__(
        self,
        n_input_features: int,
        hidden: list[int],
        activation: str,
        init_seed: int | None = None,
        protocol: ProtocolName | None = None,
        n_outputs: int = 1,
    ) -> None:
        protocol = chosen_protocol(protocol)
        super().__init__(
            n_input_features=n_input_features,
            hidden=hidden,
            activation=activation,
            init_seed=init_seed,
            protocol=protocol,
            n_outputs=n_outputs,
        )
        with seeded(init_seed, private=True):
            self.hidden = hidden_layers([n_input_features, *hidden], activation, protocol)
            self.head = Linear(hidden[-1], n_outputs)

    @property
    def architecture(self) -> str:
        widths = [self.config["n_input_features"], *self.config["hidden"], self.config["n_outputs"]]
        return f"MLP {'-'.join(map(str, widths))}, {self.config['activation']}"

    def chain(self) -> Chain:
        return [*self.hidden, self.head]

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.hidden(inputs)).squeeze(-1)


def classical_baseline(
    hybrid: nn.Module, n_input_features: int | None = None, n_outputs: int | None = None
) -> ClassicalBaseline:
    """A fresh control for `hybrid`, with about as many weights as can move the hybrid's output.

    Parameters
    ----------
    hybrid
        The model to match. It is only measured, and passes on its `init_seed` and `protocol`.
    n_input_features
        How many inputs a row has. Needed for a module of your own.
    n_outputs
        How many outputs a row has. Needed for a module of your own that has more than one.
    """
    config = hybrid.config if isinstance(hybrid, Classifier) else {}
    n_inputs = n_input_features or config.get("n_input_features")
    if n_inputs is None:
        raise InputError(f"Give n_input_features: a {type(hybrid).__name__} does not tell it.")
    depth, activation = (2, "relu") if isinstance(hybrid, ParallelHybridClassifier) else (1, "tanh")
    n_outputs = n_outputs or config.get("n_outputs", 1)
    hidden = matched_hidden(count_live_parameters(hybrid, n_inputs), n_inputs, n_outputs, depth)
    return ClassicalBaseline(
        n_inputs, hidden, activation, config.get("init_seed"), config.get("protocol"), n_outputs
    )


def matched_hidden(live: int, n_inputs: int, n_outputs: int, depth: int) -> list[int]:
    """`depth` equal hidden widths whose weights number nearest `live`; of two, the smaller."""

    def size(width: int) -> int:
        return sum((a + 1) * b for a, b in pairwise([n_inputs, *[width] * depth, n_outputs]))

    return [next(w for w in count(1) if live - size(w) <= size(w + 1) - live)] * depth
