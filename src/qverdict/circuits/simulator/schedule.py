"""Rearranging rotations into as few passes over the state as their order allows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from qverdict.circuits.simulator.angles import Angle
from qverdict.circuits.simulator.frame import Rotation, odd
from qverdict.circuits.simulator.machine import MOST_QUBITS


@dataclass
class Stage:
    """Phases, all applied at once, and then turns, in order."""

    phases: list[Rotation] = field(default_factory=list)
    turns: list[Rotation] = field(default_factory=list)


def readout(bits: int, flipped: int) -> Rotation:
    """The observable cos(angle) Z - sin(angle) X, where Z is the parity of `z`."""
    return Rotation(Angle.of(math.pi * flipped), bits)


def light_cone(rotations: Sequence[Rotation], readouts: Sequence[Rotation]) -> list[Rotation]:
    """Without the rotations that commute with all that follows, and so cannot move a readout."""
    kept = list(readouts)
    for rotation in reversed(rotations):
        if not all(map(rotation.commutes_with, reversed(kept))):
            kept.append(rotation)
    return kept[len(readouts) :][::-1]


def tilt(
    rotations: Sequence[Rotation], readouts: Sequence[Rotation]
) -> tuple[list[Rotation], list[Rotation]]:
    """Fold each last turn of a measured qubit into its readout."""
    tilted = list(readouts)
    kept: list[Rotation] = []
    for turn in reversed(rotations):
        if turn.x and not turn.control and all(map(turn.commutes_with, reversed(kept))):
            seen = [place for place, own in enumerate(tilted) if not _independent(turn, own)]
            if len(seen) == 1 and (own := tilted[seen[0]]).z == turn.z and own.x in (0, turn.x):
                tilted[seen[0]] = turn._replace(angle=own.angle + turn.angle)
                continue
        kept.append(turn)
    return kept[::-1], tilted


def product_start(rotations: Sequence[Rotation]) -> tuple[dict[int, Angle], list[Rotation]]:
    """Split off the turns that act on a qubit still alone in |0>: their angles by bit."""
    angles: dict[int, Angle] = {}
    rest: list[Rotation] = []
    moved = involved = 0
    for rotation in rotations:
        angle, z, x, control, _ = rotation
        if not x:  # A bit that is still 0 adds nothing to a parity.
            rest.append(rotation._replace(z=z & moved))
        elif x.bit_count() == 1 and z & (moved | x) == x and not (control or x & involved):
            angles[x.bit_length() - 1] = angle
        else:
            rest.append(rotation)
            involved |= z | control
        moved |= x
        involved |= x
    return angles, rest


def stages(rotations: Sequence[Rotation]) -> list[Stage]:
    """Put each rotation as early as it can go."""
    lists: list[list[Rotation]] = [[], []]  # phases, turns, phases, turns, ...
    for rotation in rotations:
        place = len(lists) - 1
        while place and all(map(rotation.commutes_with, reversed(lists[place]))):
            place -= 1
        if place % 2 != bool(rotation.x):
            place += 1
        if place == len(lists):
            lists += [[], []]
        _append(lists[place], rotation)
    return [Stage(*pair) for pair in zip(lists[::2], lists[1::2], strict=True)]


def _append(rotations: list[Rotation], new: Rotation) -> None:
    """Add `new`, merged with an earlier rotation about the same axis if it can reach one."""
    for place in reversed(range(len(rotations))):
        old = rotations[place]
        if old[1:] == new[1:]:
            angle = old.angle + new.angle
            rotations[place : place + 1] = [old._replace(angle=angle)] if angle else []
            return
        if not new.commutes_with(old):
            break
    if new.angle:
        rotations.append(new)


def turn_groups(turns: Sequence[Rotation]) -> Iterator[list[Rotation]]:
    """Sets of turns on different qubits that can share a pass. A controlled turn goes alone."""
    while turns:
        group = [turns[0]]
        skipped: list[Rotation] = []
        room = 0 if turns[0].control else _group_size(len(turns))
        for turn in turns[1:]:
            fits = len(group) < room and not turn.control
            if fits and all(_independent(turn, other) for other in chain(group, skipped)):
                group.append(turn)
            else:
                skipped.append(turn)
        yield group
        turns = skipped


def independent_sets(phases: Sequence[Rotation], n_bits: int) -> list[list[Rotation]]:
    """The phases in one or two sets of independent masks. Empty if a table of all is cheaper."""
    if n_bits <= MOST_QUBITS or len(phases) > 2 * n_bits:
        return []
    sets: list[list[Rotation]] = [[], []]
    for phase in phases:
        for own in sets:
            if len(solve([each.z for each in [*own, phase]], n_bits)[0]) > len(own):
                own.append(phase)
                break
        else:
            return []
    return [own for own in sets if own]


def readout_groups(readouts: Sequence[Rotation], n_bits: int) -> Iterator[dict[int, Rotation]]:
    """Sets of readouts, by column, that can share a pass: tilted or not, and none redundant."""
    for tilted in (True, False):
        waiting = {k: own for k, own in enumerate(readouts) if bool(own.x) == tilted}
        while waiting:
            group: dict[int, Rotation] = {}
            room = _group_size(len(waiting))
            for column, own in list(waiting.items()):
                masks = [other.z for other in [*group.values(), own]]
                if len(group) < room and len(solve(masks, n_bits)[0]) == len(masks):
                    group[column] = waiting.pop(column)
            yield group


def solve(masks: Sequence[int], n_bits: int) -> tuple[list[int], list[int]]:
    """Over GF(2): for each independent mask, bits that toggle its parity and no other's; and a
    basis of the bits that toggle none, lowest first, so that a walk stays close in memory."""
    toggles: list[int] = []
    free = [1 << bit for bit in range(n_bits)]
    for mask in masks:
        if pivot := next((bits for bits in free if odd(bits & mask)), 0):
            free.remove(pivot)
            free, toggles = (
                [bits ^ pivot if odd(bits & mask) else bits for bits in each]
                for each in (free, toggles)
            )
            toggles.append(pivot)
    return toggles, free


def _group_size(waiting: int) -> int:
    # A pass over one qubit is bound by its stores, so four go as two and two.
    return 2 if waiting == MOST_QUBITS + 1 else MOST_QUBITS


def _independent(one: Rotation, other: Rotation) -> bool:
    return not (odd(one.x & other.z) or odd(one.z & other.x) or odd(one.x & other.control))
