"""The loops over Pauli strings.

A string's code has a base-4 digit per qubit. A block acts on two digits, at bits `high` and `low`,
and so mixes each group of 16 strings that agree elsewhere. A 16-bit mask per group marks the
strings that matter; the others are never read or written. The state has a vector of lanes per
string: rows going forwards, observables going backwards. A tile is one vector's worth of them,
and arrays that hold every tile have the tile as their last axis.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from qverdict.arrays import Floats, Ints
from qverdict.circuits import simd
from qverdict.circuits.noise import lanes
from qverdict.circuits.noise.lanes import Packed, load, multiply_add, splat, store, trailing_zeros
from qverdict.compiling import kernel

jit = kernel(uses=(lanes, simd), nogil=True)

Masks = NDArray[np.uint16]
MATRIX = 16 * 16
# The scratch space holds a group, two matrices of gradients, then a block's partial products.
GRADIENTS, PRODUCTS = 16, 16 + 2 * MATRIX


class Tables(NamedTuple):
    """A sweep, as the kernels read it."""

    blocks: Ints  # high, low, first factor, one past the last, the members it reads, stack offset
    factors: Ints  # first entry, one past the last, and which angle, or -1
    places: Ints  # of each entry in its matrix
    terms: Floats  # of each entry: a constant, and what multiplies the cosine and the sine
    sources: Masks  # for each block and member of a group, the members that feed it
    targets: Masks  # and those that it feeds
    before: Masks  # for each block and group, the members that matter
    after: Masks
    start: Ints  # the slots of the strings that go in
    end: Ints  # and of those that come out
    end_places: Ints  # where each of those goes in the result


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
    """Replace the first `count` codes with those a block sends them to, and return how many.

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


@register_jitable
def _multiply_out(
    tables: Tables, block: int, trig: Packed, tile: int, n_tiles: int, scratch: Packed
) -> int:
    """Leave the products of a block's first 0, 1, ... factors in `scratch`. Where the last is."""
    blocks, factors, places, terms = tables.blocks, tables.factors, tables.places, tables.terms
    zero, at = splat(scratch, 0.0), PRODUCTS
    for index in range(MATRIX):
        store(scratch, at + index, splat(scratch, 0.0 if index % 17 else 1.0))
    for factor in range(blocks[block, 2], blocks[block, 3]):
        cos = sin = zero
        angle = factors[factor, 2]
        if angle >= 0:
            cos = load(trig, 2 * angle * n_tiles + tile)
            sin = load(trig, (2 * angle + 1) * n_tiles + tile)
        at += MATRIX
        for index in range(MATRIX):
            store(scratch, at + index, zero)
        for entry in range(factors[factor, 0], factors[factor, 1]):
            value = multiply_add(splat(trig, terms[entry, 1]), cos, splat(trig, terms[entry, 0]))
            value = multiply_add(splat(trig, terms[entry, 2]), sin, value)
            new, old = at + (places[entry] & 0xF0), at - MATRIX + 16 * (places[entry] & 15)
            columns = blocks[block, 4]
            while columns:
                column = trailing_zeros(columns)
                total = load(scratch, new + column)
                store(
                    scratch, new + column, multiply_add(value, load(scratch, old + column), total)
                )
                columns &= columns - 1
    return at


@jit
def sweep(
    tables: Tables,
    n_tiles: int,
    trig: Packed,
    start: Packed,
    end: Packed,
    state: Packed,
    stack: Packed,
    scratch: Packed,
) -> None:
    """Take each tile from `start` to `end`. Unless `stack` is empty, it gets the strings that go
    into each block with an angle. `trig` has each angle's cosines, then its sines."""
    blocks, sources, before, after = tables.blocks, tables.sources, tables.before, tables.after
    offsets = np.empty(16, np.int64)
    for tile in range(n_tiles):
        for index in range(len(tables.start)):
            store(state, tables.start[index], load(start, index * n_tiles + tile))
        for block in range(len(blocks)):
            high, low = blocks[block, 0], blocks[block, 1]
            matrix = _multiply_out(tables, block, trig, tile, n_tiles, scratch)
            for member in range(16):
                offsets[member] = slot(_offset(member, high, low))
            keeps = len(stack) > 0 and blocks[block, 5] >= 0
            top = len(stack) // n_tiles * tile + blocks[block, 5]
            for group in range(after.shape[1]):
                rows = np.int64(after[block, group])
                if not rows:
                    continue
                first = slot(_first_of_group(group, high, low))
                members = present = np.int64(before[block, group])
                while members:
                    member = trailing_zeros(members)
                    value = load(state, first + offsets[member])
                    store(scratch, member, value)
                    if keeps:
                        store(stack, top, value)
                        top += 1
                    members &= members - 1
                while rows:
                    row = trailing_zeros(rows)
                    columns, total = sources[block, row] & present, splat(state, 0.0)
                    while columns:
                        column = trailing_zeros(columns)
                        entry = load(scratch, matrix + 16 * row + column)
                        total = multiply_add(entry, load(scratch, column), total)
                        columns &= columns - 1
                    store(state, first + offsets[row], total)
                    rows &= rows - 1
        for index in range(len(tables.end)):
            store(end, tables.end_places[index] * n_tiles + tile, load(state, tables.end[index]))


