"""A traced circuit's angles, from its rows and weights."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.sparse import csr_array

from qverdict.arrays import Floats
from qverdict.circuits.noise.program import word_sums
from qverdict.circuits.simulator.angles import Angle


class Polynomials:
    """Each angle is a sum of products of two operands. The operands are a 1, then the columns
    that are read, then the weights that are."""

    def __init__(self, angles: Sequence[Angle]) -> None:
        products, self._sums = word_sums([angle.terms for angle in angles])
        atoms = sorted({atom for own in products for atom in own}, reverse=True)
        self._columns = np.array([atom.position for atom in atoms if atom.per_row], int)
        self._weights = np.array([atom.position for atom in atoms if not atom.per_row], int)
        places = {atom: place for place, atom in enumerate(atoms, 1)}
        pairs = [[*(places[atom] for atom in own), 0, 0][:2] for own in products]
        self._pairs = np.array(pairs, int).reshape(-1, 2).T
        self._spread = csr_array(self._sums.T)
        size = self._pairs.size
        entries = np.ones(size), (self._pairs.ravel(), np.arange(size))
        self._gather = csr_array(entries, (len(atoms) + 1, size))

    def __len__(self) -> int:
        return self._sums.shape[0]

    def __call__(
        self, rows: Floats, flat: Floats
    ) -> tuple[Floats, Callable[[Floats], tuple[Floats, Floats]]]:
        """Angles x rows, and the map from their gradient to those of `rows` and `flat`."""
        cut = 1 + len(self._columns)
        operands = np.ones((cut + len(self._weights), len(rows)))
        operands[1:cut], operands[cut:] = rows.T[self._columns], flat[self._weights, None]
        factors = operands[self._pairs]

        def pullback(grad: Floats) -> tuple[Floats, Floats]:
            by_factors = factors[::-1] * (self._spread @ grad)
            by_operands = self._gather @ by_factors.reshape(self._pairs.size, len(rows))
            by_rows, by_flat = np.zeros(rows.shape), np.zeros_like(flat)
            by_rows[:, self._columns] = by_operands[1:cut].T
            by_flat[self._weights] = by_operands[cut:].sum(axis=1)
            return by_rows, by_flat

        return self._sums @ (factors[0] * factors[1]), pullback
