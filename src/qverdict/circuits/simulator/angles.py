"""Gate angles as polynomials in a row's columns and the weights."""

from collections.abc import Mapping
from typing import NamedTuple


class Atom(NamedTuple):
    """One number: a column of each row, or a weight that all rows share."""

    per_row: bool
    position: int


class DegreeError(ArithmeticError):
    """The kernel multiplies at most two atoms."""


class Angle:
    """A sum of constants times products of up to two atoms."""

    __slots__ = ("terms",)

    def __init__(self, terms: Mapping[tuple[Atom, ...], float]) -> None:
        self.terms = {atoms: factor for atoms, factor in terms.items() if factor}

    @classmethod
    def of(cls, value: "Angle | float") -> "Angle":
        return value if isinstance(value, Angle) else cls({(): float(value)})

    @property
    def constant(self) -> float:
        return self.terms.get((), 0.0)

    @property
    def atoms(self) -> list[Atom]:
        return [atom for atoms in self.terms for atom in atoms]

    @property
    def per_row(self) -> bool:
        return any(atom.per_row for atom in self.atoms)

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: "Angle | float") -> "Angle":
        terms = dict(self.terms)
        for atoms, factor in Angle.of(other).terms.items():
            terms[atoms] = terms.get(atoms, 0.0) + factor
        return Angle(terms)

    def __mul__(self, other: "Angle | float") -> "Angle":
        terms: dict[tuple[Atom, ...], float] = {}
        for right, scale in Angle.of(other).terms.items():
            for left, factor in self.terms.items():
                atoms = tuple(sorted(left + right))
                if len(atoms) > 2:
                    raise DegreeError
                terms[atoms] = terms.get(atoms, 0.0) + factor * scale
        return Angle(terms)

    def __neg__(self) -> "Angle":
        return self * -1

    def __sub__(self, other: "Angle") -> "Angle":
        return self + -other

    def __truediv__(self, other: "Angle") -> "Angle":
        if other.atoms:
            raise DegreeError
        return self * (1 / other.constant)
