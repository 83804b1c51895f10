"""Blocks on one register of Pauli strings, planned once and then run with any angles."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qverdict.arrays import Floats, Ints
from qverdict.circuits.noise import kernels
from qverdict.circuits.noise.blocks import GateBlock, fuse
from qverdict.circuits.noise.lanes import CACHE_LINE, Packed, vector_type, vectors
from qverdict.circuits.noise.transfer import Wires

_BITS = (1 << np.arange(16)).astype(np.uint16)
IDENTITY = np.zeros(1, np.int32)  # the code of the string that is I everywhere


class Route:
    """The strings that matter on either side of each block, narrowed by each walk through them."""

    def __init__(self, blocks: Sequence[GateBlock], wires: Wires) -> None:
        self.n_qubits = max(len(wires), 2)  # The kernels work on pairs.
        digits = {wire: digit for digit, wire in enumerate(reversed(wires))}
        self.blocks = fuse(
            [_on_digits(block, [digits[w] for w in block.wires], self.n_qubits) for block in blocks]
        )
        links = np.array([_links(block) for block in self.blocks], bool).reshape(-1, 16, 16)
        self.sources, self.targets = links @ _BITS, _BITS @ links
        shape = (2, len(self.blocks), 4 ** (self.n_qubits - 2))
        self.before, self.after = np.full(shape, 0xFFFF, np.uint16)

    def forwards(self, codes: Ints) -> Ints:
        """The strings that `codes` reach."""
        return self._walk(codes, 1, self.targets, self.before, self.after)

    def backwards(self, codes: Ints) -> Ints:
        """The strings that reach `codes`."""
        return self._walk(codes, -1, self.sources, self.after, self.before)

    def _walk(self, codes: Ints, direction: int, *masks: kernels.Masks) -> Ints:
        held, count = np.empty(4**self.n_qubits, np.int32), len(codes)
        held[:count] = codes
        for block, links, old, new in list(zip(self.blocks, *masks, strict=True))[::direction]:
            high, low = _bits(block)
            count = kernels.propagate(held, count, high, low, links, old, new)
        return held[:count].copy()


class Sweep:
    """A route that has been walked both ways, from the strings `start` to the strings `end`.

    Its arrays have a column for each row or observable. `places` says where each of `end` goes
    among the `size` rows of the result.
    """

    def __init__(
        self,
        route: Route,
        start: Ints,
        end: Ints,
        dtype: np.dtype[Any],
        lanes: int = CACHE_LINE,
        places: Ints | None = None,
        size: int | None = None,
    ) -> None:
        self.dtype, self.lanes = dtype, min(lanes, CACHE_LINE // dtype.itemsize)
        self.size = len(end) if size is None else size
        self._vector = vector_type(dtype, self.lanes)
        factors = [factor for block in route.blocks for factor in block.factors]
        self._angles = np.array([own.angle for own in factors if own.angle is not None], int)
        blocks, self._stack_size = _block_table(route)
        self._tables = kernels.Tables(
            blocks,
            *_factor_tables(factors),
            route.sources,
            route.targets,
            route.before,
            route.after,
            kernels.slot(start.astype(np.int32)),
            kernels.slot(end.astype(np.int32)),
            (np.arange(len(end)) if places is None else places).astype(np.int32),
        )
        self._state_size = kernels.slot(4**route.n_qubits)
        longest = max((len(block.factors) for block in route.blocks), default=0)
        self._scratch_size = kernels.PRODUCTS + (longest + 1) * kernels.MATRIX

    @classmethod
    def from_identity(
        cls, route: Route, wanted: Ints, dtype: np.dtype[Any]
    ) -> tuple["Sweep", Ints]:
        """The sweep to those of `wanted` that can be other than 0, and which they are."""
        start = IDENTITY if 0 in route.backwards(wanted) else IDENTITY[:0]
        end = route.forwards(start)
        return cls(route, start, end, dtype), end

    @property
    def nbytes(self) -> int:
        return sum(table.nbytes for table in self._tables)

    def kept_bytes(self, n_columns: int) -> int:
        """What a gradient needs to keep between the way there and the way back."""
        return -(-n_columns // self.lanes) * self._stack_size * self._vector.itemsize

    def run(
        self, start: Floats, angles: Floats, keep: bool
    ) -> tuple[Floats, Callable[[Floats, Floats], None]]:
        """The strings at the end and, if `keep`, what adds the angles' gradient to an array.

        `angles` has all of the circuit's, with a column for each of `start`'s or one for all.
        """
        n_columns = start.shape[1]
        n_tiles = -(-n_columns // self.lanes)
        own = angles[self._angles]
        cos, sin = np.cos(own), np.sin(own)
        trig = self._packed(np.stack([cos, sin], 1).reshape(-1, own.shape[1]), n_columns)
        end = np.zeros((self.size, n_tiles * self.lanes), self.dtype)
        stack = vectors(n_tiles * self._stack_size * keep, self._vector)

        def call(kernel: Callable[..., None], *arrays: Packed) -> None:
            state = vectors(self._state_size, self._vector)
            scratch = vectors(self._scratch_size, self._vector)
            kernel(self._tables, n_tiles, trig, *arrays, state, stack, scratch)

        def back(grad_end: Floats, grad_angles: Floats) -> None:
            if len(own):
                grads = np.empty((len(own), 2, end.shape[1]), self.dtype)
                call(kernels.sweep_back, self._view(grads), self._packed(grad_end, n_columns))
                grad = cos * grads[:, 1, :n_columns] - sin * grads[:, 0, :n_columns]
                grad_angles[self._angles] += (
                    grad if own.shape == grad.shape else grad.sum(1)[:, None]
                )

        call(kernels.sweep, self._packed(start, n_columns), self._view(end))
        return end[:, :n_columns], back

    def _packed(self, values: Floats, n_columns: int) -> Packed:
        padded = np.zeros((len(values), n_columns + -n_columns % self.lanes), self.dtype)
        padded[:, :n_columns] = values
        return self._view(padded)

    def _view(self, values: Floats) -> Packed:
        return values.reshape(-1).view(self._vector)


def _on_digits(block: GateBlock, digits: list[int], n_qubits: int) -> GateBlock:
    """The block on a pair of a code's digits, the higher first."""
    own = tuple(digits)
    partner = digits[0] ^ 1 if digits[0] ^ 1 < n_qubits else digits[0] - 1
    pair = sorted(digits if len(digits) == 2 else [digits[0], partner])
    factors = tuple(factor._replace(wires=own) for factor in block.factors)
    return GateBlock(own, factors).on(tuple(pair[::-1]))


