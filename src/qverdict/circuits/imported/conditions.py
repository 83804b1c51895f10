"""Qiskit's tests of classical bits, as the outcomes of measurements that pass them."""

import operator
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from qiskit.circuit import ClassicalRegister, Clbit
from qiskit.circuit.classical import expr, types

from qverdict.circuits.imported.function import Condition
from qverdict.errors import InputError

MOST_BITS = 8
_BINARY: dict[str, Callable[[int, int], int]] = {
    **dict.fromkeys(["BIT_AND", "LOGIC_AND"], operator.and_),
    **dict.fromkeys(["BIT_OR", "LOGIC_OR"], operator.or_),
    **{"BIT_XOR": operator.xor, "EQUAL": operator.eq, "NOT_EQUAL": operator.ne},
    **{"LESS": operator.lt, "LESS_EQUAL": operator.le, "SHIFT_LEFT": operator.lshift},
    **{"GREATER": operator.gt, "GREATER_EQUAL": operator.ge, "SHIFT_RIGHT": operator.rshift},
}


class Test(NamedTuple):
    """That `expression` has one of `values`, or with `negated`, none of them."""

    expression: expr.Expr
    values: Sequence[int]
    negated: bool
    sources: Mapping[Clbit, int]
    """The measurement whose result each bit holds. Any other bit is 0."""

    def passes(self, results: Mapping[int, int]) -> bool:
        bits = {bit: results[source] for bit, source in self.sources.items()}
        return (_value(self.expression, bits) in self.values) != self.negated


def bits_of(expression: expr.Expr) -> list[Clbit]:
    held = [variable.var for variable in expr.iter_vars(expression)]
    if not all(isinstance(own, Clbit | ClassicalRegister) for own in held):
        raise InputError("A condition may read classical bits and registers, but no variables.")
    return [bit for own in held for bit in ([own] if isinstance(own, Clbit) else own)]


def all_of(tests: Sequence[Test]) -> Condition | bool:
    """Where every test passes: always, never, or on some outcomes."""
    measurements = tuple(sorted({source for test in tests for source in test.sources.values()}))
    if len(measurements) > MOST_BITS:
        raise InputError(f"A gate may depend on {MOST_BITS} measurements at most. Test fewer bits.")
    outcomes = tuple(
        bits
        for bits in product((0, 1), repeat=len(measurements))
        if all(test.passes(dict(zip(measurements, bits, strict=True))) for test in tests)
    )
    is_fixed = len(outcomes) in (0, 2 ** len(measurements))
    return bool(outcomes) if is_fixed else Condition(measurements, outcomes)


def _value(node: Any, bits: Mapping[Clbit, int]) -> int:
    match node:
        case expr.Var():
            value = sum(bits.get(bit, 0) << k for k, bit in enumerate(bits_of(node)))
        case expr.Value():
            value = node.value
        case expr.Cast():
            value = _value(node.operand, bits)
        case expr.Index():
            value = _value(node.target, bits) >> _value(node.index, bits) & 1
        case expr.Unary() if _operation(node) in ("BIT_NOT", "LOGIC_NOT"):
            operand = _value(node.operand, bits)
            value = ~operand if node.type.kind is types.Uint else not operand
        case expr.Binary() if _operation(node) in _BINARY:
            value = _BINARY[_operation(node)](_value(node.left, bits), _value(node.right, bits))
        case _:
            raise InputError("A condition may compare and combine bits, but do no arithmetic.")
    return value % 2**node.type.width if node.type.kind is types.Uint else int(bool(value))


def _operation(node: Any) -> str:
    return str(node.op).rpartition(".")[2]
