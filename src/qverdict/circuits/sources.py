"""Every way in which a user can give a circuit, read into one PennyLane function."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from qverdict.circuits.checks import Shapes, checked_shapes
from qverdict.circuits.imported import ImportedCircuit, from_qiskit
from qverdict.circuits.isolation import random_state_kept
from qverdict.errors import InputError
from qverdict.usercode import Script, cause_of, circuit_name, is_qiskit_circuit


class UserCircuit(NamedTuple):
    function: Callable[..., Any]
    """A function or QNode `f(inputs, **weights)`."""
    weight_shapes: dict[str, tuple[int, ...]]
    n_qubits: int
    n_inputs: int
    script: Script | None
    label: str
    """What a message calls it."""


def read_circuit(
    source: Any,
    weight_shapes: Shapes | None = None,
    n_qubits: int | None = None,
    *,
    n_layers: int = 2,
    circuit_inputs: str | Iterable[Any] | None = None,
    observables: Any = None,
) -> UserCircuit:
    """The arguments are `load_circuit`'s. The function is not tried, and need measure nothing."""
    script = Script.read(source) if isinstance(source, str) else None
    label = source if script else circuit_name(source)
    with random_state_kept():
        found = script.load() if script else source
    try:
        sizes = {"n_qubits": n_qubits, "n_layers": n_layers}
        found = as_function(found, sizes, circuit_inputs, observables)
        shapes = checked_shapes(weight_shapes or {})
        if isinstance(found, ImportedCircuit):
            _check_imported(found, shapes, n_qubits)
            widths = found.n_qubits, len(found.input_names)
            return UserCircuit(found, found.weight_shapes, *widths, script, label)
        if n_qubits is None:
            raise InputError("A PennyLane circuit needs n_qubits.")
        _check_signature(found, shapes)
    except InputError as error:
        raise InputError(f"{label}: {error}") from error
    return UserCircuit(found, shapes, n_qubits, n_qubits, script, label)


def as_function(
    found: Any,
    sizes: Mapping[str, int | None],
    circuit_inputs: str | Iterable[Any] | None = None,
    observables: Any = None,
) -> Callable[..., Any]:
    """A PennyLane function or QNode as it is, and anything from Qiskit as an `ImportedCircuit`.

    A function that builds a circuit is given those of `sizes` that it names.
    """
    found = _built(found, sizes)
    if isinstance(found, str) or is_qiskit_circuit(found):
        return from_qiskit(found, circuit_inputs, observables)
    if not callable(found):
        raise InputError(
            "Give a PennyLane function, a Qiskit circuit or a function that returns one, not "
            f"{type(found).__name__}."
        )
    if circuit_inputs is not None or observables is not None:
        raise InputError(
            "This circuit names its inputs and readouts itself. Remove circuit_inputs and "
            "observables, which are for a plain Qiskit or OpenQASM circuit."
        )
    return found


def _built(found: Any, sizes: Mapping[str, int | None]) -> Any:
    """What a function returns, if it takes no `inputs` and nothing but sizes."""
    if not callable(found):
        return found
    signature = inspect.signature(found)
    given = {name: size for name, size in sizes.items() if size and name in signature.parameters}
    if _fault(signature.bind_partial, ["inputs"]) is None or _fault(signature.bind, given):
        return found
    try:
        with random_state_kept():
            built = found(**given)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Calling it gave {cause_of(error)}") from error
    if not (isinstance(built, str | ImportedCircuit) or is_qiskit_circuit(built)):
        raise InputError(
            f'A function without "inputs" must return a Qiskit circuit, not {type(built).__name__}.'
        )
    return built


def _check_imported(
    circuit: ImportedCircuit, shapes: Mapping[str, tuple[int, ...]], n_qubits: int | None
) -> None:
    if shapes and shapes != circuit.weight_shapes:
        raise InputError("This circuit says what weights it has. Remove weight_shapes.")
    if n_qubits not in (None, circuit.n_qubits):
        raise InputError(
            f"The circuit is {circuit.n_qubits} qubits wide, but n_qubits is {n_qubits}. "
            f"Set n_qubits: {circuit.n_qubits}."
        )


def _check_signature(function: Callable[..., Any], weights: Iterable[str]) -> None:
    if fault := _fault(inspect.signature(function).bind, ["inputs", *weights]):
        raise InputError(
            f'The circuit must take "inputs" and the names in weight_shapes, but: {fault}.'
        )


def _fault(bind: Callable[..., Any], names: Iterable[str]) -> TypeError | None:
    try:
        bind(**dict.fromkeys(names))
    except TypeError as error:
        return error
    return None
