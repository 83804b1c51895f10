"""Instructions that bring inputs and weights in, make angles of them, and send gradients out."""

import math

from qverdict.circuits.simd import Integers
from qverdict.circuits.simulator.machine import COS, GRAD, SIN, TAN, VALUE, Machine, cos_sin


def weight(m: Machine, args: Integers) -> None:
    """Arguments: register, position among the weights."""
    register = m.register(args[0])
    register[VALUE], register[GRAD] = m.weights[args[1]], m.code.vector(0)


def weight_back(m: Machine, args: Integers) -> None:
    m.grad_weights.scatter([args[1]] * m.code.lanes, m.register(args[0])[GRAD], add=True)


def column(m: Machine, args: Integers) -> None:
    """Arguments: register, column of the rows."""
    register = m.register(args[0])
    register[VALUE] = (m.rows.data + args[1]).gather(m.starts(m.rows))
    register[GRAD] = m.code.vector(0)


def column_back(m: Machine, args: Integers) -> None:
    gradient = m.register(args[0])[GRAD]
    (m.grad_rows.data + args[1]).scatter(m.starts(m.grad_rows), gradient, add=True)


def angle(m: Machine, args: Integers) -> None:
    """Arguments: register, constant, count, then (constant, register, register) to multiply."""
    register = m.register(args[0])
    register[VALUE], register[GRAD] = m.constants[args[1]], m.code.vector(0)
    for term in m.code.range(args[2]):
        factor, left, right = (args + (term * 3 + 3)).first(3)
        register[VALUE] += m.constants[factor] * m.register(left)[VALUE] * m.register(right)[VALUE]
    cos, sin = cos_sin(register[VALUE] * (1 / math.tau))
    # A cosine below rounding error is raised to it, which keeps the tangent finite.
    least = 2.0 ** (-24 if m.code.itemsize == 4 else -53)
    cos = (abs(cos) < least).choose(least, cos)
    register[COS], register[SIN], register[TAN] = cos, sin, sin / cos


def angle_back(m: Machine, args: Integers) -> None:
    for term in m.code.range(args[2]):
        factor, left, right = (args + (term * 3 + 3)).first(3)
        gradient = m.register(args[0])[GRAD] * m.constants[factor]
        m.register(left)[GRAD] += gradient * m.register(right)[VALUE]
        m.register(right)[GRAD] += gradient * m.register(left)[VALUE]
