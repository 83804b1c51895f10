"""OpenQASM 3 text as a Qiskit circuit."""

import io
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stderr
from copy import deepcopy
from functools import lru_cache
from typing import Any

import numpy as np
import openqasm3
import qiskit_qasm3_import
from openqasm3 import ast
from openqasm3.parser import QASM3ParsingError, parse_version
from openqasm3.visitor import QASMTransformer
from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError

from qverdict.errors import InputError

MOST_STEPS = 100_000
"""Of all loops together, and of an array of inputs."""
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"/": operator.truediv, "**": operator.pow, "%": math.fmod},
}
_FUNCTIONS = ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "exp", "log", "sqrt", "abs")
_AS_QISKIT_WRITES = {"asin": "arcsin", "acos": "arccos", "atan": "arctan"}
_CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau, "euler": math.e}
_FAULTS = (QiskitError, ArithmeticError, LookupError, TypeError, ValueError)


@lru_cache(maxsize=16)
def parse(text: str) -> QuantumCircuit:
    if (parse_version(text) or (3,))[0] == 2:
        raise InputError("OpenQASM 2 has no inputs. Export the circuit with qiskit.qasm3.dumps.")
    with redirect_stderr(io.StringIO()) as complaints:  # The parser prints where it stumbled.
        try:
            program = openqasm3.parse(text)
        except (QASM3ParsingError, AttributeError) as error:  # The latter means an empty file.
            place = complaints.getvalue().partition("\n")[0] or _stumbled_at(error)
            raise InputError(f"This is not valid OpenQASM 3: {place}.") from error
    try:
        circuit = qiskit_qasm3_import.convert((simplifier := _Simplifier()).visit(program))
        known = _CONSTANTS | {parameter.name: parameter for parameter in circuit.parameters}
        values = {name: _value(node, known) for name, node in simplifier.set_aside.items()}
        return circuit.assign_parameters(values) if values else circuit
    except InputError:
        raise
    except (qiskit_qasm3_import.ConversionError, *_FAULTS) as error:
        raise InputError(f"Qiskit cannot import this OpenQASM: {error}") from error


def _value(node: Any, known: Mapping[str, Any]) -> Any:
    match node:
        case ast.IntegerLiteral() | ast.FloatLiteral():
            return node.value
        case ast.Identifier() if node.name in known:
            return known[node.name]
        case ast.UnaryExpression() if node.op.name == "-":
            return -_value(node.expression, known)
        case ast.BinaryExpression() if node.op.name in _ARITHMETIC:
            return _ARITHMETIC[node.op.name](_value(node.lhs, known), _value(node.rhs, known))
        case ast.FunctionCall() if len(node.arguments) == 1:
            value, name = _value(node.arguments[0], known), node.name.name
            if (name := _AS_QISKIT_WRITES.get(name, name)) in _FUNCTIONS:
                return value**0.5 if name == "sqrt" else getattr(np, name)(value)
    raise InputError(f"{openqasm3.dumps(node)} cannot be part of an angle.")


def _stumbled_at(error: Exception) -> str:
    causes = getattr(error.__cause__, "args", ())
    if token := getattr(causes[0], "offendingToken", None) if causes else None:
        return f'line {token.line}, at "{token.text}"'
    return str(error) if isinstance(error, QASM3ParsingError) else "it holds no statement"


