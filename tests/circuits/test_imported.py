"""Qiskit circuits and OpenQASM 3 files, against Qiskit's own states."""

import pickle
import random
import sys

import numpy as np
import pytest
import torch
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, qasm3
from qiskit.circuit import Gate, Parameter, ParameterVector, library
from qiskit.circuit.classical import expr
from qiskit.quantum_info import DensityMatrix, SparsePauliOp, Statevector, random_clifford
from qiskit_aer import AerSimulator
from torch.testing import assert_close

from qverdict.circuits import Noise, TorchLayer, from_qiskit, load_circuit
from qverdict.errors import InputError

STANDARD = {
    name: gate
    for name, gate in library.get_standard_gate_name_mapping().items()
    if isinstance(gate, Gate)
}


def bound(circuit, layer, row):
    function, weights = layer.circuit.function, [*layer.parameters(), torch.empty(0)][0]
    names, values = function.input_names + function.weight_names, [*row.tolist(), *weights.tolist()]
    return circuit.assign_parameters(dict(zip(names, values, strict=True)))


def z(n_qubits, qubits=None):
    qubits = range(n_qubits) if qubits is None else qubits
    return [SparsePauliOp.from_sparse_list([("Z", [q], 1)], n_qubits) for q in qubits]


def expectations(state, observables):
    return torch.tensor([state.expectation_value(own).real for own in observables])


def layer_and_rows(source, n_rows=2, **options):
    torch.manual_seed(0)
    layer = load_circuit(source, **options).double()
    assert layer.fallback_reason is None
    return layer, torch.rand(n_rows, layer.n_inputs, dtype=torch.float64) * 2


def assert_as_qiskit(circuit, source=None, readouts=None, **options):
    """States with their global phase, readouts, and a derivative along a random direction."""
    layer, x = layer_and_rows(circuit if source is None else source, **options)
    readouts = readouts or options.get("observables") or z(circuit.num_qubits)

    def theirs(rows):
        states = [Statevector(bound(circuit, layer, row)) for row in rows]
        return states, torch.stack([expectations(state, readouts) for state in states])

    states, wanted = theirs(x)
    np.testing.assert_allclose(layer.states(x), [s.reverse_qargs().data for s in states], atol=1e-7)
    assert_close(values := layer(x.requires_grad_()), wanted, atol=1e-7, rtol=0)
    sources = [x, *layer.parameters()]
    steps = [torch.randn_like(own) * 1e-5 for own in sources]
    grads = torch.autograd.grad(values.sum(), sources)
    ends = []
    for times in (1, -2):
        for own, step in zip(sources, steps, strict=True):
            own.data += times * step
        ends.append(theirs(x)[1].sum())
    slope = sum((grad * step).sum() for grad, step in zip(grads, steps, strict=True))
    assert_close(slope, (ends[0] - ends[1]) / 2, atol=1e-10, rtol=1e-4)
    return layer


def variational(n_qubits=3, ansatz=library.real_amplitudes):
    return library.zz_feature_map(n_qubits).compose(ansatz(n_qubits, reps=2))


@pytest.mark.parametrize("ansatz", [library.real_amplitudes, library.efficient_su2])
def test_library_circuits_agree_with_qiskits_state_vector(ansatz):
    assert_as_qiskit(variational(4, ansatz))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_older_library_classes_agree_too():
    assert_as_qiskit(library.ZZFeatureMap(3).compose(library.EfficientSU2(3, reps=1)))


def test_every_standard_gate_agrees_in_phase_too():
    x, w, rng = ParameterVector("x", 4), ParameterVector("w", 5), random.Random(0)
    circuit = QuantumCircuit(4)
    for qubit in range(4):
        circuit.u(x[qubit], 0.4, 1.0, qubit)
    for gate in STANDARD.values():
        own = gate.base_class(*rng.sample([*w], len(gate.params)))
        circuit.append(own, rng.sample(range(4), gate.num_qubits))
    assert_as_qiskit(circuit)


