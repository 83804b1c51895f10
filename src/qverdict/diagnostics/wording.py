"""What each measured value means for the model, in one sentence."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from qverdict.diagnostics.gradients import N_ROWS
from qverdict.errors import counted

PLATEAU = 1.3
"""A fall per qubit that 1 / n**2 does not reach from 8 to 12 qubits. Random circuits have 2."""
_SURELY_NONE = 1.2
_MANY_SHOTS = 10_000
_IN_ONE_BIN = 10
"""From this many qubits on, all but a millionth of Haar's fidelities fall in the first bin."""

ByWidth = Mapping[int, float]


class _Fall(NamedTuple):
    """The factor that a variance loses with each qubit, between two widths."""

    factor: float
    first: int
    last: int
    latest: float
    """The same between the two widest alone."""

    @classmethod
    def of(cls, variances: ByWidth) -> Self | None:
        """Fitted to the three widest circuits that have any."""
        widths = sorted(width for width, variance in variances.items() if variance)[-3:]
        if len(widths) < 3:
            return None
        logs = np.log([variances[width] for width in widths])
        factor, latest = (math.exp(-np.polyfit(widths[at:], logs[at:], 1)[0]) for at in (0, 1))
        return cls(factor, widths[0], widths[-1], latest)

    def __str__(self) -> str:
        lost = 1 - 1 / self.factor
        share = f"{lost:.0%}" if lost >= 0.01 else "under 1%"
        change = f"falls by {share} a qubit" if lost > 0 else "does not fall"
        return f"{change} from {self.first} to {self.last} qubits"


def gradient_variance(
    means: ByWidth,
    medians: ByWidth,
    initials: ByWidth,
    own_width: int,
    n_readouts: int,
    faint_start: bool = False,
) -> str:
    """With a `faint_start`, most initial weights have under a hundredth of their mean variance."""
    if not means[own_width]:
        return "No weight moves a readout measurably, so training cannot improve the circuit."
    if not (mean := _Fall.of(means)):
        shots = n_readouts / (2 * medians.get(own_width, means[own_width]))
        judged = "are too faint to train on" if shots > _MANY_SHOTS else "have not vanished"
        return (
            f"About {_rounded(shots)} shots resolve a typical derivative, so at this width, the "
            f"only one measured, gradients {judged}."
        )
    median = _Fall.of(medians) or mean
    if min(mean.factor, mean.latest) >= PLATEAU:  # A fall that is easing off may end.
        escapes = (initial := _Fall.of(initials)) and initial.factor < PLATEAU and not faint_start
        start = "at its initial weights too"
        start = "which its initial weights avoid while its angles are small" if escapes else start
        who = "wider versions of it meet " * (own_width < mean.first)
        return f"It {mean}: {who}a barren plateau, {start}."
    if median.factor >= PLATEAU and 3 * medians.get(median.last, math.inf) < means[median.last]:
        return (
            f"A few weights hold the mean up, but the median weight's {median}, so as the circuit "
            "widens most of its weights meet a barren plateau."
        )
    yet = ", but as the model starts, most of its weights barely move a readout" * faint_start
    if mean.factor >= _SURELY_NONE:
        return f"It {mean}, which may or may not be a plateau{yet}."
    if median.factor >= _SURELY_NONE:
        return f"The median weight's {median}, which may or may not be a plateau{yet}."
    return f"It {mean}, so random weights meet no barren plateau at this depth{yet}."


def expressibility(divergence: float, n_qubits: int) -> str:
    if divergence < 0.2 and n_qubits >= _IN_ONE_BIN:
        return (
            f"Its states barely overlap, but at {n_qubits} qubits even unentangled ones may not, "
            "so this does not show that they are as varied as random ones."
        )
    if divergence < 0.02:
        return "Its states are about as varied as random ones, so it favours no kind of solution."
    if divergence < 0.2:
        return "Its states are somewhat less varied than random ones, so it favours some solutions."
    return "Its states keep to a small part of all states, which helps only if the task suits them."


