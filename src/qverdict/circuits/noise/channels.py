"""Which channel acts, how strongly, and where."""

from dataclasses import dataclass
from numbers import Real

import pennylane as qml

from qverdict.errors import InputError, suggestion

CHANNELS = {
    "depolarizing": qml.DepolarizingChannel,
    "amplitude_damping": qml.AmplitudeDamping,
    "phase_damping": qml.PhaseDamping,
    "bit_flip": qml.BitFlip,
    "phase_flip": qml.PhaseFlip,
}
POSITIONS = ("all", "end")


@dataclass(frozen=True)
class Noise:
    """A one-qubit channel at one strength throughout a circuit.

    Parameters
    ----------
    p
        The strength, from 0 to 1, or to 0.75 if depolarizing.
    position
        `all`, after every gate on each of its wires, or `end`, once on each qubit.
    channel
        `depolarizing`, `amplitude_damping`, `phase_damping`, `bit_flip` or `phase_flip`.
    """

    p: float
    position: str = "all"
    channel: str = "depolarizing"

    def __post_init__(self) -> None:
        for setting, choices in (("position", POSITIONS), ("channel", tuple(CHANNELS))):
            if (value := getattr(self, setting)) not in choices:
                raise InputError(f'Unknown noise {setting} "{value}". {suggestion(value, choices)}')
        # At 0.75 a depolarized qubit is fully mixed.
        most = 0.75 if self.channel == "depolarizing" else 1
        if isinstance(self.p, bool) or not isinstance(self.p, Real) or not 0 <= self.p <= most:
            raise InputError(
                f"A {self.channel} noise level must be a number from 0 to {most}, not {self.p!r}."
            )
        object.__setattr__(self, "p", float(self.p))
