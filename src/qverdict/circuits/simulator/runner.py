"""Running a program on arrays: memory, chunks of rows, and threads."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from qverdict.arrays import Floats, Ints
from qverdict.circuits.simulator.compiled import ALIGNMENT, Compiled, sweep
from qverdict.circuits.simulator.kernel import address, vector_bytes
from qverdict.circuits.simulator.program import CYCLES_PER_WORK, Program
from qverdict.errors import InputError

FlatPullback = Callable[[Floats], tuple[Floats, Floats]]

MOST_WORKING_BYTES = 2**30
# Final states are kept for the way back while reading them costs less than computing them again.
KEPT_BYTES_PER_PASS = 2**21
MOST_KEPT_BYTES = 2**28
# A chunk's work: enough that handing it to a thread costs little beside it.
CHUNK_WORK = 2**19

# The last batch's states: fresh pages would cost about as much as the simulation.
_spare: deque[Floats] = deque(maxlen=1)
_thread = threading.local()


class Runner:
    def __init__(self, program: Program) -> None:
        self.program, lanes = program, program.lanes
        self._dtype = dtype = program.constants.dtype
        scratch_size = program.scratch_vectors * lanes + ALIGNMENT
        working_size = scratch_size + program.working_vectors * lanes + ALIGNMENT
        if (needed := working_size * dtype.itemsize) > MOST_WORKING_BYTES:
            raise InputError(
                f"This circuit needs {needed / 2**30:.1f} GiB of working memory, and the limit is "
                f"{MOST_WORKING_BYTES / 2**30:g} GiB. Use fewer qubits or layers."
            )
        at_once = vector_bytes() // dtype.itemsize  # rows, though a tile may hold more
        n_passes = max(len(part.passes.forward) for part in program.parts)
        self.compiled = Compiled(
            address(lanes, dtype.itemsize, any(part.size for part in program.parts)),
            *(program.forward, program.backward, program.both, program.constants),
            n_outputs=program.n_columns,
            cost=program.work * CYCLES_PER_WORK // at_once,
            lanes=lanes,
            scratch_size=scratch_size,
            working_size=working_size,
            tile_vectors=program.tile_vectors,
            most_kept=min(KEPT_BYTES_PER_PASS * n_passes, MOST_KEPT_BYTES) // dtype.itemsize,
        )
        # Each chunk repeats the work on the weights, which in a contraction is like half a tile's.
        fewest = 2 if program.tile_vectors else 8
        self.most_rows = max(fewest, CHUNK_WORK // program.work) * at_once  # in one chunk

    def values(self, rows: Floats, weights: Floats, states: Floats | None = None) -> Floats:
        values = np.empty((len(rows), self.program.n_columns), self._dtype)
        # Going forward, the kernel touches no gradient, so any array can hold their places.
        self._sweep(self.program.forward, weights, weights, (rows, rows, values, values), states)
        return values

    def step(self, rows: Floats, weights: Floats) -> tuple[Floats, FlatPullback]:
        """Values, and the map from their gradient to those of rows and weights."""
        size = self.compiled.kept_size(len(rows))
        kept = [_borrow(size, self._dtype)] if size else []
        values = self.values(rows, weights, *kept)

        def pullback(grad_values: Floats) -> tuple[Floats, Floats]:
            states = kept.pop() if kept else None
            code = self.program.both if states is None else self.program.backward
            grad_rows = np.zeros(rows.shape, self._dtype)
            grad_weights = np.zeros(len(weights), self._dtype)
            tables = (rows, grad_rows, grad_values, grad_values)
            self._sweep(code, weights, grad_weights, tables, states)
            if states is not None:
                _spare.append(states)
            return grad_rows, grad_weights

        return values, pullback

    def _sweep(
        self,
        code: Ints,
        weights: Floats,
        grad_weights: Floats,
        tables: tuple[Floats, ...],
        states: Floats | None,
    ) -> None:
        """Run `code` on every row, in chunks and on threads if there are many."""
        if (n_rows := len(tables[0])) <= self.most_rows:
            if n_rows:
                self._call(code, weights, grad_weights, tables, states)
            return
        # A power of two of equal chunks, whatever the count of threads, so sums keep their order.
        n_chunks = 1 << ((n_rows - 1) // self.most_rows).bit_length()
        n_tiles = -(-n_rows // self.program.lanes)
        size = -(-n_tiles // n_chunks) * self.program.lanes

        def run(start: int) -> Floats:
            grad, chunk = np.zeros_like(weights), [t[start : start + size] for t in tables]
            own = None if states is None else states[start * self.program.tile_vectors :]
            self._call(code, weights, grad, chunk, own)
            return grad

        n_threads = torch.get_num_threads()
        each = map if n_threads == 1 else _pool(os.getpid(), n_threads).map
        for grad in each(run, range(0, n_rows, size)):
            if code is not self.program.forward:
                grad_weights += grad

    def _call(
        self,
        code: Ints,
        weights: Floats,
        grad_weights: Floats,
        tables: Sequence[Floats],
        states: Floats | None,
    ) -> None:
        compiled = self.compiled
        scratch, stride = _working(compiled.working_size, self._dtype), compiled.tile_vectors
        if states is None:  # Every tile then uses the same room, past the scratch.
            states, stride = scratch[compiled.scratch_size :], 0
        arrays = (code, compiled.constants, weights, grad_weights, *tables, scratch, states)
        sweep(compiled.address, arrays, compiled.n_outputs if code is compiled.there else 0, stride)


def _working(size: int, dtype: np.dtype[Any]) -> Floats:
    """This thread's working memory, kept from call to call."""
    memory = getattr(_thread, dtype.char, None)
    if memory is None or len(memory) < size:
        setattr(_thread, dtype.char, memory := np.empty(size, dtype))
    return memory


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
