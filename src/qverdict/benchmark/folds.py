"""The work of `run_benchmark` on one fold, which may run in another process."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import torch
from threadpoolctl import ThreadpoolController

from qverdict.config.protocol import NoiseSweep, Preparation, Protocol
from qverdict.config.training import Training
from qverdict.data import Dataset
from qverdict.evaluate.noise import score_noise
from qverdict.learners import chosen_settings, fit_run, prepare_fold, run_metrics, tune
from qverdict.models.description import identity
from qverdict.models.kinds import Builder
from qverdict.splits.splitters import Splitter
from qverdict.training.losses import LossBuilder

_thread_pools = cache(ThreadpoolController)


class Outcome(NamedTuple):
    metrics: dict[str, Any]
    noise: list[dict[str, Any]]
    identity: dict[str, Any]


@contextmanager
def one_thread() -> Iterator[None]:
    """As in a workflow job, so that the numbers do not depend on the caller's thread count."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _thread_pools().limit(limits=1):
            yield
    finally:
        torch.set_num_threads(before)


@one_thread()
def run_fold(
    dataset: Dataset,
    splitter: Splitter,
    index: int,
    builders: Mapping[str, Builder],
    loss: LossBuilder,
    protocol: Protocol,
) -> list[Outcome]:
    preparation, outcomes = protocol.part(Preparation), []
    fold = prepare_fold(dataset, splitter.split(index), splitter.seeds(index), **preparation)
    for model, build in builders.items():
        training = protocol.part(Training)
        if search := protocol.search(model):
            trials = tune(dataset, splitter, index, build, loss, preparation, training, **search)
            training = chosen_settings(trials)
        for seed in range(protocol.n_seeds):
            fit = fit_run(fold, build, training, loss, seed)
            names = {"dataset": splitter.name, "fold": index, "model": model, "seed_index": seed}
            noise = []
            if model == "hybrid":
                noise = score_noise(
                    fit.run, fold.validation, fold.test, **protocol.part(NoiseSweep)
                )
            metrics = names | run_metrics(fit, fold, training)
            outcomes.append(
                Outcome(metrics, [names | row for row in noise], identity(fit.run.model))
            )
    return outcomes
