"""Instructions for a contraction: sums of products of vectors in the scratch, and their results."""

from qverdict.circuits.simd import Integers, Value, Variable
from qverdict.circuits.simulator.machine import Machine, total

MOST_UNROLLED = 4


def sums(m: Machine, args: Integers, unrolled: int) -> None:
    """Arguments: a count of sums and of terms in each, then for each sum its byte offset and those
    of its factors. `unrolled` is that count of terms, or 0 for any."""

    def product(pair: Integers) -> Value:
        return m.scratch.skip_bytes(pair[0])[0] * m.scratch.skip_bytes(pair[1])[0]

    n_terms = m.code.index(unrolled or args[1])
    for index in m.code.range(args[0]):
        record = args + (index * (n_terms * 2 + 1) + 2)
        result = Variable(total([product(record + (1 + 2 * k)) for k in range(unrolled or 1)]))
        if not unrolled:
            for k in m.code.range(n_terms - 1):
                result.value += product(record + (k * 2 + 3))
        m.scratch.skip_bytes(record[0])[0] = result.value


def output(m: Machine, args: Integers) -> None:
    """Arguments: the column, the vector of its value, that of its gradient."""
    m.write(args[0], m.scratch[args[1]])


def output_back(m: Machine, args: Integers) -> None:
    m.scratch[args[2]] = m.gradient(args[0])
