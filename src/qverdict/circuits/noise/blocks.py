"""Neighbouring maps fused into blocks, each of which takes one pass over the state."""

from collections.abc import Container, Hashable, Iterable, Sequence
from typing import NamedTuple

from qverdict.circuits.noise.transfer import Superoperator, Wires, without_round_off


class GateBlock(NamedTuple):
    """One fixed map, or a product of maps that each have an angle, in the order they act."""

    wires: Wires
    factors: tuple[Superoperator, ...]

    @classmethod
    def of(cls, step: Superoperator) -> "GateBlock":
        return cls(step.wires, (step,))

    @property
    def varies(self) -> bool:
        return self.factors[0].angle is not None

    def on(self, wires: Wires) -> "GateBlock":
        return GateBlock(wires, tuple(factor.on(wires) for factor in self.factors))

    def then(self, later: "GateBlock") -> "GateBlock":
        if self.varies and later.varies:
            return GateBlock(self.wires, self.factors + later.factors)
        (*before, last), (first, *after) = self.factors, later.factors
        terms = without_round_off(first.terms @ last.terms)
        joined = Superoperator(self.wires, terms, last.angle if self.varies else first.angle)
        return GateBlock(self.wires, (*before, joined, *after))

    def transposed(self) -> "GateBlock":
        """The block as it acts on observables."""
        factors = (own._replace(terms=own.terms.swapaxes(1, 2)) for own in self.factors[::-1])
        return GateBlock(self.wires, tuple(factors))


def split(
    steps: Iterable[Superoperator], per_row: Container[int]
) -> tuple[list[GateBlock], list[GateBlock]]:
    """The blocks that each row must go through, and those that can wait until after all data.

    `per_row` has the numbers of the angles that differ between rows.
    """
    waiting_for_data: set[Hashable] = set()
    head, tail = [], []
    for block in reversed(_fold(map(GateBlock.of, steps), fixed_only=True)):
        if block.factors[0].angle not in per_row and waiting_for_data.isdisjoint(block.wires):
            tail.append(block)
        else:
            waiting_for_data.update(block.wires)
            head.append(block)
    return fuse(head[::-1]), fuse(tail[::-1])


def fuse(blocks: Sequence[GateBlock]) -> list[GateBlock]:
    """The same map in fewer blocks."""
    # Folding into earlier blocks, then into later ones, leaves few blocks on one wire.
    return _fold(_fold(blocks)[::-1], backwards=True)[::-1]


def _fold(
    blocks: Iterable[GateBlock], backwards: bool = False, fixed_only: bool = False
) -> list[GateBlock]:
    """Merge each block into the last one on its wires, where that covers them all."""
    kept: list[GateBlock] = []
    last: dict[Hashable, int] = {}
    for block in blocks:
        at = max(last.get(wire, -1) for wire in block.wires)
        if (
            at >= 0
            and set(block.wires) <= set(kept[at].wires)
            and not (fixed_only and block.varies)
        ):
            host, guest = kept[at], block.on(kept[at].wires)
            kept[at] = guest.then(host) if backwards else host.then(guest)
        else:
            last.update(dict.fromkeys(block.wires, len(kept)))
            kept.append(block)
    return kept
