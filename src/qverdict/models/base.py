"""What the package's own models have in common."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

from qverdict.config.training import ProtocolName, Training
from qverdict.models.parameters import count_parameters, input_dtype

Chain = list["nn.Module | tuple[Chain, Chain]"]
"""Layers in order. The two chains of a pair take the same inputs, and their outputs are joined."""

_PROTOCOL: ContextVar[ProtocolName] = ContextVar("protocol", default="fair")


@contextmanager
def default_protocol(name: ProtocolName) -> Iterator[None]:
    """Within the block, models that name no protocol follow this one."""
    token = _PROTOCOL.set(name)
    try:
        yield
    finally:
        _PROTOCOL.reset(token)


def chosen_protocol(name: ProtocolName | None) -> ProtocolName:
    return _PROTOCOL.get() if name is None else Training.checked({"protocol": name}).protocol


class Classifier(nn.Module):
    """`forward` gives a logit a row, or one for each class; `cls(**get_config())` a new model."""

    def __init__(self, **config: Any) -> None:
        super().__init__()
        self.config = config

    @property
    def architecture(self) -> str:
        """A short description for tables."""
        return type(self).__name__

    def chain(self) -> Chain:
        """The layers in order, if `forward` does no more than apply each to the last's output."""
        return []

    def get_config(self) -> dict[str, Any]:
        """The arguments that build this model again, without its weights."""
        return copy.deepcopy(self.config)

    def count_parameters(self) -> int | None:
        """Trainable weights, live or not; None where a count has no meaning."""
        return count_parameters(self)

    @torch.no_grad()
    def predict_proba(self, inputs: Tensor) -> Tensor:
        """The uncalibrated probability of the positive class, or of each, without dropout.

        Parameters
        ----------
        inputs
            Rows x features, scaled as in training.
        """
        was_training = self.training
        try:
            logits = self.eval()(torch.as_tensor(inputs, dtype=input_dtype(self)))
            return logits.softmax(-1) if self.config.get("n_outputs", 1) > 1 else logits.sigmoid()
        finally:
            self.train(was_training)
