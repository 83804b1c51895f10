"""The part of a noisy circuit that can move some observables.

A gate that commutes with an observable still leaves its errors on it, so these cones are cut from
the noisy maps themselves, by following which letters each wire can hold.
"""

import sys
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from qverdict.circuits.noise.blocks import GateBlock
from qverdict.circuits.noise.transfer import LETTERS, Observable, Superoperator, Wires

FREE_WIDTH = 8  # Up to here, a register's own size costs next to nothing.
_ONLY_I = np.array([True, False, False, False])


class Cone(NamedTuple):
    wires: Wires
    head: list[GateBlock]
    tail: list[GateBlock]

    def depth_within(self, width: int) -> int:
        """How many rounds of blocks on two wires, back from the readouts, stay so narrow."""
        reached: dict[Hashable, int] = {}
        entered: list[int] = []  # the round in which each wire joins
        for block in reversed(self.head + self.tail):
            depth = max(reached.get(wire, 0) for wire in block.wires) + len(block.wires) - 1
            entered += [depth for wire in block.wires if wire not in reached]
            reached.update(dict.fromkeys(block.wires, depth))
        if len(self.wires) <= width:
            return sys.maxsize
        return max(sorted(entered)[width] - 1, 0) if len(entered) == len(self.wires) else 0


def cone_of(
    observables: Sequence[Observable], head: list[GateBlock], tail: list[GateBlock]
) -> Cone:
    letters: dict[Hashable, np.ndarray] = {}
    for wire, letter in dict.fromkeys(pair for own in observables for word in own for pair in word):
        letters.setdefault(wire, _ONLY_I.copy())[LETTERS.index(letter)] = True
    measured = list(letters)
    tail = _reaching(letters, tail)
    head = _reaching(letters, head)
    touched = [wire for block in head + tail for wire in block.wires]
    return Cone(tuple(dict.fromkeys(touched + measured)), head, tail)


def neighbours(cones: Sequence[Cone]) -> list[list[int]]:
    """The numbers of the cones, in groups that cost little more than their widest member."""
    groups: list[tuple[set[Hashable], list[int]]] = []
    for number, cone in enumerate(cones):
        for wires, numbers in groups:
            if len(wires.union(cone.wires)) <= max(len(wires), len(cone.wires), FREE_WIDTH):
                wires.update(cone.wires)
                numbers.append(number)
                break
        else:
            groups.append((set(cone.wires), [number]))
    return [numbers for _, numbers in groups]


def _reaching(letters: dict[Hashable, np.ndarray], blocks: list[GateBlock]) -> list[GateBlock]:
    """What matters of `blocks` to strings of `letters`, which become those before the blocks."""
    kept = []
    for block in reversed(blocks):
        if letters.keys().isdisjoint(block.wires):  # Every map keeps the identity.
            continue
        own = [letters.pop(wire, _ONLY_I) for wire in block.wires]
        strings = ever = np.outer(*own).ravel() if len(own) == 2 else own[0]
        for factor in reversed(block.factors):
            strings = factor.terms[:, strings].any(axis=(0, 1))
            ever = ever | strings
        for wire, held in zip(block.wires, _by_wire(strings), strict=True):
            if held[1:].any():
                letters[wire] = held | _ONLY_I
        idle = [not held[1:].any() for held in _by_wire(ever)]
        kept.append(_on_one_wire(block, idle.index(False)) if any(idle) else block)
    return kept[::-1]


def _by_wire(strings: np.ndarray) -> list[np.ndarray]:
    if len(strings) == 4:
        return [strings]
    return [np.asarray(strings.reshape(4, 4).any(axis)) for axis in (1, 0)]


def _on_one_wire(block: GateBlock, which: int) -> GateBlock:
    """The block for strings that have I on its other wire throughout."""
    wires, members = (block.wires[which],), slice(4) if which else slice(None, None, 4)
    factors = (Superoperator(wires, f.terms[:, members, members], f.angle) for f in block.factors)
    return GateBlock(wires, tuple(factors))
