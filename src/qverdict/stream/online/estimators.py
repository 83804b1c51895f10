"""River estimators that take one Adam step for each instance."""

import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, ClassVar, get_args

import numpy as np
from river import base

from qverdict.arrays import Floats
from qverdict.config.streams import check_encoder
from qverdict.config.training import ProtocolName
from qverdict.errors import InputError, suggestion
from qverdict.models import HybridBinaryClassifier, ParallelHybridClassifier
from qverdict.stream.online import kernels
from qverdict.stream.online.features import Columns
from qverdict.stream.online.networks import ControlNetwork, HybridNetwork
from qverdict.stream.online.scales import settling
from qverdict.stream.scaling import Features, TargetScaler

KINDS = {"serial": HybridBinaryClassifier, "parallel": ParallelHybridClassifier}
MOST_CLASSES = 1000


class _Online(base.Estimator):
    network_type: ClassVar[type[HybridNetwork] | type[ControlNetwork]]
    protocol: ProtocolName = "published"  # of a model pickled before there was a choice

    def __init__(
        self,
        n_qubits: int = 8,
        n_layers: int = 2,
        kind: str = "serial",
        lr: float = 0.01,
        seed: int | None = None,
        protocol: ProtocolName = "fair",
        **options: Any,
    ) -> None:
        if kind not in KINDS:
            raise InputError(f'Unknown kind "{kind}". {suggestion(kind, KINDS)}')
        if protocol not in (protocols := get_args(ProtocolName)):
            raise InputError(f'Unknown protocol "{protocol}". {suggestion(protocol, protocols)}')
        check_encoder(options.get("encoder", "linear"))
        if options.get("train_noise") or options.get("optimizer", "adam") != "adam":
            raise InputError("train_noise and optimizer are for tables, not streams. Remove them.")
        if not 0 < lr < math.inf:
            raise InputError(f"lr must be a positive number, not {lr}.")
        self.n_qubits, self.n_layers, self.kind = n_qubits, n_layers, kind
        self.lr, self.seed, self.protocol, self.options = lr, seed, protocol, options
        rng = np.random.default_rng(seed)
        init_seed, shot_seed = rng.integers(2**32, size=2).tolist()
        shape = {"n_qubits": n_qubits, "n_layers": n_layers, "protocol": protocol, **options}
        make = partial(KINDS[kind], init_seed=init_seed, seed=shot_seed, **shape)
        self._network = self.network_type(make, rng)
        self._columns = Columns()
        self._n_outputs = self._steps = 0
        # The instance that the network still holds, its raw row, and its unknown features.
        self._held: tuple[Features, Floats, list[Any]] | None = None
        self._start()

    @property
    def n_parameters(self) -> int:
        """Trainable weights, for the features and classes learned so far."""
        return self._network.size

    def __getstate__(self) -> Any:
        return super().__getstate__() | {"_held": None}  # the program's memory is not copied

    def _start(self) -> None:
        raise NotImplementedError

    def _forward(self, x: Features) -> Floats:
        values, new = self._columns.read(x)
        self._held = dict(x), values, new
        return self._network.forward(self._columns.scale(values))

    def _learn(self, x: Features, n_outputs: int, gradient: Callable[[Floats], Floats]) -> None:
        if self._held is not None and self._held[0] == x:
            _, values, new = self._held
        else:
            self._held = None
            values, new = self._columns.read(x)
        if new or n_outputs != self._n_outputs:
            self._columns.add(new)
            self._network.resize(len(self._columns), n_outputs)
            self._n_outputs, self._held = n_outputs, None
            values, _ = self._columns.read(x)
        if self._held is None:
            self._network.forward(self._columns.scale(values))
        self._held = None
        self._steps += 1
        pace = settling(self._steps) if self.protocol == "fair" else 1.0
        self._network.descend(gradient, pace * float(self.lr), self._steps)
        self._columns.learn(values)


class _Classifier(_Online, base.Classifier):
    @property
    def _multiclass(self) -> bool:
        return True

    def _start(self) -> None:
        self._classes: dict[Any, int] = {}

    def predict_proba_one(self, x: Features, **kwargs: Any) -> dict[Any, float]:
        if not self._classes:
            return {}
        shares = kernels.probabilities(self._forward(x), len(self._classes))
        return dict(zip(self._classes, shares.tolist(), strict=True))

    def learn_one(self, x: Features, y: Hashable) -> None:
        if y not in self._classes:
            if y is None or y != y:
                return
            if len(self._classes) == MOST_CLASSES:
                raise InputError(f"Over {MOST_CLASSES:,} classes. For amounts, use a regressor.")
            self._classes[y] = len(self._classes)
        position, n_outputs = self._classes[y], max(len(self._classes) - 1, 1)

        def cross_entropy_gradient(logits: Floats) -> Floats:
            shares = kernels.probabilities(logits, n_outputs + 1)
            shares[position] -= 1
            return shares[1:]

        self._learn(x, n_outputs, cross_entropy_gradient)


class _Regressor(_Online, base.Regressor):
    def _start(self) -> None:
        self._target = TargetScaler()

    def predict_one(self, x: Features) -> float:
        return self._target.restore(float(self._forward(x)[0])) if self._steps else 0.0

    def learn_one(self, x: Features, y: float) -> None:
        if y is not None and y == y:
            score = self._target.learn(y)
            self._learn(x, 1, lambda outputs: outputs - score)  # half the squared error


class OnlineHybridClassifier(_Classifier):
    """A hybrid that learns any number of classes, one instance at a time.

    Parameters
    ----------
    n_qubits, n_layers
        The size of the hybrid's circuit.
    kind
        "serial", or "parallel" for a classical branch beside the circuit.
    lr
        Adam's learning rate, which the fair protocol scales for each layer.
    seed
        Decides the starting weights, dropout and shots. None draws one.
    protocol
        "fair", or "published" for the starting weights and steps of release 0.1.
    **options
        Further options of `HybridBinaryClassifier`, such as `encoding_type`.
    """

    network_type = HybridNetwork

    def control(self) -> "OnlineControlClassifier":
        """The untrained classical network that this hybrid must beat."""
        return OnlineControlClassifier(**self._get_params())


class OnlineControlClassifier(_Classifier):
    """The matched control of the `OnlineHybridClassifier` that takes the same arguments.

    Parameters
    ----------
    n_qubits, n_layers, kind, lr, seed, protocol, **options
        Those of that hybrid.
    """

    network_type = ControlNetwork


class OnlineHybridRegressor(_Regressor):
    """A hybrid that learns a number by squared error, one instance at a time.

    Parameters
    ----------
    n_qubits, n_layers
        The size of the hybrid's circuit.
    kind
        "serial", or "parallel" for a classical branch beside the circuit.
    lr
        Adam's learning rate, which the fair protocol scales for each layer.
    seed
        Decides the starting weights, dropout and shots. None draws one.
    protocol
        "fair", or "published" for the starting weights and steps of release 0.1.
    **options
        Further options of `HybridBinaryClassifier`, such as `encoding_type`.
    """

    network_type = HybridNetwork

    def control(self) -> "OnlineControlRegressor":
        """The untrained classical network that this hybrid must beat."""
        return OnlineControlRegressor(**self._get_params())


class OnlineControlRegressor(_Regressor):
    """The matched control of the `OnlineHybridRegressor` that takes the same arguments.

    Parameters
    ----------
    n_qubits, n_layers, kind, lr, seed, protocol, **options
        Those of that hybrid.
    """

    network_type = ControlNetwork