@jit
def sweep_back(
    tables: Tables,
    n_tiles: int,
    trig: Packed,
    grad_trig: Packed,
    grad_end: Packed,
    state: Packed,
    stack: Packed,
    scratch: Packed,
) -> None:
    """Fill `grad_trig` from the gradient of `sweep`'s result, and the stack that it left."""
    blocks, factors, places, terms = tables.blocks, tables.factors, tables.places, tables.terms
    targets, before, after = tables.targets, tables.before, tables.after
    offsets, zero = np.empty(16, np.int64), splat(state, 0.0)
    for tile in range(n_tiles):
        for index in range(len(tables.end)):
            value = load(grad_end, tables.end_places[index] * n_tiles + tile)
            store(state, tables.end[index], value)
        for block in range(len(blocks) - 1, -1, -1):
            high, low = blocks[block, 0], blocks[block, 1]
            matrix = _multiply_out(tables, block, trig, tile, n_tiles, scratch)
            for member in range(16):
                offsets[member] = slot(_offset(member, high, low))
            for index in range(MATRIX):
                store(scratch, GRADIENTS + index, zero)
            varies = blocks[block, 5] >= 0
            top = len(stack) // n_tiles * tile + blocks[block, 5]
            for group in range(after.shape[1]):
                members = present = np.int64(after[block, group])
                if not members:
                    continue
                first = slot(_first_of_group(group, high, low))
                while members:
                    member = trailing_zeros(members)
                    store(scratch, member, load(state, first + offsets[member]))
                    members &= members - 1
                columns = np.int64(before[block, group])
                while columns:
                    column = trailing_zeros(columns)
                    rows, total = targets[block, column] & present, zero
                    value = load(stack, top) if varies else zero
                    top += 1
                    while rows:
                        row = trailing_zeros(rows)
                        grad, at = load(scratch, row), 16 * row + column
                        total = multiply_add(load(scratch, matrix + at), grad, total)
                        at += GRADIENTS
                        store(scratch, at, multiply_add(grad, value, load(scratch, at)))
                        rows &= rows - 1
                    store(state, first + offsets[column], total)
                    columns &= columns - 1
            if not varies:
                continue

            # The matrix's gradient goes back through its factors, each of which has an angle.
            outer, inner = GRADIENTS, GRADIENTS + MATRIX
            for factor in range(blocks[block, 3] - 1, blocks[block, 2] - 1, -1):
                at = 2 * factors[factor, 2] * n_tiles + tile
                cos, sin, by_cos, by_sin = load(trig, at), load(trig, at + n_tiles), zero, zero
                matrix -= MATRIX
                for index in range(MATRIX):
                    store(scratch, inner + index, zero)
                for entry in range(factors[factor, 0], factors[factor, 1]):
                    of_cos, of_sin = splat(trig, terms[entry, 1]), splat(trig, terms[entry, 2])
                    value = multiply_add(of_cos, cos, splat(trig, terms[entry, 0]))
                    value = multiply_add(of_sin, sin, value)
                    new, old = places[entry] & 0xF0, 16 * (places[entry] & 15)
                    columns, total = blocks[block, 4], zero
                    while columns:
                        column = trailing_zeros(columns)
                        grad = load(scratch, outer + new + column)
                        total = multiply_add(grad, load(scratch, matrix + old + column), total)
                        into = inner + old + column
                        store(scratch, into, multiply_add(value, grad, load(scratch, into)))
                        columns &= columns - 1
                    by_cos = multiply_add(of_cos, total, by_cos)
                    by_sin = multiply_add(of_sin, total, by_sin)
                store(grad_trig, at, by_cos)
                store(grad_trig, at + n_tiles, by_sin)
                outer, inner = inner, outer