class _Simplifier(QASMTransformer):
    """Rewrites what Qiskit's importer lacks: constants, loops, arrays of inputs and functions."""

    def __init__(self) -> None:
        self.set_aside: dict[str, ast.Expression] = {}
        """Angles that hold functions or powers, by the name of the input in their place."""
        self._values: dict[str, ast.Expression] = {}
        self._arrays: dict[str, int] = {}
        self._n_steps = 0
        self._in_gate = self._in_angle = False

    def visit_Program(self, node: Any) -> Any:
        statements = self._within({}, node.statements)
        stand_ins = [_input(name, ast.FloatType()) for name in self.set_aside]
        return ast.Program([*stand_ins, *statements], node.version)

    def visit_QuantumGate(self, node: Any) -> Any:
        name = node.name  # An input or a counter may be called as a gate is.
        angles, node.arguments = [*map(self._visit_angle, node.arguments)], []
        self.generic_visit(node)
        node.name, node.arguments = name, angles
        return node

    def visit_QuantumPhase(self, node: Any) -> Any:
        angle, node.argument = self._visit_angle(node.argument), ast.IntegerLiteral(0)
        self.generic_visit(node)
        node.argument = angle
        return node

    def _visit_angle(self, node: Any) -> Any:
        self._in_angle = True
        node, self._in_angle = self.visit(node), False
        return self._angle(node)

    def visit_Identifier(self, node: ast.Identifier) -> Any:
        return deepcopy(self._values.get(node.name, node))

    def visit_BinaryExpression(self, node: Any) -> Any:
        self.generic_visit(node)
        whole = all(isinstance(side, ast.IntegerLiteral) for side in (node.lhs, node.rhs))
        if whole and node.op.name in _ARITHMETIC:
            value = _ARITHMETIC[node.op.name](float(node.lhs.value), node.rhs.value)
            if self._in_angle and node.op.name == "/" and value % 1:
                raise InputError(
                    f"In an angle, {openqasm3.dumps(node)} would be {int(value)}, since OpenQASM "
                    f"rounds down between integers. Write {node.lhs.value}.0 / {node.rhs.value}."
                )
            is_fraction = node.op.name == "**" and node.rhs.value < 0
            return ast.FloatLiteral(value) if is_fraction else ast.IntegerLiteral(int(value))
        return node

    def visit_UnaryExpression(self, node: Any) -> Any:
        self.generic_visit(node)
        is_number = node.op.name == "-" and isinstance(node.expression, ast.IntegerLiteral)
        return ast.IntegerLiteral(-node.expression.value) if is_number else node

    def visit_ConstantDeclaration(self, node: Any) -> Any:
        value = self.visit(node.init_expression)
        if isinstance(node.type, ast.IntType | ast.UintType):
            value = ast.IntegerLiteral(_whole(value, node))
        elif isinstance(value, ast.IntegerLiteral):
            value = ast.FloatLiteral(float(value.value))
        self._values[node.identifier.name] = value

    def visit_IODeclaration(self, node: Any) -> Any:
        if node.io_identifier is ast.IOKeyword.output:
            return self.visit(ast.ClassicalDeclaration(node.type, node.identifier, None))
        name, kind = node.identifier.name, self.visit(node.type)
        if isinstance(kind, ast.ArrayType) and len(kind.dimensions) == 1:
            self._arrays[name] = size = _whole(kind.dimensions[0], node)
            return [
                _input(f"{name}[{k}]", kind.base_type) for k in self._counted(range(size), node)
            ]
        if name in [*"hpstxyz"]:  # These are standard gates too.
            node.identifier = self._values[name] = ast.Identifier(f"_{name}")
        return node

    def visit_IndexedIdentifier(self, node: Any) -> Any:
        node.indices = [  # The generic walk stops at a list within a list.
            [*map(self.visit, index)] if isinstance(index, list) else self.visit(index)
            for index in node.indices
        ]
        return node

    def visit_IndexExpression(self, node: Any) -> Any:
        in_angle, self._in_angle = self._in_angle, False  # In an index, rounding down is meant.
        self.generic_visit(node)
        self._in_angle = in_angle
        if (name := getattr(node.collection, "name", None)) not in self._arrays:
            return node
        index, size = _whole(node.index[0], node), self._arrays[name]
        if not -size <= index < size:
            raise InputError(f"Line {node.span.start_line}: {name} has no element {index}.")
        return ast.Identifier(f"{name}[{index % size}]")

    def visit_ForInLoop(self, node: Any) -> Any:
        given, statements = self.visit(node.set_declaration), []
        steps: Sequence[int]
        if isinstance(given, ast.RangeDefinition):
            step = _whole(given.step, node) if given.step else 1
            last = _whole(given.end, node)
            steps = range(_whole(given.start, node), last + (1 if step > 0 else -1), step)
        else:
            steps = [_whole(value, node) for value in getattr(given, "values", [None])]
        for k in self._counted(steps, node):
            counter = {node.identifier.name: ast.IntegerLiteral(k)}
            statements += self._within(counter, deepcopy(node.block))
        return statements

    def visit_QuantumGateDefinition(self, node: Any) -> Any:
        # The importer binds a gate's arguments in alphabetical order, whatever order they are in.
        names = {own.name: ast.Identifier(f"#{k:04}") for k, own in enumerate(node.arguments)}
        self._in_gate = True
        node.body = self._within(names | {own.name: own for own in node.qubits}, node.body)
        node.arguments, self._in_gate = list(names.values()), False
        return node

    def _angle(self, node: Any) -> Any:
        if self._in_gate or _is_plain(node):
            return node
        self.set_aside[name := f"#angle {len(self.set_aside)}"] = node
        return ast.Identifier(name)

    def _within(self, names: dict[str, Any], block: list[Any]) -> list[Any]:
        outer, self._values = self._values, self._values | names
        self.generic_visit(program := ast.Program(block))
        self._values = outer
        return program.statements

    def _counted(self, steps: Sequence[int], node: Any) -> Sequence[int]:
        self._n_steps += len(steps)
        if self._n_steps > MOST_STEPS:
            raise InputError(
                f"Line {node.span.start_line}: loops and arrays may have {MOST_STEPS:,} steps and "
                "elements in all. Shorten them."
            )
        return steps


def _whole(value: Any, node: Any) -> int:
    if not isinstance(value, ast.IntegerLiteral):
        raise InputError(f"Line {node.span.start_line}: a constant whole number is needed here.")
    return value.value


def _input(name: str, kind: Any) -> ast.IODeclaration:
    return ast.IODeclaration(ast.IOKeyword.input, kind, ast.Identifier(name))


def _is_plain(node: Any) -> bool:
    if isinstance(node, ast.BinaryExpression):
        return node.op.name != "**" and _is_plain(node.lhs) and _is_plain(node.rhs)
    if isinstance(node, ast.UnaryExpression):
        return _is_plain(node.expression)
    return not isinstance(node, ast.FunctionCall)
