"""Several floats as one Numba value, held in SIMD registers.

Numba unrolls a loop this short into scalar code, so the vector is spelled out for LLVM. The arrays
that `vectors` makes carry the float type and the count of lanes in their type, so one kernel
serves them all. `load` and `store` count in whole vectors, unchecked.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model
from numpy.typing import NDArray

from qverdict.circuits.simd import Code, Scalars, Value

intrinsic: Any = extending.intrinsic  # its annotations count the context as an argument
Packed = NDArray[np.void]
CACHE_LINE = 64


@cache
def vector_type(dtype: np.dtype[Any], lanes: int) -> np.dtype[np.void]:
    return np.dtype([("lanes", dtype, (lanes,))])


def vectors(count: int, kind: np.dtype[np.void]) -> Packed:
    """Uninitialised vectors, none of which straddles two cache lines."""
    raw = np.empty(count * kind.itemsize + CACHE_LINE, np.uint8)
    return np.frombuffer(raw.data, kind, count, -raw.ctypes.data % CACHE_LINE)


class _Vector(types.Type):
    def __init__(self, real: Any, lanes: int) -> None:
        self.real, self.lanes = real, lanes
        self.element = ir.FloatType() if real.bitwidth == 32 else ir.DoubleType()
        super().__init__(name=f"Vector({real}, {lanes})")

    @classmethod
    def within(cls, array: Any) -> "_Vector":
        field = array.dtype.typeof("lanes")
        return cls(field.dtype, math.prod(field.shape))


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(kind.element, kind.lanes))


def _operation(emit: Callable[..., Value | None], signature: Any, vector: _Vector) -> Any:
    """What an intrinsic returns, for an operation written in the language of `simd`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = Code(builder, vector.element, vector.real.bitwidth // 8, vector.lanes)

        def floats(kind: Any, array: Any) -> Scalars:
            data = context.make_array(kind)(context, builder, array).data
            return Scalars(code, builder.bitcast(data, vector.element.as_pointer()))

        operands = [
            floats(kind, arg) if isinstance(kind, types.Array) else Value(code, arg)
            for kind, arg in zip(signature.args, args, strict=True)
        ]
        result = emit(*operands)
        return result and result.ir

    return signature, generate


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    own = _Vector.within(array)
    return _operation(lambda floats, at: floats.read(at * own.lanes), own(array, types.intp), own)


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    own = _Vector.within(array)
    signature = types.void(array, types.intp, own)
    return _operation(lambda floats, at, new: floats.write(at * own.lanes, new), signature, own)


@intrinsic
def splat(_: Any, like: Any, value: Any) -> Any:
    """`value` in every lane of a vector such as the array `like` holds."""
    own = _Vector.within(like)
    return _operation(lambda _, scalar: scalar.code.splat(scalar.ir), own(like, own.real), own)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, total: Any) -> Any:
    return _operation(lambda a, b, total: a * b + total, a(a, a, a), a)


@intrinsic
def trailing_zeros(_: Any, bits: Any) -> Any:
    return _operation(Value.trailing_zeros, types.int64(types.int64), _Vector(types.float32, 1))
