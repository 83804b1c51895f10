"""Observables as sums of Pauli words that can be measured together, exactly or from shots."""

from collections.abc import Hashable, Sequence

import numpy as np

from qverdict.arrays import Floats
from qverdict.circuits.simulator.tracer import Word


class Readouts:
    """Outputs are `offset + words @ mixing`, with the words of each group side by side."""

    def __init__(self, observables: Sequence[dict[Word, float]]) -> None:
        self.groups: list[list[Word]] = []
        for word in dict.fromkeys(word for terms in observables for word in terms if word):
            if group := next((own for own in self.groups if _agree(word, own)), None):
                group.append(word)
            else:
                self.groups.append([word])
        words = [word for group in self.groups for word in group]
        mixing = [[terms.get(word, 0.0) for terms in observables] for word in words]
        self.mixing = np.array(mixing).reshape(len(words), len(observables))
        self.offset = np.array([terms.get(frozenset(), 0.0) for terms in observables])
        # Whether the outputs are just the words of one group, as they usually are.
        self.plain = len(self.groups) == 1 and list(observables) == [{w: 1.0} for w in words]

    def mix(self, groups: Sequence[Floats]) -> Floats:
        if self.plain:
            return groups[0]
        return (np.hstack(groups) @ self.mixing + self.offset).astype(groups[0].dtype)

    def unmix(self, grad: Floats) -> list[Floats]:
        """The gradient of each group's words."""
        parts = np.hsplit(grad @ self.mixing.T, np.cumsum([len(own) for own in self.groups])[:-1])
        return [np.array(part, grad.dtype, order="C") for part in parts]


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


def _agree(word: Word, group: Sequence[Word]) -> bool:
    paulis = dict(word)
    return all(paulis.get(wire, pauli) == pauli for other in group for wire, pauli in other)