ANGLES = [
    lambda x, w: w,
    lambda x, w: x,
    lambda x, w: 0.7,
    lambda x, w: (np.pi - x) * w - 1,
    lambda x, w: x**2 / 3,
    lambda x, w: (x * w).arctan() + w.cos(),
    lambda x, w: w / (1 + x.exp()),
]


def random_circuit(seed):
    rng, x, w = random.Random(seed), ParameterVector("x", 3), ParameterVector("w", 12)

    def angle():
        return rng.choice(ANGLES)(rng.choice(x), rng.choice(w))

    def block(circuit, n_gates):
        circuit.global_phase = angle()
        for gate in rng.choices(
            [own for own in STANDARD.values() if own.num_qubits <= min(circuit.num_qubits, 2)],
            k=n_gates,
        ):
            own = gate.base_class(*(angle() for _ in gate.params))
            circuit.append(own, rng.sample(circuit.qubits, gate.num_qubits))
        return circuit

    circuit = QuantumCircuit(QuantumRegister(1, "b"), QuantumRegister(3, "a"))
    for qubit in range(4):
        circuit.ry(x[qubit % 3] + w[qubit], qubit)
    circuit.barrier()
    block(circuit, 4)
    # Its name is that of a standard gate, which it is not.
    own = block(QuantumCircuit(rng.randint(1, 2), name="swap"), 2).to_gate()
    own.name = rng.choice(["mine", "swap"]) if seed % 4 == 0 else "mine"
    own = [
        lambda: own,
        lambda: own.inverse(annotated=rng.random() < 0.5),
        lambda: own.control(1, ctrl_state=rng.randrange(2), annotated=False),
        lambda: own.control(2, ctrl_state=rng.randrange(4), annotated=True),
    ][seed % 4]()
    circuit.append(own, rng.sample(range(4), own.num_qubits))
    labels = ["".join(rng.choices("IXYZ", k=4)) for _ in range(3)]
    return circuit, [SparsePauliOp(labels, [0.5, -1, 2]), *z(4, [rng.randrange(4)])]


@pytest.mark.parametrize("seed", range(12))
def test_random_circuits_agree_with_qiskit(seed):
    circuit, observables = random_circuit(seed)
    assert_as_qiskit(circuit, observables=observables)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_matrices_cliffords_and_evolutions_are_spelt_out():
    circuit, time = library.z_feature_map(3, reps=1), Parameter("t")
    circuit.unitary(library.RXXGate(0.3).to_matrix() * 1j, [2, 0])
    circuit.append(random_clifford(2, seed=0), [1, 2])
    circuit.append(library.PauliEvolutionGate(SparsePauliOp("XY"), time), [0, 1])
    circuit.mcry(time, [0, 1], 2)
    circuit.append(library.QFTGate(3), range(3))
    layer, x = layer_and_rows(circuit)
    assert_close(layer(x[0]), expectations(Statevector(bound(circuit, layer, x[0])), z(3)))


@pytest.mark.parametrize("spelling", ["x[{}]", "x{}", "x_{}", "_x_{}_", "input{}"])
def test_the_tenth_input_comes_after_the_second(spelling):
    circuit = QuantumCircuit(12)
    for k in range(12):
        circuit.ry(Parameter(spelling.format(k)), k)
    layer, x = layer_and_rows(circuit)
    assert_close(layer(x), x.cos())


def test_inputs_can_be_chosen_and_need_not_be_one_a_qubit():
    a, pi, w = ParameterVector("a", 2), Parameter("pi"), Parameter("not a name")
    circuit = QuantumCircuit(2)
    circuit.ry(a[0] + 2 * a[1] + 3 * pi + w, 1)
    with pytest.raises(InputError, match=r"not clear.*a, not a name, pi.*circuit_inputs"):
        load_circuit(circuit)
    for chosen in ([pi, a], ["pi", "a"], ["pi", "a[0]", a[1]]):
        layer, x = layer_and_rows(circuit, circuit_inputs=chosen)
        angles = x @ torch.tensor([3.0, 1, 2]).double() + layer.weights
        assert_close(layer(x), torch.stack([angles * 0, angles], 1).cos())


