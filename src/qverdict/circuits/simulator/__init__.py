"""The fast simulator: a PennyLane function is traced once into a program for one SIMD kernel."""

from qverdict.circuits.simulator.selection import DTYPES, simulator_for
from qverdict.circuits.simulator.simulator import Pullback, Simulator

__all__ = ["DTYPES", "Pullback", "Simulator", "simulator_for"]
