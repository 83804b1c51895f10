"""Sixteen floats as one Numba value, held in SIMD registers.

Numba unrolls a loop this short into scalar code, so the vector is spelled out for LLVM.
`load` and `store` take a C-contiguous float32 array and count in whole vectors, unchecked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model

from qverdict.circuits.simd import Code, Scalars, Value

intrinsic: Any = extending.intrinsic  # its annotations count the context as an argument

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="NoiseLanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _LanesType()


def _operation(emit: Callable[..., Value | None], signature: Any) -> Any:
    """What an intrinsic returns, for an operation written in the language of `simd`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = Code(builder, ir.FloatType(), 4, LANES)
        operands = [
            Scalars(code, context.make_array(kind)(context, builder, arg).data)
            if isinstance(kind, types.Array)
            else Value(code, arg)
            for kind, arg in zip(signature.args, args, strict=True)
        ]
        result = emit(*operands)
        return result and result.ir

    return signature, generate


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    return _operation(lambda floats, at: floats.read(at * LANES), _lanes(array, types.intp))


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    signature = types.void(array, types.intp, _lanes)
    return _operation(lambda floats, at, vector: floats.write(at * LANES, vector), signature)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return _operation(lambda scalar: scalar.code.splat(scalar.ir), _lanes(types.float32))


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, total: Any) -> Any:
    return _operation(lambda a, b, total: a * b + total, _lanes(_lanes, _lanes, _lanes))


@intrinsic
def trailing_zeros(_: Any, bits: Any) -> Any:
    return _operation(Value.trailing_zeros, types.int64(types.int64))
