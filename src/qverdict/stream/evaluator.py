"""Test, then train: every prediction is made before its label is learned."""

from __future__ import annotations

import math
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from numbers import Integral
from time import perf_counter
from typing import Any

from qverdict.errors import InputError, suggestion
from qverdict.stream.base import Stream
from qverdict.stream.results import PRIMARY, RunResult
from qverdict.stream.scaling import Instance
from qverdict.stream.scoring import Scoreboard
from qverdict.stream.sources import as_stream
from qverdict.stream.wrappers import LateLabels, OnlineModel, StandardTarget

BLOCK = 4096  # the most predictions held at once, however wide the window


@dataclass
class PrequentialEvaluator:
    """Per instance: predict; score unless the prediction is None; learn.

    Parameters
    ----------
    task
        "classification" or "regression".
    window_size
        Instances in each window of `windowed_metrics`, scored or not.
    max_samples
        Stop after this many instances; None reads them all.
    normalize
        Scale each feature by its least and greatest value so far.
    normalize_target
        Train on running z-scores and score in the original units. None means on for regression.
    sample_runtime_every
        Time every such instance.
    verbose
        Print a line as each window closes.
    delay
        How many further instances are predicted before a label is learned.
    keep_predictions
        Keep every prediction in the result.
    """

    task: str
    window_size: int = 1000
    max_samples: int | None = None
    normalize: bool = False
    normalize_target: bool | None = None
    sample_runtime_every: int = 100
    verbose: bool = False
    _: KW_ONLY
    delay: int = 0
    keep_predictions: bool = False

    def __post_init__(self) -> None:
        if self.task not in PRIMARY:
            raise InputError(f'Unknown task "{self.task}". {suggestion(self.task, PRIMARY)}')
        check_count("window_size", self.window_size)
        check_count("sample_runtime_every", self.sample_runtime_every)
        check_count("delay", self.delay, least=0)
        if self.max_samples is not None:
            check_count("max_samples", self.max_samples)
        if self.normalize_target is None:
            self.normalize_target = self.task == "regression"
        if self.normalize_target and self.task == "classification":
            raise InputError("normalize_target is for regression, not classification. Remove it.")

    def run(self, model: OnlineModel, stream: Any, framework_name: str | None = None) -> RunResult:
        """Evaluate `model` as it stands, and leave it trained.

        A stream that cannot be found raises; a failure on the way is stored in `error`.

        Parameters
        ----------
        model
            Anything with River's `predict_one(x)` and `learn_one(x, y)`.
        stream
            A bundled name, a path, a DataFrame, a `TableStream`, pairs of `(x, y)`, or a function
            that returns them.
        framework_name
            The model's name in the result; by default that of its class.
        """
        source = as_stream(stream)
        start = perf_counter()
        instances = source.instances(self.task, self.normalize)
        result = self.blank_result(framework_name or type(model).__name__, source.name)
        board = Scoreboard(self.task, self.delay)
        try:
            self._evaluate(_Player(self._wrapped(model), instances), board, result)
        except Exception:
            result.error = traceback.format_exc()
        else:
            result.metrics, result.jackknife = board.scores(), board.batches.jackknife()
        result.total_runtime_s = perf_counter() - start
        result.n_scored, result.windowed_metrics = board.n_scored, board.windows
        return result

    def seeded_run(
        self, build: Callable[[int], OnlineModel], name: str, stream: Stream, seed: int
    ) -> RunResult:
        """One run of the model that `build(seed)` gives. A failure to make it is stored too."""
        try:
            result = self.run(build(seed), stream, name)
        except Exception:
            result = self.blank_result(name, stream.name)
            result.error = traceback.format_exc()
        result.seed = seed
        return result

    def blank_result(self, framework_name: str, dataset_name: str) -> RunResult:
        """The result of a run that has not seen an instance."""
        board = Scoreboard(self.task, self.delay)
        return RunResult(
            framework_name,
            dataset_name,
            self.task,
            metrics=board.scores(),
            windowed_metrics=board.windows,
            window_size=int(self.window_size),
            predictions=[] if self.keep_predictions else None,
        )

    def _wrapped(self, model: OnlineModel) -> OnlineModel:
        if self.normalize_target:
            model = StandardTarget(model)
        return LateLabels(model, self.delay) if self.delay else model

    def _evaluate(self, player: _Player, board: Scoreboard, result: RunResult) -> None:
        size, limit = self.window_size, self.max_samples or math.inf
        while (seen := board.n_samples) < limit:
            wanted = int(min(BLOCK, size - seen % size, board.batches.room, limit - seen))
            try:
                player.play(seen, wanted, self.sample_runtime_every, result.runtime_per_instance_ms)
            finally:
                result.n_samples = seen + len(player.truths)
            if not player.truths:
                break
            board.add(player.truths, player.guesses)
            if result.predictions is not None:
                result.predictions += player.guesses
            if board.n_samples % size == 0:
                self._close_window(board, result)
        if not board.n_samples:
            raise InputError("The stream has no instances. A generator can be read only once.")
        if board.n_samples % size:
            self._close_window(board, result)

    def _close_window(self, board: Scoreboard, result: RunResult) -> None:
        scores = board.close_window()
        if self.verbose:
            name = PRIMARY[self.task]
            place = f"{result.framework_name} on {result.dataset_name}"
            print(f"{place}: {board.n_samples:,} instances, window {name} {scores[name]:.4f}")


@dataclass
class WindowedEvaluator(PrequentialEvaluator):
    """A `PrequentialEvaluator`, with the same parameters, that prints each window as it closes.

    Parameters
    ----------
    verbose
        False silences it.
    """

    verbose: bool = True


def check_count(name: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


class _Player:
    """The hot loop. It only collects; it never reads ahead of the model."""

    def __init__(self, model: OnlineModel, instances: Iterator[Instance]) -> None:
        self.predict, self.learn, self.instances = model.predict_one, model.learn_one, instances
        self.truths: list[Any] = []
        self.guesses: list[Any] = []

    def play(self, seen: int, wanted: int, every: int, timings: list[float]) -> None:
        """Collect up to `wanted` instances, timing each `every`-th of the stream."""
        self.truths, self.guesses = [], []
        for position in range(every - 1 - seen % every, wanted, every):
            self._step(islice(self.instances, position - len(self.truths)))
            if (instance := next(self.instances, None)) is None:
                return
            start = perf_counter()
            self._step((instance,))
            timings.append(1000 * (perf_counter() - start))
        self._step(islice(self.instances, wanted - len(self.truths)))

    def _step(self, instances: Iterable[Instance]) -> None:
        predict, learn, truths, guesses = self.predict, self.learn, self.truths, self.guesses
        for x, y in instances:
            guesses.append(predict(x))
            truths.append(y)
            if y is not None and y == y:  # an unlabelled instance has nothing to teach
                learn(x, y)