def _bits(block: GateBlock) -> list[int]:
    return [2 * digit for digit in block.wires]  # type: ignore[operator]


def _links(block: GateBlock) -> np.ndarray:
    links = np.eye(16, dtype=bool)
    for factor in block.factors:
        links = factor.terms.any(axis=0) @ links
    return links


def _block_table(route: Route) -> tuple[Ints, int]:
    """`Tables.blocks`, and the vectors on the stack of one tile."""
    table, first, top = [], 0, 0
    for block, before in zip(route.blocks, route.before, strict=True):
        stop, members = first + len(block.factors), np.bitwise_or.reduce(before)
        table.append([*_bits(block), first, stop, members, top if block.varies else -1])
        first, top = stop, top + block.varies * int(np.bitwise_count(before).sum())
    return np.array(table, np.int64).reshape(-1, 6), top


def _factor_tables(factors: Sequence[Any]) -> tuple[Ints, Ints, Floats]:
    """`Tables.factors`, `places` and `terms`."""
    terms = np.zeros((len(factors), kernels.MATRIX, 3))
    for padded, factor in zip(terms, factors, strict=True):
        padded[:, : len(factor.terms)] = factor.terms.reshape(-1, kernels.MATRIX).T
    present = terms.any(axis=2)
    counts = present.sum(axis=1)
    varies = np.array([factor.angle is not None for factor in factors], bool)
    angles = np.where(varies, varies.cumsum() - 1, -1)
    table = np.column_stack([counts.cumsum() - counts, counts.cumsum(), angles])
    return table, np.flatnonzero(present) % kernels.MATRIX, terms[present]