def test_final_measurements_choose_the_readouts_in_the_order_of_their_bits():
    measured = variational()
    measured.add_register(ClassicalRegister(2))
    measured.barrier()
    measured.measure([0, 2], [1, 0])
    assert_as_qiskit(variational(), measured, z(3, [2, 0]))
    assert_as_qiskit(variational(), measured, [SparsePauliOp("XIY")], observables="XIY")
    layer, x = layer_and_rows(measured, observables="probabilities")
    wanted = Statevector(bound(variational(), layer, x[0])).probabilities([2, 0])
    np.testing.assert_allclose(layer(x[0]).detach(), wanted, atol=1e-9)


def branching():
    """Its state is the sum over results, which Aer's samples approach."""
    circuit, w = library.zz_feature_map(3, reps=1), ParameterVector("w", 6)
    circuit.add_register(bits := ClassicalRegister(2, "c"))
    circuit.ry(w[0], range(3))
    circuit.measure([0, 1], bits)
    with circuit.if_test((bits[0], 1)) as otherwise:
        circuit.rx(w[1] + 1, 2)
        with circuit.if_test(expr.logic_not(bits[1])):
            circuit.cx(2, 0)
    with otherwise:
        circuit.h(2)
    circuit.reset(1)
    with circuit.if_test((bits, 2)):
        circuit.ry(w[2] + 2, 1)
    with circuit.switch(bits) as case:
        with case(0, 3):
            circuit.rxx(w[3] + 1, 1, 2)
        with case(case.DEFAULT):
            circuit.ry(w[4] - 1, 0)
    with circuit.for_loop(range(1, 3)) as k:
        circuit.ry(k * w[5], 2)
    return circuit


def test_conditions_resets_and_loops_agree_with_aer():
    observables = [*z(3), SparsePauliOp("XYI"), SparsePauliOp("XIX")]
    layer, x = layer_and_rows(circuit := branching(), observables=observables)
    sampled = bound(circuit, layer, x[0])
    sampled.save_density_matrix()
    aer = AerSimulator(method="statevector", shot_branching_enable=False, seed_simulator=0)
    state = DensityMatrix(aer.run(sampled, shots=5000).result().data()["density_matrix"])
    assert_close(layer(x[0]), expectations(state, observables), atol=0.03, rtol=0)
    on_pennylane = load_circuit(circuit, observables=observables, device_name="default.qubit")
    on_pennylane.double().load_state_dict(layer.state_dict())
    assert_close(layer(x), on_pennylane(x))


def test_a_bit_measured_before_its_qubit_is_reused_is_read_out():
    circuit, x = QuantumCircuit(1, 2), ParameterVector("x", 2)
    for k in range(2):
        circuit.reset(0)
        circuit.ry(x[k], 0)
        circuit.measure(0, k)
    layer, rows = layer_and_rows(circuit)
    assert_close(layer(rows), rows.cos())
    layer, _ = layer_and_rows(circuit, observables="probabilities")
    low, high = torch.stack([(rows[0] / 2).cos(), (rows[0] / 2).sin()], 1) ** 2
    assert_close(layer(rows[0]), torch.kron(high, low))


def test_an_exported_file_gives_the_layer_that_its_circuit_gives(tmp_path):
    (path := tmp_path / "mine.qasm").write_text(qasm3.dumps(variational(4)), "utf-8-sig")
    (ours, x), (theirs, _) = layer_and_rows(str(path)), layer_and_rows(variational(4))
    path.unlink()
    assert_close(pickle.loads(pickle.dumps(ours))(x), theirs(x))


