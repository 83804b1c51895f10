"""A Qiskit circuit as one list of instructions, with composite gates and control flow spelt out."""

from collections.abc import Mapping, Sequence
from typing import Any

from qiskit import QuantumCircuit, circuit, transpile
from qiskit.circuit import CircuitInstruction, Clbit
from qiskit.circuit.classical import expr

from qverdict.circuits.imported.conditions import Test, all_of, bits_of
from qverdict.circuits.imported.function import GATES, Formula, Instruction
from qverdict.circuits.imported.parameters import formula
from qverdict.errors import InputError

Places = Mapping[Any, int]
"""The position in the whole circuit of each qubit and classical bit of a block."""


class Flattened:
    """Measurements and resets are counted together, in the order of `instructions`."""

    def __init__(self, whole: QuantumCircuit) -> None:
        self.instructions: list[Instruction] = []
        self.held: dict[int, int] = {}
        """The measurement whose result each classical bit holds at the end."""
        self.tested: set[int] = set()
        """The measurements that some condition reads."""
        self._phases: list[Formula] = []
        self._n_results = 0
        self._block(whole, range(whole.num_qubits), range(whole.num_clbits), ())
        if phases := [phase for phase in self._phases if phase]:
            self.instructions.append(Instruction("global_phase", (), (("Add", *phases),)))

    def _block(
        self, block: Any, qubits: Sequence[int], clbits: Sequence[int], tests: Sequence[Test]
    ) -> None:
        places = dict(zip([*block.qubits, *block.clbits], [*qubits, *clbits], strict=True))
        self._phase(block.global_phase, tests)
        for item in block.data:
            self._item(item, places, tests)

    def _item(self, item: CircuitInstruction, places: Places, tests: Sequence[Test]) -> None:
        op = item.operation
        qubits, clbits = (tuple(places[bit] for bit in own) for own in (item.qubits, item.clbits))
        # A gate of the user's own may have any name.
        name = op.name if item.is_standard_gate() else None
        if name == "id" or item.is_directive() or isinstance(op, circuit.Delay):
            if isinstance(op, circuit.Store):
                raise InputError("Classical bits can be set only by measuring. Remove the store.")
        elif name == "global_phase":
            self._phase(op.params[0], tests)
        elif name in GATES:
            if condition := all_of(tests):
                own = None if condition is True else condition
                self.instructions.append(
                    Instruction(name, qubits, (*map(formula, op.params),), own)
                )
        elif isinstance(op, circuit.Measure | circuit.Reset):
            self._measure(qubits[0], clbits, tests)
        elif item.is_control_flow():
            for block, passed in self._branches(op, places):
                self._block(block, qubits, clbits, [*tests, *passed])
        else:
            self._block(_definition(op), qubits, clbits, tests)

    def _phase(self, angle: Any, tests: Sequence[Test]) -> None:
        # Qiskit has turned any phase under a quantum control into gates, and branches that a
        # measurement tells apart never interfere.
        if not tests:
            self._phases.append(formula(angle))

    def _measure(self, qubit: int, clbits: Sequence[int], tests: Sequence[Test]) -> None:
        if tests:
            raise InputError("A measurement or reset cannot be under a condition. Move it out.")
        if clbits or any(qubit in own.qubits for own in self.instructions):  # Else it is still 0.
            self.instructions.append(Instruction("measure" if clbits else "reset", (qubit,)))
            self.held |= dict.fromkeys(clbits, self._n_results)
            self._n_results += 1

    def _branches(self, op: Any, places: Places) -> list[tuple[QuantumCircuit, list[Test]]]:
        """Each block to run, and the tests that it must pass."""
        match op:
            case circuit.IfElseOp():
                given = op.condition
                target, value = given if isinstance(given, tuple) else (given, 1)
                test = self._test(target, [int(value)], places)
                return [*zip(op.blocks, [[test], [test._replace(negated=True)]], strict=False)]
            case circuit.SwitchCaseOp():
                listed = [value for value in op.cases() if value is not circuit.CASE_DEFAULT]
                test = self._test(op.target, listed, places)
                return [(block, [_case(test, values)]) for values, block in op.cases_specifier()]
            case circuit.ForLoopOp() if not isinstance(op.params[0], expr.Expr):
                steps, counter, body = op.params
                known = [{counter: k} if counter in body.parameters else {} for k in steps]
                return [(body.assign_parameters(own), []) for own in known]
            case circuit.BoxOp():
                return [(op.body, [])]
        raise InputError(f"{op.name} has no fixed number of gates. Use for_loop or if_test.")

    def _test(self, target: Any, values: Sequence[int], places: Places) -> Test:
        expression = expr.lift(target)
        bits: list[Clbit] = [bit for bit in bits_of(expression) if places[bit] in self.held]
        sources = {bit: self.held[places[bit]] for bit in bits}
        self.tested.update(sources.values())
        return Test(expression, values, False, sources)


def _case(any_case: Test, values: Sequence[Any]) -> Test:
    if circuit.CASE_DEFAULT not in values:
        return any_case._replace(values=values)
    return any_case._replace(values=[v for v in any_case.values if v not in values], negated=True)


def _definition(op: Any) -> QuantumCircuit:
    try:
        if (definition := getattr(op, "definition", None)) is not None:
            return definition
        # Such as an annotated operation or a Clifford, which Qiskit builds only when it compiles.
        alone = QuantumCircuit(op.num_qubits, op.num_clbits)
        alone.append(op, alone.qubits, alone.clbits)
        basis = ["cx", "h", "p", "rx", "ry", "rz", "x"]
        compiled = transpile(
            alone, basis_gates=basis, optimization_level=0, qubits_initially_zero=False
        )
        if all(item.is_standard_gate() for item in compiled.data):
            return compiled
        cause = "it has no definition"
    except Exception as error:
        cause = str(error).strip("'\".")
    raise InputError(f'"{op.name}" cannot be written as gates: {cause}. Replace it.')
