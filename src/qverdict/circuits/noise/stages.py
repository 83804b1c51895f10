"""Sort a circuit's steps by how they depend on the data, and fuse neighbours."""

import numpy as np

from qverdict.arrays import Floats
from qverdict.circuits.noise.transfer import Superoperator

_IDENTITY = np.eye(4)
_SWAPPED = np.arange(16).reshape(4, 4).T.ravel()


def split_product_state(
    steps: list[Superoperator], n_qubits: int, n_rows: int
) -> tuple[Floats, list[Superoperator]]:
    """Run each qubit alone until it meets another.

    Returns <I>, <X>, <Y>, <Z> as qubits x 4 x rows, and the steps that remain.
    """
    bloch = np.zeros((n_qubits, 4, n_rows))
    bloch[:, [0, 3]] = 1
    joined: set[int] = set()
    rest = []
    for step in steps:
        qubit = step.qubits[0]
        if len(step.qubits) == 2 or qubit in joined:
            joined.update(step.qubits)
            rest.append(step)
            continue
        images = step.terms @ bloch[qubit]
        bloch[qubit] = images[0]
        if step.angles is not None:
            bloch[qubit] += np.cos(step.angles) * images[1] + np.sin(step.angles) * images[2]
    return bloch, rest


def split_tail(steps: list[Superoperator]) -> tuple[list[Superoperator], list[Superoperator]]:
    """The steps that each row must go through, and those that can wait until after all data."""
    waiting_for_data: set[int] = set()
    body, tail = [], []
    for step in reversed(steps):
        if step.angles is None and waiting_for_data.isdisjoint(step.qubits):
            tail.append(step)
        else:
            waiting_for_data.update(step.qubits)
            body.append(step)
    return body[::-1], tail[::-1]


def fuse(steps: list[Superoperator]) -> list[Superoperator]:
    """The same map in fewer steps, each on an ascending pair of qubits."""
    # Folding into earlier steps, then (in reverse) into later ones, leaves few steps on one qubit.
    folded = _fold(_fold(steps, backwards=False)[::-1], backwards=True)[::-1]
    return [_on(_pair(step.qubits), step) for step in folded]


def _fold(steps: list[Superoperator], backwards: bool) -> list[Superoperator]:
    """Merge each step into the last one on its qubits, where that covers them all."""
    kept: list[Superoperator] = []
    last: dict[int, int] = {}
    for step in steps:
        at = max(last.get(qubit, -1) for qubit in step.qubits)
        if at >= 0 and _can_absorb(host := kept[at], step):
            guest = _on(host.qubits, step).terms
            terms = host.terms @ guest if backwards else guest @ host.terms
            kept[at] = Superoperator(
                host.qubits, terms, step.angles if host.angles is None else host.angles
            )
        else:
            last.update(dict.fromkeys(step.qubits, len(kept)))
            kept.append(step)
    return kept


def _can_absorb(host: Superoperator, guest: Superoperator) -> bool:
    # A step has room for one angle per row.
    return (host.angles is None or guest.angles is None) and set(guest.qubits) <= set(host.qubits)


def _pair(qubits: tuple[int, ...]) -> tuple[int, ...]:
    if len(qubits) == 2:
        return tuple(sorted(qubits))
    return (qubits[0] - 1, qubits[0]) if qubits[0] else (0, 1)


def _on(qubits: tuple[int, ...], step: Superoperator) -> Superoperator:
    """`step` written for `qubits`, which include its own."""
    if step.qubits == qubits:
        return step
    if len(step.qubits) == 2:
        return Superoperator(qubits, step.terms[:, _SWAPPED[:, None], _SWAPPED], step.angles)
    if step.qubits[0] == qubits[0]:
        terms = step.terms[:, :, None, :, None] * _IDENTITY[:, None, :]
    else:
        terms = step.terms[:, None, :, None, :] * _IDENTITY[:, None, :, None]
    return Superoperator(qubits, terms.reshape(-1, 16, 16), step.angles)
