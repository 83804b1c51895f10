"""A circuit's way there and back, for other Numba functions to call.

They reach the kernel through its address, so it is not compiled into them again.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.typing import DTypeLike, NDArray

from qverdict.arrays import Floats
from qverdict.circuits.simd import INDEX
from qverdict.compiling import kernel

intrinsic: Any = extending.intrinsic  # Its stub would have callers pass the typing context.
ALIGNMENT = 16  # floats to spare, so that the kernel can start on a cache line


class Compiled(NamedTuple):
    """A circuit as `forward` and `backward` take it. Valid in this process and its forks."""

    address: int
    there: NDArray[np.int32]
    back: NDArray[np.int32]
    both: NDArray[np.int32]
    constants: Floats
    n_outputs: int = 0
    cost: int = 0
    """Roughly, the processor's cycles for one row, there and back."""
    lanes: int = 1
    scratch_size: int = 0
    working_size: int = 0
    """Floats for the scratch and one tile's state."""
    tile_vectors: int = 0
    most_kept: int = 0
    """Floats of final states beyond which computing them again is cheaper than keeping them."""

    @classmethod
    def empty(cls, dtype: DTypeLike) -> "Compiled":
        """A stand-in of the same Numba type, which must never be run."""
        code = np.empty(0, np.int32)
        return cls(0, code, code, code, np.empty(0, dtype))

    def kept_size(self, n_rows: int) -> int:
        """Floats for the final states of so many rows, or 0 if they are not worth keeping."""
        size = -(-n_rows // self.lanes) * self.lanes * self.tile_vectors
        return size + ALIGNMENT if 0 < size <= self.most_kept else 0

    def workspace(self, most_rows: int) -> Floats:
        """Memory for one thread's calls."""
        size = max(self.working_size, self.scratch_size + self.kept_size(most_rows))
        return np.empty(size, self.constants.dtype)


@kernel(nogil=True)
def forward(circuit: Compiled, rows: Floats, weights: Floats, values: Floats, work: Floats) -> None:
    """Fill `values`. All arrays are C-contiguous and of the circuit's float type."""
    stride, states = _stride(circuit, len(rows), len(work)), work[circuit.scratch_size :]
    # Going forward, the kernel touches no gradient, so any array can hold their places.
    given = (circuit.constants, weights, weights, rows, rows, values, values, work, states)
    sweep(circuit.address, (circuit.there, *given), values.shape[1], stride)


@kernel(nogil=True)
def backward(
    circuit: Compiled,
    rows: Floats,
    weights: Floats,
    grad_values: Floats,
    grad_rows: Floats,
    grad_weights: Floats,
    work: Floats,
) -> None:
    """Overwrite both gradients. Call it once after `forward`, on the same rows and `work`."""
    stride, states = _stride(circuit, len(rows), len(work)), work[circuit.scratch_size :]
    clear_bytes(address_of(grad_rows), grad_rows.size * work.itemsize)
    clear_bytes(address_of(grad_weights), grad_weights.size * work.itemsize)
    code = circuit.back if stride else circuit.both
    tables = (rows, grad_rows, grad_values, grad_values)
    arrays = (code, circuit.constants, weights, grad_weights, *tables, work, states)
    sweep(circuit.address, arrays, 0, stride)


@kernel(nogil=True)
def sweep(address: int, arrays: tuple[Any, ...], n_written: int, stride: int) -> None:
    """Run any of a program's codes, on arrays in the order of `kernel.Arguments`."""
    (n_rows, n_inputs), n_columns = arrays[4].shape, arrays[7].shape[1]
    call(address, (*arrays, len(arrays[0]), n_rows, n_inputs, n_columns, n_written, stride))


@kernel()
def _stride(circuit: Compiled, n_rows: int, room: int) -> int:
    """From one tile's state to the next, or 0 if there is no room to keep them all."""
    size = -(-n_rows // circuit.lanes) * circuit.lanes * circuit.tile_vectors
    return circuit.tile_vectors if circuit.scratch_size + size + ALIGNMENT <= room else 0


@intrinsic
def call(typing_context: Any, function: Any, arguments: Any) -> Any:
    """Call the kernel with its `kernel.Arguments`. An array stands for its address."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = cgutils.unpack_tuple(builder, args[1])
        given = [_integer(context, builder, *own) for own in zip(arguments, values, strict=True)]
        kind = ir.FunctionType(ir.VoidType(), [INDEX] * len(given))
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), given)

    return types.void(types.int64, arguments), generate


@intrinsic
def address_of(typing_context: Any, array_or_address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _integer(context, builder, array_or_address, args[0])

    return types.int64(array_or_address), generate


@intrinsic
def copy_bytes(typing_context: Any, target: Any, source: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to, start = (builder.inttoptr(own, cgutils.voidptr_t) for own in args[:2])
        cgutils.raw_memcpy(builder, to, start, args[2], 1)

    return types.void(types.int64, types.int64, types.int64), generate


@intrinsic
def clear_bytes(typing_context: Any, target: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cgutils.memset(builder, builder.inttoptr(args[0], cgutils.voidptr_t), args[1], 0)

    return types.void(types.int64, types.int64), generate


def _integer(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        return builder.ptrtoint(context.make_array(kind)(context, builder, value).data, INDEX)
    return context.cast(builder, value, kind, types.int64)
