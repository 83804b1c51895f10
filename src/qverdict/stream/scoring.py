"""Scores a run's predictions a block at a time, which is far cheaper than one by one."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, compress, repeat
from operator import eq
from typing import Any

from qverdict.errors import InputError
from qverdict.stream.batches import Batches
from qverdict.stream.tallies import Confusion, Residuals


class Scoreboard:
    """The metrics of each window and of the whole run."""

    def __init__(self, task: str, delay: int) -> None:
        self._tally: Any = Confusion if task == "classification" else Residuals
        self._total: Any = self._tally()
        self._window: Any = self._tally()
        self.batches: Batches[Any] = Batches(self._tally)
        self._recent: deque[Any] = deque(maxlen=delay + 1)
        self._lag = delay + 1
        self.n_samples = 0
        self.windows: dict[str, list[float]] = {name: [] for name in self._tally.names}

    @property
    def n_scored(self) -> int:
        return self._total.n

    def scores(self) -> dict[str, float]:
        return self._total.scores()

    def add(self, truths: list[Any], guesses: list[Any]) -> None:
        """Score consecutive instances of one window and one batch."""
        score = self._confusion if self._tally is Confusion else self._residuals
        self._window.merge(tally := score(truths, guesses))
        self.batches.add(tally, len(truths))
        self.n_samples += len(truths)

    def close_window(self) -> dict[str, float]:
        scores = self._window.scores()
        for name, value in scores.items():
            self.windows[name].append(value)
        self._total.merge(self._window)
        self._window = self._tally()
        return scores

    def _confusion(self, truths: list[Any], guesses: list[Any]) -> Confusion:
        tally = Confusion()
        tally.add_many(truths, guesses)
        _refuse_truth_values(tally.pairs)
        # Gaps are rare, and cheaper to find among the distinct pairs than among the instances.
        if not any(map(_is_gap, chain.from_iterable(tally.pairs))):
            tally.repeats = int(sum(map(eq, truths, self._last_known(truths))))
            self._recent.extend(truths)
            return tally
        self._refuse(guesses, (guess != guess for guess in guesses))
        scored, filled = _scored(truths, guesses), list(self._forward_filled(truths))
        tally = Confusion()
        tally.add_many(list(compress(truths, scored)), list(compress(guesses, scored)))
        tally.repeats = int(sum(compress(map(eq, truths, self._last_known(filled)), scored)))
        self._recent.extend(filled)
        return tally

    def _residuals(self, truths: list[Any], guesses: list[Any]) -> Residuals:
        tally = Residuals()
        tally.add_many(truths, guesses)  # NumPy reads None as NaN, so any gap shows in the sum
        if math.isfinite(tally.absolute):
            return tally
        self._refuse(guesses, (g is not None and not math.isfinite(g) for g in guesses))
        scored = _scored(truths, guesses)
        tally = Residuals()
        tally.add_many(list(compress(truths, scored)), list(compress(guesses, scored)))
        return tally

    def _last_known(self, labels: list[Any]) -> Iterator[Any]:
        """For each instance, the latest label that a model had been given."""
        return chain(repeat(None, self._lag - len(self._recent)), self._recent, labels)

    def _forward_filled(self, labels: list[Any]) -> Iterator[Any]:
        last = self._recent[-1] if self._recent else None
        for label in labels:
            last = last if _is_gap(label) else label
            yield last

    def _refuse(self, guesses: list[Any], broken: Iterable[bool]) -> None:
        for position, guess in compress(enumerate(guesses, self.n_samples + 1), broken):
            raise InputError(
                f"The model predicted {guess} at instance {position:,}; NaN and infinity cannot "
                "be scored. If it diverged, scale the features or lower its learning rate; "
                "to abstain, return None."
            )


def _refuse_truth_values(pairs: Iterable[tuple[Any, Any]]) -> None:
    """River's binary models learn from labels such as -1 or 2, but could never predict them."""
    for label, guess in pairs:
        if type(guess) is bool and label not in (0, 1) and not _is_gap(label):
            raise InputError(
                f"The model predicts True or False, but the stream has the label {label!r}. "
                "Recode two classes as 0 and 1, or use a multi-class model."
            )


def _is_gap(value: Any) -> bool:
    return value is None or value != value


def _scored(truths: list[Any], guesses: list[Any]) -> list[bool]:
    pairs = zip(truths, guesses, strict=True)
    return [guess is not None and truth is not None and truth == truth for truth, guess in pairs]