def spread_of_rows(divergence: float, projected: bool) -> str:
    """The expressibility of a kernel's states, on the data and at its bandwidth."""
    if divergence < 0.02 and projected:
        return "The rows' states barely overlap, but a projected kernel does not rest on overlaps."
    if divergence < 0.02:
        return "The rows' states are as far apart as random ones, so one says little of another."
    return "The rows' states are closer than random ones, so what holds for one can carry over."


def entanglement(measure: float, of_random_states: float) -> str:
    if measure < 1e-4:
        return "Its qubits end unentangled, so its final states are products of single qubits."
    share = measure / of_random_states
    if share < 0.75:
        degree = "weakly" if share < 0.25 else "partly"
        return f"Its qubits are {degree} entangled, {share:.0%} as much as in random states."
    return (
        f"Its qubits are strongly entangled, {share:.0%} as much as in random states, which "
        "shrinks what any one qubit's readout can show."
    )


def effective_dimension(dimension: float, n_weights: int) -> str:
    share = min(dimension / n_weights, 1)
    judged = "few of them are redundant" if share > 0.8 else "their number overstates its capacity"
    return (
        f"With {N_ROWS:,} rows, its {counted(n_weights, 'weight')} would act like about "
        f"{share * n_weights:.0f} independent ones, so {judged}."
    )


def light_cones(cones: Sequence[Sequence[int]], n_qubits: int) -> str:
    least, most = min(map(len, cones)), max(map(len, cones))
    each = "Each readout" if len(cones) > 1 else "The readout"
    if least == n_qubits:
        return f"{each} can depend on every qubit, so it can combine all the inputs."
    sees = f"{each} depends on {f'{least} to ' * (least < most)}{most} of the {n_qubits} qubits"
    if unseen := n_qubits - len({qubit for cone in cones for qubit in cone}):
        return f"{sees}, and {counted(unseen, 'qubit')} cannot affect the model at all."
    if most == n_qubits:
        return f"{sees}, so only some readouts can combine all the inputs."
    return f"{sees}, so circuits of {counted(most, 'qubit')} give the same numbers."


def concentration(needed: float, shots: int | None) -> str:
    if math.isinf(needed):
        return "All rows look alike to the kernel, so no number of shots tells them apart."
    equal = f"Shot noise is as large as the differences between rows at {_rounded(needed)} shots"
    if shots and shots < needed:
        return f"{equal}, so with its {shots:,} shots the kernel is mostly noise."
    if shots:
        return f"{equal}, and with its {shots:,} it is {math.sqrt(needed / shots):.0%} of them."
    # A tenth of the noise takes a hundred times the shots.
    crowded = ": the kernel has concentrated" if needed > _MANY_SHOTS / 100 else ""
    return (
        f"{equal}, so a device would need {_rounded(100 * needed)} to cut it to a tenth{crowded}."
    )


def alignment(own: float, controls: float, n_rows: int) -> str:
    # With an unrelated target, an alignment has a spread of up to sqrt(2) / n_rows.
    if abs(own - controls) < max(0.1 * max(own, controls), 0.01, 3 / n_rows):
        return "It matches the target about as well as the RBF kernel does, so neither is favoured."
    better, favoured = ("better", "circuit") if own > controls else ("worse", "control")
    return f"It matches the target {better} than the RBF kernel does, which favours the {favoured}."


def geometric_difference(difference: float, n_rows: int) -> str:
    root = math.sqrt(n_rows)
    # Like kernels have about 1 however few the rows, so a quarter of the root can be out of reach.
    if difference < max(root / 4, 2):
        small = f"small beside {root:.0f}, the root of the {n_rows} rows"
        return (
            f"That is {small if difference < root / 4 else 'near the 1 of like kernels'}, so on "
            "these inputs the RBF machine can learn about whatever this kernel can."
        )
    return (
        f"That is not small beside {root:.0f}, the root of the {n_rows} rows, so some targets "
        "would favour this kernel, though this one need not."
    )


def _rounded(count: float) -> str:
    return f"{max(float(f'{count:.2g}'), 2):,.0f}" if count < 1e9 else f"{count:.0e}"
