"""Running a program on arrays: memory, chunks of rows, and threads."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from qverdict.arrays import Floats, Ints
from qverdict.circuits.simulator.assembler import Program
from qverdict.circuits.simulator.kernel import compiled
from qverdict.errors import InputError

Pullback = Callable[[Floats], tuple[Floats, Floats]]

MOST_WORKING_BYTES = 2**30
# Final states are kept for the way back while reading them costs less than computing them again.
KEPT_BYTES_PER_PASS = 2**21
MOST_KEPT_BYTES = 2**28
# Vectors that a chunk's passes visit: enough that handing it to a thread costs little beside it.
CHUNK_WORK = 2**19
ALIGNMENT = 16  # floats to spare, so that the kernel can start on a cache line

# The last batch's states: fresh pages would cost about as much as the simulation.
_spare: deque[Floats] = deque(maxlen=1)


class Runner:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._dtype = program.constants.dtype
        self._scratch_size = program.scratch_vectors * program.lanes + ALIGNMENT
        self._tile_size = program.tile_vectors * program.lanes
        needed = (self._scratch_size + self._tile_size) * self._dtype.itemsize
        if needed > MOST_WORKING_BYTES:
            raise InputError(
                f"This circuit needs {needed / 2**30:.1f} GiB of working memory, and the limit is "
                f"{MOST_WORKING_BYTES / 2**30:g} GiB. Use fewer qubits or layers."
            )
        n_passes = len(program.passes.forward)
        kept_bytes = min(KEPT_BYTES_PER_PASS * n_passes, MOST_KEPT_BYTES)
        self._most_kept = kept_bytes // self._dtype.itemsize
        # Chunks depend on the circuit alone, so the count of threads cannot change a sum's order.
        self._chunk_tiles = max(2, CHUNK_WORK // (n_passes * program.tile_vectors))
        self._chunk_rows = self._chunk_tiles * program.lanes
        self._kernel = compiled(self._dtype, program.lanes)

    def values(self, rows: Floats, weights: Floats, states: Floats | None = None) -> Floats:
        values = np.empty((len(rows), self.program.n_columns), self._dtype)
        # Going forward, the kernel touches no gradient, so any array can hold their places.
        self._sweep(self.program.forward, weights, None, (rows, rows, values, values), states)
        return values

    def step(self, rows: Floats, weights: Floats) -> tuple[Floats, Pullback]:
        """Values, and the map from their gradient to those of rows and weights."""
        size = -(-len(rows) // self.program.lanes) * self._tile_size + ALIGNMENT
        kept = [_borrow(size, self._dtype)] if size <= self._most_kept else []
        values = self.values(rows, weights, *kept)

        def pullback(grad_values: Floats) -> tuple[Floats, Floats]:
            states = kept.pop() if kept else None
            code = self.program.both if states is None else self.program.backward
            grad_rows = np.zeros(rows.shape, self._dtype)
            grads = np.zeros((-(-len(rows) // self._chunk_rows), len(weights)), self._dtype)
            tables = (rows, grad_rows, np.empty_like(grad_values), grad_values)
            self._sweep(code, weights, grads, tables, states)
            if states is not None:
                _spare.append(states)
            return grad_rows, grads[0] if len(grads) == 1 else grads.sum(axis=0)

        return values, pullback

    def _sweep(
        self,
        code: Ints,
        weights: Floats,
        grads: Floats | None,
        tables: tuple[Floats, ...],
        states: Floats | None,
    ) -> None:
        def run(chunks: range) -> None:
            scratch = np.empty(self._scratch_size, self._dtype)
            own = np.empty(self._tile_size + ALIGNMENT, self._dtype) if states is None else states
            stride = 0 if states is None else self.program.tile_vectors
            for chunk in chunks:
                span = slice(chunk * self._chunk_rows, (chunk + 1) * self._chunk_rows)
                self._kernel(
                    *(code, self.program.constants, weights),
                    weights if grads is None else grads[chunk],
                    *(tables if n_chunks == 1 else [table[span] for table in tables]),
                    *(scratch, own[span.start * stride :], stride),
                )

        n_chunks = -(-len(tables[0]) // self._chunk_rows)
        n_threads = min(n_chunks, torch.get_num_threads())
        if n_threads <= 1:
            run(range(n_chunks))
        else:
            shares = [range(first, n_chunks, n_threads) for first in range(n_threads)]
            list(_pool(os.getpid(), torch.get_num_threads()).map(run, shares))


@lru_cache(maxsize=1)
def _pool(process: int, n_threads: int) -> ThreadPoolExecutor:
    """Keyed by process, since a fork inherits a pool but none of its threads."""
    return ThreadPoolExecutor(n_threads, "qverdict")


def _borrow(size: int, dtype: np.dtype[Any]) -> Floats:
    try:
        spare = _spare.pop()
    except IndexError:
        return np.empty(size, dtype)
    return spare if spare.dtype == dtype and len(spare) >= size else np.empty(size, dtype)
