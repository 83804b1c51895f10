"""Instructions for a contraction: sums of products of vectors in the scratch, and their results."""

from qverdict.circuits.simd import Integers, Value, Variable
from qverdict.circuits.simulator.machine import Machine, total

MOST_UNROLLED = 4


def sums(m: Machine, args: Integers, unrolled: int, adds: bool) -> None:
    """Fill consecutive vectors, or add to them. `unrolled` is the count of terms, or 0 for any.

    Arguments: the first vector, the count of sums and of terms in each, then the byte offsets of
    each term's two factors. Loads bound the speed, so a pair of offsets comes in one.
    """

    def product(term: Value) -> Value:
        left, right = (args + 3).pair(term)
        return m.scratch.skip_bytes(left)[0] * m.scratch.skip_bytes(right)[0]

    results, n_terms = m.scratch + args[0], m.code.index(unrolled or args[2])
    for index in m.code.range(args[1]):
        first = [product(index * n_terms + k) for k in range(unrolled or 1)]
        result = Variable(total([results[index], *first] if adds else first))
        if not unrolled:
            for k in m.code.range(n_terms - 1):
                result.value += product(index * n_terms + k + 1)
        results[index] = result.value


def output(m: Machine, args: Integers) -> None:
    """Arguments: the column, the vector of its value, that of its gradient."""
    m.write(args[0], m.scratch[args[1]])


def output_back(m: Machine, args: Integers) -> None:
    m.scratch[args[2]] = m.gradient(args[0])
