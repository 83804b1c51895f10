"""The one compiled function: an interpreter that runs every circuit, at every width."""

from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import Any

from numba import types
from numba.extending import intrinsic

from qverdict.circuits import simd
from qverdict.circuits.simd import Code, Integers, Scalars, Value, Variable, Vectors
from qverdict.circuits.simulator import diagonals, machine, passes, registers, starts
from qverdict.circuits.simulator.machine import MOST_QUBITS, Machine, RowArray
from qverdict.compiling import kernel, processor

# A program starts with the count of amplitudes and the step from tile to tile, 1 or -1.
HEADER = 2


def next_tile(m: Machine, args: Integers) -> None:
    """Jump back if there is another tile. Arguments: the step, the place to jump to."""
    tile = m.tile.value + args[0]
    with m.code.when(m.code.index(-1) < tile), m.code.when(tile * m.code.lanes < m.n_rows):
        m.tile.value, m.counter.value = tile, args[1]


def _variants() -> list[tuple[Any, ...]]:
    """Each instruction with its compile-time options. Its place here is its opcode."""
    plain = [
        *(next_tile, registers.weight, registers.weight_back, registers.column),
        *(registers.column_back, registers.angle, registers.angle_back),
        *(diagonals.tabulate, diagonals.tabulate_back, diagonals.shared_phases),
        *(diagonals.shared_phases_back, diagonals.row_phases, diagonals.row_phases_back),
        *(starts.product, starts.product_back, starts.amplitudes, starts.amplitudes_back),
        *(passes.controlled_turn, passes.controlled_turn_back, passes.export, passes.export_back),
    ]
    sizes, either = range(1, MOST_QUBITS + 1), (False, True)
    return [
        *product(plain),
        *product([passes.turn], sizes),
        *product([passes.turn_back], sizes, [True], either),
        *product([passes.turn_back], sizes, [False], [True]),
        *product([passes.measure], sizes, either),
        *product([passes.measure_back], sizes, either, either),
    ]


OPCODES = {variant: opcode for opcode, variant in enumerate(_variants())}


@cache
def vector_bytes() -> int:
    """The width of the vectors to compile for. LLVM splits them on narrower processors."""
    return 64 if "+avx512f" in processor()[1].split(",") else 32


def _interpret(m: Machine, program: Integers, length: Value) -> None:
    """An instruction is its opcode, its length and its arguments."""
    with m.code.repeat_while(lambda: m.counter.value < length):
        instruction = program + m.counter.value
        m.counter.value += instruction[1]
        cases = [partial(emit, m, instruction + 2, *options) for emit, *options in OPCODES]
        m.code.switch(instruction[0], cases)


@intrinsic(prefer_literal=True)
def _run(typing_context: Any, lanes: Any, arrays: Any, tile_stride: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        real = arrays[1].dtype
        code = Code(builder, context.get_value_type(real), real.bitwidth // 8, lanes.literal_value)
        views = [
            context.make_array(kind)(context, builder, builder.extract_value(args[1], place))
            for place, kind in enumerate(arrays)
        ]

        def length(view: Any, axis: int) -> Value:
            return Value(code, builder.extract_value(view.shape, axis))

        program, n_rows = Integers(code, views[0].data), length(views[4], 0)
        constants, weights, grad_weights = (Scalars(code, view.data) for view in views[1:4])
        rows, grad_rows, values, grad_values = (
            RowArray(Scalars(code, view.data), length(view, 1)) for view in views[4:8]
        )
        scratch, states = (Vectors.aligned(Scalars(code, view.data)) for view in views[8:])
        first_tile = (program[1] < 0).choose((n_rows - 1) / code.lanes, 0)
        m = Machine(
            *(code, constants, weights, grad_weights, rows, grad_rows, values, grad_values),
            *(scratch, states, Value(code, args[2]), n_rows, program[0]),
            *(Variable(first_tile), Variable(code.index(HEADER))),
        )
        _interpret(m, program, length(views[0], 0))

    return types.void(lanes, arrays, tile_stride), generate


@cache
def compiled(lanes: int) -> Callable[..., None]:
    """The kernel for tiles of `lanes` rows."""

    @kernel(uses=(simd, machine, registers, starts, diagonals, passes), nogil=True)
    def sweep(  # type: ignore[no-untyped-def]
        program, constants, weights, grad_weights, rows, grad_rows, values, grad_values,
        scratch, states, tile_stride,
    ):  # fmt: skip
        flat, tables = (constants, weights, grad_weights), (rows, grad_rows, values, grad_values)
        _run(lanes, (program, *flat, *tables, scratch, states), tile_stride)

    return sweep
