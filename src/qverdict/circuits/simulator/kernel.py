"""The one compiled function: an interpreter that runs every circuit, at every width."""

from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from qverdict.circuits import simd
from qverdict.circuits.simd import LANE, Code, Integers, Scalars, Value, Variable, Vectors
from qverdict.circuits.simulator import diagonals, machine, passes, registers, starts, sums
from qverdict.circuits.simulator.machine import MOST_QUBITS, Machine, RowArray
from qverdict.compiling import kernel, processor


class Arguments(NamedTuple):
    """The kernel takes integers alone, so that it can be called by its address."""

    # addresses
    program: Value
    constants: Value
    weights: Value
    grad_weights: Value
    rows: Value
    grad_rows: Value
    values: Value
    grad_values: Value
    scratch: Value
    states: Value
    # counts
    length: Value
    n_rows: Value
    n_inputs: Value
    n_columns: Value
    n_written: Value
    tile_stride: Value


def begin(m: Machine, args: Integers) -> None:
    """Start a part. Arguments: its amplitudes, the step from tile to tile, its state's offset."""
    m.amplitudes.value = args[0]
    m.tile.value = (args[1] < 0).choose((m.n_rows - 1) / m.code.lanes, 0)
    m.state_offset.value = (m.tile_stride < 1).choose(0, args[2])


def next_tile(m: Machine, args: Integers) -> None:
    """Jump back if there is another tile. Arguments: the step, 1 or -1, and how far to jump."""
    tile = m.tile.value + args[0]
    with m.code.when(m.code.index(-1) < tile), m.code.when(tile * m.code.lanes < m.n_rows):
        m.tile.value, m.counter.value = tile, m.counter.value - args[1]


def _without_states() -> list[tuple[Any, ...]]:
    """Each instruction that a contraction needs, with its compile-time options."""
    plain = [
        *(begin, next_tile, sums.output, sums.output_back),
        *(registers.weight, registers.weight_back, registers.column),
        *(registers.column_back, registers.angle, registers.angle_back),
    ]
    return [*product(plain), *product([sums.sums], range(sums.MOST_UNROLLED + 1), (False, True))]


def _on_states() -> list[tuple[Any, ...]]:
    plain = [
        *(diagonals.tabulate, diagonals.tabulate_back, diagonals.shared_phases),
        *(diagonals.shared_phases_back, diagonals.row_phases, diagonals.row_phases_back),
        *(diagonals.independent_phases, passes.export_squares),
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


OPCODES = {variant: opcode for opcode, variant in enumerate(_without_states() + _on_states())}
_LOADED: list[object] = []  # held, so that their addresses stay valid


@cache
def vector_bytes() -> int:
    """The width of a state's vectors. LLVM splits them on narrower processors."""
    return 64 if "+avx512f" in processor()[1].split(",") else 32


def _interpret(m: Machine, program: Integers, length: Value, has_states: bool) -> None:
    """An instruction is its opcode, its length and its arguments."""
    variants = OPCODES if has_states else _without_states()
    with m.code.repeat_while(lambda: m.counter.value < length):
        instruction = program + m.counter.value
        m.counter.value += instruction[1]
        cases = [partial(emit, m, instruction + 2, *options) for emit, *options in variants]
        m.code.switch(instruction[0], cases)


def _machine(code: Code, given: Arguments) -> Machine:
    def floats(address: Value) -> Scalars:
        return Scalars.at_address(address, code.vector_type.element)

    return Machine(
        code,
        constants=floats(given.constants),
        weights=floats(given.weights),
        grad_weights=floats(given.grad_weights),
        rows=RowArray(floats(given.rows), given.n_inputs),
        grad_rows=RowArray(floats(given.grad_rows), given.n_inputs),
        values=RowArray(floats(given.values), given.n_written),
        grad_values=RowArray(floats(given.grad_values), given.n_columns),
        scratch=Vectors.aligned(floats(given.scratch)),
        states=Vectors.aligned(floats(given.states)),
        tile_stride=given.tile_stride,
        n_rows=given.n_rows,
        amplitudes=Variable(code.index(0)),
        state_offset=Variable(code.index(0)),
        tile=Variable(code.index(0)),
        counter=Variable(code.index(0)),
    )


@intrinsic(prefer_literal=True)
def _run(typing_context: Any, lanes: Any, itemsize: Any, has_states: Any, integers: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        real = ir.FloatType() if itemsize.literal_value == 4 else ir.DoubleType()
        code = Code(builder, real, itemsize.literal_value, lanes.literal_value)
        given = Arguments(*(Value(code, own) for own in cgutils.unpack_tuple(builder, args[3])))
        program = Integers.at_address(given.program, LANE)
        _interpret(_machine(code, given), program, given.length, has_states.literal_value)

    return types.void(lanes, itemsize, has_states, integers), generate


@cache
def address(lanes: int, itemsize: int, has_states: bool) -> int:
    """That of the kernel for tiles of `lanes` rows, as a C function of `Arguments`."""

    @kernel(uses=(simd, machine, registers, starts, diagonals, passes, sums))
    def interpret(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p):  # type: ignore[no-untyped-def]  # noqa: E741
        _run(lanes, itemsize, has_states, (a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p))

    signature = (types.int64,) * len(Arguments._fields)
    interpret.compile(signature)  # type: ignore[attr-defined]
    _LOADED.append(own := types.CompileResultWAP(interpret.overloads[signature]))  # type: ignore[attr-defined]
    return int(own.__wrapper_address__())
