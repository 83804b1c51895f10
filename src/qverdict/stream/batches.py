"""A run as a few long batches of consecutive instances, which show how steady its scores are."""

from itertools import accumulate
from typing import Generic, TypeVar

from qverdict.stream.tallies import Confusion, Residuals

SHORTEST = 125  # doubled, it soon ends where the usual windows do, and then costs no extra block
MOST = 20

Tally = TypeVar("Tally", Confusion, Residuals)


class Batches(Generic[Tally]):
    """Neighbours merge as the stream grows, so its length need not be known nor memory grow."""

    def __init__(self, new: type[Tally]) -> None:
        self._new: type[Tally] = new
        self._tallies: list[Tally] = []
        self._size, self._seen = SHORTEST, 0

    @property
    def room(self) -> int:
        """How many more instances the current batch takes."""
        return self._size - self._seen % self._size

    def add(self, tally: Tally, n_instances: int) -> None:
        if self._seen % self._size == 0:
            if len(self._tallies) == MOST:
                self._tallies = list(map(self._pooled, self._tallies[::2], self._tallies[1::2]))
                self._size *= 2
            self._tallies.append(self._new())
        self._tallies[-1].merge(tally)
        self._seen += n_instances

    def jackknife(self) -> dict[str, list[float]]:
        """Each metric of the run, with each batch left out in turn."""
        batches = list(self._tallies)
        if len(batches) > 1 and self._size / 2 < self.room < self._size:  # the last is a stub
            batches.append(self._pooled(batches.pop(), batches.pop()))
        before = accumulate(batches[:-1], self._pooled, initial=self._new())
        after = list(accumulate(batches[:0:-1], self._pooled, initial=self._new()))
        scores = [rest.scores() for rest in map(self._pooled, before, reversed(after))]
        return {name: [each[name] for each in scores] for name in self._new.names}

    def _pooled(self, one: Tally, other: Tally) -> Tally:
        both = self._new()
        both.merge(one)
        both.merge(other)
        return both
