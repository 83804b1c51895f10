"""Observables as sums of Pauli words that can be measured together, exactly or from shots."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from qverdict.arrays import Floats
from qverdict.circuits.simulator.tracer import Word


class Readouts:
    """Outputs are `offset + words @ mixing`."""

    def __init__(self, observables: Sequence[dict[Word, float]]) -> None:
        self._observables = observables
        self.words = list(dict.fromkeys(word for terms in observables for word in terms if word))
        # Whether the outputs are just the words, as they usually are.
        self.plain = list(observables) == [{word: 1.0} for word in self.words]
        self.offset = np.array([terms.get(frozenset(), 0.0) for terms in observables])

    @cached_property
    def mixing(self) -> Floats:
        mixing = [[terms.get(word, 0.0) for terms in self._observables] for word in self.words]
        return np.array(mixing).reshape(len(self.words), len(self._observables))

    def mix(self, values: Floats) -> Floats:
        return values if self.plain else (values @ self.mixing + self.offset).astype(values.dtype)

    def unmix(self, grad: Floats) -> Floats:
        """The gradient of the words."""
        return grad if self.plain else np.array(grad @ self.mixing.T, grad.dtype, order="C")


def agreeing(words: Sequence[Word]) -> list[list[int]]:
    """The places of words, in groups that agree on each wire's Pauli."""
    groups: list[tuple[dict[Hashable, str], list[int]]] = []
    for place, word in enumerate(words):
        fitting = (own for own in groups if all(own[0].get(w, p) == p for w, p in word))
        if (group := next(fitting, None)) is None:
            groups.append(group := ({}, []))
        group[0].update(word)
        group[1].append(place)
    return [places for _, places in groups]


def sample_apart(means: Floats, shots: int, generator: np.random.Generator) -> Floats:
    """Each word's mean over `shots` of its own, from its expectation."""
    sound = np.isfinite(means)
    ones = generator.binomial(shots, np.where(sound, (1 + means.astype(float)) / 2, 0).clip(0, 1))
    return np.where(sound, 2 * ones / shots - 1, np.nan).astype(means.dtype)


def sample(
    states: np.ndarray,
    words: Sequence[Word],
    wires: Sequence[Hashable],
    shots: int,
    generator: np.random.Generator,
) -> Floats:
    """Each word's mean over the same `shots` bit strings a row, from states in the words' basis."""
    chances = np.square(states.real, dtype=float) + np.square(states.imag, dtype=float)
    norms = chances.sum(axis=1, keepdims=True)
    sound = np.isfinite(norms)
    counts = generator.multinomial(shots, np.where(sound, chances / norms, 0))
    bit = {wire: 1 << place for place, wire in enumerate(reversed(wires))}
    masks = np.array([sum(bit[wire] for wire, _ in word) for word in words])
    odd = np.bitwise_count(np.arange(states.shape[1])[:, None] & masks) & 1
    return np.where(sound, counts @ (1.0 - 2 * odd) / shots, np.nan).astype(states.real.dtype)
