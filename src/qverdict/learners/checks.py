"""Faults that would otherwise show only once training is under way."""

from typing import Any

import numpy as np
import torch
from torch import nn

from qverdict.circuits.noise import check_noisy_size
from qverdict.config.protocol import Protocol, Splitting
from qverdict.data import Dataset
from qverdict.errors import InputError
from qverdict.models.kinds import Builder
from qverdict.models.parameters import circuits_of, input_dtype
from qverdict.models.randomness import seeded
from qverdict.splits.preprocessing import Preprocessor
from qverdict.splits.splitters import Splitter
from qverdict.training.losses import LossBuilder, loss_and_slopes


def checked_splitter(name: str, dataset: Dataset, protocol: Protocol) -> Splitter:
    splitter = Splitter.of(name, dataset, **protocol.part(Splitting))
    splitter.check(protocol.n_repeats, protocol.tuning.inner_folds if protocol.tuning else None)
    return splitter


def input_width(dataset: Dataset, splitter: Splitter) -> int:
    """How many inputs the models of the first fold take."""
    rows = dataset.features.iloc[splitter.split(0).training_part]
    return len(Preprocessor.fit(rows, "standard").columns)


def checked_model(name: str, build: Builder, width: int, noisy: bool) -> Any:
    """Build a model and take one gradient through it."""
    try:
        with seeded(0):
            model = build(width)
            if isinstance(model, nn.Module):
                _try_module(model, width, noisy)
            else:
                _try_estimator(model)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return model


def check_loss(loss: LossBuilder) -> None:
    try:
        with seeded(0):
            loss_and_slopes(loss(), *np.array([[-1, 1], [0, 1]], np.float32))
    except (TypeError, RuntimeError, AttributeError, IndexError) as error:
        raise InputError(
            f"loss: {error}. loss() should return a module that maps logits and labels to a number."
        ) from None


@torch.enable_grad()
def _try_module(model: nn.Module, width: int, noisy: bool) -> None:
    logits = model(torch.randn(2, width, dtype=input_dtype(model)))
    if logits.numel() != 2:
        raise InputError(f"2 rows gave shape {tuple(logits.shape)}. Return one logit a row.")
    logits.sum().backward()
    if noisy and not circuits_of(model):
        raise InputError("noise_levels needs a QuantumLayer or TorchLayer of qverdict.circuits.")
    for layer in circuits_of(model) if noisy else ():
        check_noisy_size(layer.tape(torch.rand(2, layer.n_inputs)))


def _try_estimator(estimator: Any) -> None:
    # scikit-learn checks the values of parameters only in `fit`, through this method.
    if hasattr(estimator, "_parameter_constraints"):
        try:
            estimator._validate_params()
        except ValueError as error:
            raise InputError(str(error)) from None
