"""What each measured value means for the model, in one sentence."""

import math
from collections.abc import Sequence

import numpy as np

from qverdict.diagnostics.gradients import N_ROWS
from qverdict.errors import counted

PLATEAU = 1.3
"""A fall per qubit that 1 / n**2 does not reach from 8 to 12 qubits. Random circuits have 2."""
_SURELY_NONE = 1.2
_MANY_SHOTS = 10_000


def gradient_variance(
    widths: Sequence[int],
    random: Sequence[float],
    initial: Sequence[float],
    own_width: int,
    n_readouts: int,
) -> str:
    if not all(random):
        return "No weight moves a readout measurably, so training cannot improve the circuit."
    if len(widths) < 3:
        shots = n_readouts / (2 * random[widths.index(own_width)])
        judged = "are too faint to train on" if shots > _MANY_SHOTS else "have not vanished"
        return (
            f"About {_rounded(shots)} shots resolve a typical derivative, so at this width, the "
            f"only one measured, gradients {judged}."
        )
    fall, where = _fall(widths, random), f"from {widths[-3]} to {widths[-1]} qubits"
    if _SURELY_NONE <= fall < PLATEAU:
        return f"It falls by {1 - 1 / fall:.0%} a qubit {where}, which may or may not be a plateau."
    if fall < PLATEAU:
        change = f"falls by only {1 - 1 / fall:.1%} a qubit" if fall > 1.001 else "does not fall"
        return f"It {change} {where}, so there is no barren plateau at this depth."
    escapes = all(initial) and _fall(widths, initial) < PLATEAU
    start = "which the model's initial weights avoid" if escapes else "at its initial weights too"
    who = "wider versions of it meet " * (own_width < widths[-3])
    return f"It falls by {1 - 1 / fall:.0%} a qubit {where}: {who}a barren plateau, {start}."


def expressibility(divergence: float) -> str:
    if divergence < 0.02:
        return "Its states are about as varied as random ones, so it favours no kind of solution."
    if divergence < 0.2:
        return "Its states are somewhat less varied than random ones, so it favours some solutions."
    return "Its states keep to a small part of all states, which helps only if the task suits them."


def spread_of_rows(divergence: float) -> str:
    """The expressibility of a kernel's states, on the data and at its bandwidth."""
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


def alignment(own: float, controls: float) -> str:
    if abs(own - controls) < 0.1 * max(own, controls, 0.1):
        return "It matches the target about as well as the RBF kernel does, so neither is favoured."
    better, favoured = ("better", "circuit") if own > controls else ("worse", "control")
    return f"It matches the target {better} than the RBF kernel does, which favours the {favoured}."


def geometric_difference(difference: float, n_rows: int) -> str:
    root = math.sqrt(n_rows)
    if difference < root / 4:
        return (
            f"That is small beside {root:.0f}, the root of the {n_rows} rows, so on these inputs "
            "the RBF machine can learn about whatever this kernel can."
        )
    return (
        f"That is not small beside {root:.0f}, the root of the {n_rows} rows, so some targets "
        "would favour this kernel, though this one need not."
    )


def _fall(widths: Sequence[int], variances: Sequence[float]) -> float:
    """The factor for each qubit, fitted to the three widest."""
    return math.exp(-np.polyfit(widths[-3:], np.log(variances[-3:]), 1)[0])


def _rounded(count: float) -> str:
    return f"{max(float(f'{count:.2g}'), 2):,.0f}" if count < 1e9 else f"{count:.0e}"