PROGRAM = """
OPENQASM 3.0;
include "stdgates.inc";
const int n = 3;
input array[float[64], n] x;
input float w;
input float unused;
qubit[n] q;
gate turn(theta, alpha, idle) a { ry(theta) a; rz(alpha) a; gphase(alpha); }
for int i in [0:n - 1] { turn(x[i], w * (i + 1), 0) q[i]; }
for int i in {0, 2} { cx q[i], q[(i + 1) % n]; }
negctrl @ inv @ turn(w, x[-1], 1) q[0], q[2];
ctrl @ gphase(w) q[1];
h q;
rx(arctan(x[0] ** 2) + sqrt(2) * pi / 2**2) q[1];
"""


def test_a_written_program_means_what_the_language_says():
    circuit, x, w = QuantumCircuit(3), ParameterVector("x", 3), Parameter("w")
    for i in range(3):
        circuit.ry(x[i], i)
        circuit.rz(w * (i + 1), i)
    circuit.global_phase = 6 * w
    circuit.cx([0, 2], [1, 0])
    circuit.x(0)
    circuit.p(-x[2], 0)
    circuit.crz(-x[2], 0, 2)
    circuit.cry(-w, 0, 2)
    circuit.x(0)
    circuit.p(w, 1)
    circuit.h(range(3))
    circuit.rx((x[0] ** 2).arctan() + 2**0.5 * np.pi / 4, 1)
    assert_as_qiskit(circuit, from_qiskit(PROGRAM.replace("input float unused;", "")))
    assert from_qiskit(PROGRAM).weight_names == ("unused", "w")


