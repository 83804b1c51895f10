"""The loops over Pauli strings.

A string's code has a base-4 digit per qubit. A step acts on two digits, at bits `high` and `low`,
and so mixes each group of 16 strings that agree elsewhere. A 16-bit mask per group marks the
strings that matter; the others are never read or written. The state has a vector of lanes per
string: rows going forwards, observables going backwards.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from qverdict.arrays import Floats, Ints
from qverdict.circuits import simd
from qverdict.circuits.noise import lanes
from qverdict.circuits.noise.lanes import LANES, load, multiply_add, splat, store, trailing_zeros
from qverdict.compiling import kernel

jit = kernel(uses=(lanes, simd))

Masks = NDArray[np.uint16]
_BLOCK = 128  # strings summed in single precision before the sum moves to double


@register_jitable
def slot(code: Any) -> Any:
    """Where a string, or an array of them, lives. Gaps spread a group over cache sets."""
    return code + (code >> 6) + (code >> 12) + (code >> 18)


@register_jitable
def _first_of_group(group: int, high: int, low: int) -> int:
    code = (group >> low << (low + 2)) | (group & ((1 << low) - 1))
    return (code >> high << (high + 2)) | (code & ((1 << high) - 1))


@register_jitable
def _group_of(code: int, high: int, low: int) -> int:
    code = (code >> (high + 2) << high) | (code & ((1 << high) - 1))
    return (code >> (low + 2) << low) | (code & ((1 << low) - 1))


@register_jitable
def _offset(member: int, high: int, low: int) -> int:
    return (member >> 2 << high) | ((member & 3) << low)


@jit
def propagate(
    codes: Ints, count: int, high: int, low: int, targets: Masks, before: Masks, after: Masks
) -> int:
    """Replace the first `count` codes with those a step sends them to, and return how many.

    `targets[j]` marks the members of a group that member j feeds. Marks the old codes in
    `before`, keeps only new codes that `after` allows, and narrows `after` to them.
    """
    for group in range(len(before)):
        before[group] = 0
    for index in range(count):
        code = codes[index]
        before[_group_of(code, high, low)] |= 1 << (4 * (code >> high & 3) + (code >> low & 3))
    count = 0
    for group in range(len(before)):
        members, reached = np.int64(before[group]), np.int64(0)
        while members:
            reached |= targets[trailing_zeros(members)]
            members &= members - 1
        reached &= after[group]
        after[group] = reached
        first = _first_of_group(group, high, low)
        while reached:
            codes[count] = first | _offset(trailing_zeros(reached), high, low)
            count += 1
            reached &= reached - 1
    return count


@jit
def apply_step(
    state: Floats,
    high: int,
    low: int,
    terms: Floats,
    factors: Floats,
    sources: Masks,
    before: Masks,
    after: Masks,
    scratch: Floats,
) -> None:
    """Apply the sum of three `terms`, each times its vector of `factors`, in place.

    `sources[i]` marks the members of a group that feed member i. `scratch` holds 272 vectors:
    the matrix, then one group.
    """
    for row in range(16):
        columns = np.int64(sources[row])
        while columns:
            column = trailing_zeros(columns)
            entry = splat(0)
            for term in range(3):
                entry = multiply_add(splat(terms[term, row, column]), load(factors, term), entry)
            store(scratch, 16 * row + column, entry)
            columns &= columns - 1
    offsets = np.empty(16, np.int64)
    for member in range(16):
        offsets[member] = slot(_offset(member, high, low))

    for group in range(len(after)):
        rows = np.int64(after[group])
        if not rows:
            continue
        first = slot(_first_of_group(group, high, low))
        members = present = np.int64(before[group])
        while members:
            member = trailing_zeros(members)
            store(scratch, 256 + member, load(state, first + offsets[member]))
            members &= members - 1
        while rows:
            row = trailing_zeros(rows)
            columns, total = sources[row] & present, splat(0)
            while columns:
                column = trailing_zeros(columns)
                entry = load(scratch, 16 * row + column)
                total = multiply_add(entry, load(scratch, 256 + column), total)
                columns &= columns - 1
            store(state, first + offsets[row], total)
            rows &= rows - 1


@register_jitable
def _fill_products(table: Floats, bloch: Floats, first: int, count: int) -> None:
    """The expectation of every string on `count` qubits from `first`, in a product state."""
    store(table, 0, splat(1))
    size = 1
    for qubit in range(first, first + count):
        for prefix in range(size - 1, -1, -1):
            value = load(table, prefix)
            for letter in range(4):
                product = multiply_add(value, load(bloch, 4 * qubit + letter), splat(0))
                store(table, 4 * prefix + letter, product)
        size *= 4


@jit
def load_product_state(state: Floats, codes: Ints, bloch: Floats, tables: Floats) -> None:
    """Set the strings `codes` from Bloch vectors, through a table for each half of the qubits."""
    n_right = len(bloch) // 2
    left, right = tables[0], tables[1]
    _fill_products(left, bloch, 0, len(bloch) - n_right)
    _fill_products(right, bloch, len(bloch) - n_right, n_right)
    bits = 2 * n_right
    for code in codes:
        halves = load(left, code >> bits), load(right, code & ((1 << bits) - 1))
        store(state, slot(code), multiply_add(halves[0], halves[1], splat(0)))


@jit
def add_expectations(
    state: Floats, codes: Ints, weights: Floats, totals: Floats, scratch: Floats
) -> None:
    """Add to `totals` (lanes x observables) the strings `codes` times their `weights`."""
    n_observables = weights.shape[1]
    for start in range(0, len(codes), _BLOCK):
        for column in range(n_observables):
            store(scratch, column, splat(0))
        for index in range(start, min(start + _BLOCK, len(codes))):
            value = load(state, slot(codes[index]))
            for column in range(n_observables):
                weight = splat(weights[index, column])
                store(scratch, column, multiply_add(weight, value, load(scratch, column)))
        for lane in range(LANES):
            for column in range(n_observables):
                totals[lane, column] += scratch[column, lane]
