"""A circuit's readouts as Fourier series, whose frequencies its encoding gates decide.

A gate exp(-i a G) adds to a frequency a times any difference of two eigenvalues of G.
An angle a may hold products of inputs, as IQP's do, and the series is then in those.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from qverdict.arrays import Flags, Floats, Ints
from qverdict.circuits.layer import CircuitLayer
from qverdict.circuits.simulator import Simulator, simulator_for
from qverdict.circuits.simulator.angles import Atom
from qverdict.errors import InputError

_INSTEAD = "Compare it with a rival such as {kind: svm} instead"
# The generator of a controlled rotation has the eigenvalues 0 and +-1/2, that of any other +-1/2.
_CONTROLLED = ("CRX", "CRY", "CRZ", "CRot")
_DECIMALS = 9
_ENDINGS = (0.35, 0.1, 0.01)
"""The chance that a random frequency takes no further gate, in each round of drawing."""


@dataclass(frozen=True)
class Spectrum:
    """A frequency is a row of factors, one for each term. Its wave is exp(i factors . terms)."""

    n_inputs: int
    terms: Ints
    """Terms x 2: the two numbers that each multiplies, as places in (inputs, `scales`, 1)."""
    scales: Floats
    """The present values of the trained weights that multiply an input."""
    steps: Floats
    """Encoding gates x terms: the least that each can add to a frequency."""
    reach: Ints
    """For each gate, how many such steps it can add or take away."""
    cones: Flags
    """Readouts x encoding gates. A frequency's gates all lie in one readout's light cone."""

    @classmethod
    def of(cls, layer: CircuitLayer, of_state: bool = False) -> Self:
        """That of the layer's readouts or, with `of_state`, of any observable at all."""
        simulator = _traced(layer)
        encoding = [
            (gate, angle)
            for gate in simulator.trace.gates
            for angle in gate.angles
            if angle.per_row and gate.name != "GlobalPhase"
        ]
        cones = np.ones((1, len(encoding)), bool)
        if not of_state:
            inside = ({*map(id, cone.gates)} for cone in simulator.light_cones())
            cones = np.array([[id(gate) in ids for gate, _ in encoding] for ids in inside], bool)
        if not cones.any():
            raise InputError("no input reaches a readout, so it has no frequencies. Encode one.")
        encoding = [encoding[at] for at in np.flatnonzero(cones.any(axis=0))]
        cones = np.unique(cones[cones.any(axis=1)][:, cones.any(axis=0)], axis=0)

        values, trained = _weights(layer, simulator)
        factors: list[dict[tuple[Atom, ...], float]] = [{} for _ in encoding]
        for own, (_, angle) in zip(factors, encoding, strict=True):
            for atoms, factor in angle.terms.items():
                fixed = [a for a in atoms if not (a.per_row or trained[a.position])]
                if any(atom.per_row for atom in atoms):
                    term = tuple(atom for atom in atoms if atom not in fixed)
                    scaled = factor * values[[atom.position for atom in fixed]].prod()
                    own[term] = own.get(term, 0) + scaled
        terms = sorted({term for own in factors for term in own}, key=lambda t: (len(t), t))
        if any(a.per_row and a.position >= layer.n_inputs for term in terms for a in term):
            raise InputError(
                "its angles are not sums of inputs and products of two, so it has no finite set of "
                f"frequencies. {_INSTEAD}, or give the gates the inputs as they are."
            )
        scales = sorted({atom for term in terms for atom in term if not atom.per_row})
        order = [*(Atom(True, at) for at in range(layer.n_inputs)), *scales, None]
        places = {atom: at for at, atom in enumerate(order)}
        reach = np.array([1 + (gate.name in _CONTROLLED) for gate, _ in encoding])
        # A variance holds the square of a series.
        squared = not of_state and any(each.is_variance for each in simulator.trace.spectra)
        return cls(
            layer.n_inputs,
            np.array([[places[atom] for atom in (*term, None)[:2]] for term in terms]),
            values[[atom.position for atom in scales]],
            np.array([[own.get(term, 0) for term in terms] for own in factors]) / reach[:, None],
            reach * (1 + squared),
            cones,
        )

    def frequencies(self, most: int, seed: int = 0) -> Floats:
        """All of them, but for 0 and their negatives, or else `most` drawn at random.

        Drawn uniformly, nearly all would involve most gates, and oscillate too fast to learn
        from. So those of one gate come first, and each further gate is less likely.
        """
        if (every := self._all(most)) is not None:
            return every
        random, found = np.random.default_rng(seed), _distinct(self.steps)
        for ending in _ENDINGS:
            if len(found) < most:
                drawn = self._multiples(16 * most, ending, random) @ self.steps
                found = _distinct(np.vstack([found, drawn]))
        return found[:most]

    def _all(self, most: int) -> Floats | None:
        found = self.steps[:0]
        for cone in self.cones:
            sums = self.steps[:0]
            for step, reach in zip(self.steps[cone], self.reach[cone], strict=True):
                starts = np.vstack([0 * step, sums])
                sums = _distinct(np.vstack([starts + k * step for k in range(-reach, reach + 1)]))
                if len(sums) > most:
                    return None
            if len(found := _distinct(np.vstack([found, sums]))) > most:
                return None
        return found

    def _multiples(self, count: int, ending: float, random: np.random.Generator) -> Floats:
        """Rows x gates: how many steps a few gates of one cone take."""
        cones = self.cones[random.integers(len(self.cones), size=count)]
        ranks = (random.random(cones.shape) + ~cones).argsort(axis=1).argsort(axis=1)
        taken = cones & (ranks < random.geometric(ending, (count, 1)))
        sizes = random.integers(1, self.reach + 1, cones.shape)
        return taken * sizes * random.choice([-1.0, 1.0], cones.shape)


def _distinct(frequencies: Floats) -> Floats:
    """In their order, without 0, and one of each pair of opposites."""
    rows = frequencies.round(_DECIMALS)
    rows = rows[rows.any(axis=1)]
    rows = rows * np.sign(rows[np.arange(len(rows)), (rows != 0).argmax(axis=1)])[:, None] + 0.0
    return rows[[*{row.tobytes(): at for at, row in enumerate(rows)}.values()]]


def _traced(layer: CircuitLayer) -> Simulator:
    simulator = simulator_for(layer.circuit, torch.float64)
    if layer.backend.mixed:
        raise InputError(
            "it holds noise channels, and frequencies are read from gates alone. Remove them, and "
            "name a train_noise instead."
        )
    if isinstance(simulator, str):
        raise InputError(f"its frequencies cannot be worked out, because {simulator}. {_INSTEAD}.")
    if simulator.trace.state_wires:
        raise InputError(
            "amplitude encoding gives a quadratic form of the normalised inputs, which has no "
            "frequencies. Use another encoding_type, or compare it with the rival {kind: svm, "
            "params: {kernel: poly, degree: 2}} instead."
        )
    return simulator


def _weights(layer: CircuitLayer, simulator: Simulator) -> tuple[Floats, Flags]:
    """The value of each number that rows share, and whether it trains."""
    with torch.enable_grad():
        weights = [each.double() for each in layer.parameters()]
        shared = simulator.operands(layer.circuit.example(1, torch.float64)[0], weights)[1:]
    values = np.array([value for each in shared for value in each.ravel().tolist()])
    return values, np.array([each.requires_grad for each in shared for _ in range(each.numel())])
