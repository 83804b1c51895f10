"""The options that name a user's circuit. Qiskit's objects become what a record can hold."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer
from pydantic.json_schema import SkipJsonSchema

from qverdict.config.base import Function, import_path
from qverdict.usercode import Builder, is_qiskit_circuit


def _as_function(circuit: Any) -> Any:
    return Builder(circuit) if is_qiskit_circuit(circuit) else circuit


def _named(circuit: Any) -> Any:
    return circuit and import_path(circuit)


def _names(given: Any) -> Any:
    if given is None or isinstance(given, str) or hasattr(given, "name"):
        return getattr(given, "name", given)
    return [getattr(own, "name", own) for own in given] if isinstance(given, Iterable) else given


def _plain(given: Any) -> Any:
    if given is None or isinstance(given, str):
        return given
    is_one = isinstance(given, Mapping) or type(given).__name__ in ("Pauli", "SparsePauliOp")
    return [*map(_terms, [given] if is_one or not isinstance(given, Iterable) else given)]


def _terms(observable: Any) -> Any:
    if type(observable).__name__ == "SparsePauliOp":
        terms = observable.simplify(atol=0, rtol=0).to_list()
        if not all(isinstance(f, complex) and abs(f.imag) < 1e-12 for _, f in terms):
            raise ValueError("every coefficient must be a real number.")
        return {label: float(factor.real) for label, factor in terms}
    if type(observable).__name__ == "Pauli":
        return observable.to_label()
    if not isinstance(observable, str | Mapping):
        raise ValueError(f"{observable!r} should be a Pauli label, or labels with coefficients.")
    return observable


OwnCircuit = Annotated[
    str | SkipJsonSchema[Function] | None,
    BeforeValidator(_as_function),
    PlainSerializer(_named, when_used="json"),
    Field(description="A PennyLane or Qiskit circuit as file.py:name, or an OpenQASM 3 file."),
]
CircuitInputs = Annotated[
    str | list[str] | None,
    BeforeValidator(_names),
    Field(description="The parameters of a Qiskit or OpenQASM circuit that take a row's angles."),
]
Observables = Annotated[
    str | list[str | dict[str, float]] | None,
    BeforeValidator(_plain),
    Field(description="Its readouts: Pauli labels, sums of them, or probabilities."),
]