HEADER = 'OPENQASM 3.0;\ninclude "stdgates.inc";\ninput float x;\nqubit[2] q;\nbit c;\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no statement"),
        (HEADER + "ry(x) q[0]\nh q[1];", "not valid OpenQASM 3: line 7"),
        (HEADER + "ry(x) q[0]; `", "not valid OpenQASM 3.*6"),
        (HEADER + "turn(x) q[0];", "gate 'turn' is not defined"),
        (HEADER + "ry(x) q[2];", "cannot import.*range"),
        (HEADER + "ry(floor(x)) q;", r"floor\(_x\) cannot be part"),
        (HEADER + "ry(x ** (1/2)) q;", "1 / 2 would be 0.*1.0 / 2"),
        (HEADER + "for int i in [0:1000000] { h q; }", "Line 6: loops"),
        (HEADER + "ry(x) q; while (c) { h q; }", "while_loop has no fixed number"),
        (HEADER + "ry(x) q; c = measure q[0]; if (c) { reset q[1]; }", "under a condition"),
        ('OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[1];', "OpenQASM 2 has no inputs"),
        ("qubit q; U(1, 2, 3) q;", "no parameters"),
        (HEADER + "input float y; ry(x + y) q;", "not clear"),
    ],
)
def test_a_faulty_program_is_refused_with_its_cause(text, message, tmp_path, capsys):
    (path := tmp_path / "bad.qasm").write_text(text)
    with pytest.raises(InputError, match=f"bad.qasm: .*{message}"):
        load_circuit(str(path))
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_qubits": 8}, "Set n_qubits: 3"),
        ({"weight_shapes": {"w": 9}}, "Remove weight_shapes"),
        ({"circuit_inputs": "thetas"}, 'no parameter "thetas"'),
        ({"circuit_inputs": ["x", "x[0]"]}, "each named once"),
        ({"observables": ["ZI"]}, '"IIZ" for qubit 0'),
        ({"observables": SparsePauliOp("ZII", 1j)}, "must be real"),
        ({"observables": [3]}, "3 is no SparsePauliOp"),
        ({"observables": []}, "is empty"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        load_circuit(variational(), **options)


def test_a_gate_without_a_definition_is_refused():
    circuit = library.z_feature_map(2)
    circuit.append(Gate("h", 1, []), [0])
    with pytest.raises(InputError, match='"h" cannot be written as gates'):
        load_circuit(circuit)


FILE = """
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qverdict.circuits import from_qiskit

def build(n_qubits=3, n_layers=1):
    return zz_feature_map(n_qubits).compose(real_amplitudes(n_qubits, reps=n_layers))

plain = build(3, 2)
chosen = from_qiskit(plain, observables=["IIZ", "IZI", "ZII"])
number = 3
"""


def test_a_file_may_hold_the_circuit_or_a_function_that_builds_it(tmp_path):
    (path := tmp_path / "mine.py").write_text(FILE)
    wanted, x = layer_and_rows(variational())
    for name in ("plain", "build", "chosen"):
        layer, _ = layer_and_rows(f"{path}:{name}")
        assert_close(pickle.loads(pickle.dumps(layer))(x), wanted(x))
    assert load_circuit(f"{path}:build", n_qubits=2, n_layers=4).weights.shape == (10,)
    with pytest.raises(InputError, match="not int"):
        load_circuit(f"{path}:number")


def test_a_missing_extra_is_refused_with_the_mend(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("import qiskit")
    (tmp_path / "mine.qasm").write_text(HEADER)
    monkeypatch.setitem(sys.modules, "qiskit", None)
    for source in ("mine.py:circuit", "mine.qasm"):
        with pytest.raises(InputError, match=r'pip install "\.\[qiskit\]"'):
            load_circuit(str(tmp_path / source))


def test_a_torch_layer_takes_a_qiskit_circuit():
    layer, x = TorchLayer(variational()).double(), torch.rand(2, 3).double()
    state = Statevector(variational().assign_parameters([*x[0].tolist(), *layer.weights.tolist()]))
    assert_close(layer(x)[0], expectations(state, z(3)))
    assert_close(pickle.loads(pickle.dumps(layer))(x, noise=Noise(0)), layer(x))
    assert layer.device_name == "qverdict"
    assert TorchLayer(from_qiskit(branching(), observables="ZZZ"))(x.float()).shape == (2, 1)
    with pytest.raises(InputError, match=r"takes 3 inputs: x\[0\]"):
        layer(torch.zeros(2, 4))


def test_the_separable_twin_of_a_qiskit_circuit_has_a_product_state():
    layer, x = layer_and_rows(variational(2), entangling=False)
    np.testing.assert_allclose(np.linalg.det(layer.states(x).reshape(-1, 2, 2)), 0, atol=1e-12)


def test_phase_gates_keep_their_gradient_on_default_mixed():
    layer, x = layer_and_rows(variational(2))
    mixed = load_circuit(variational(2), device_name="default.mixed").double()
    mixed.load_state_dict(layer.state_dict())
    assert_close(*(torch.autograd.grad(own(x.requires_grad_()).sum(), x) for own in (mixed, layer)))


def test_a_parameter_or_vector_stands_for_itself_and_not_for_its_namesakes():
    first, second = ParameterVector("theta", 3), ParameterVector("theta2", 2)
    a, a1, circuit = Parameter("a"), Parameter("a1"), QuantumCircuit(1)
    for angle in (*first[:2], *second, a, a1):
        circuit.ry(angle, 0)
    assert from_qiskit(circuit, inputs=first).input_names == ("theta[0]", "theta[1]")
    assert from_qiskit(circuit, inputs=[a, second]).input_names == ("a", "theta2[0]", "theta2[1]")


def test_functions_are_read_as_qiskit_writes_them_and_in_phases_too():
    circuit, x = QuantumCircuit(1), [Parameter("x0"), Parameter("x1")]
    circuit.ry(x[0].arctan() + abs(x[1]) + x[0].sin().arcsin() + x[1].cos().arccos() / 3, 0)
    assert_as_qiskit(circuit, from_qiskit(qasm3.dumps(circuit)))
    x = ParameterVector("x", 2)
    circuit = QuantumCircuit(1, global_phase=x[0].sin())
    circuit.ry(x[1], 0)
    text = 'include "stdgates.inc"; input array[float, 2] x; qubit q;'
    assert_as_qiskit(circuit, from_qiskit(f"{text} gphase(sin(x[0])); ry(x[3 / 2]) q;"))
