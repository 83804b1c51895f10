import numpy as np
import pennylane as qml
import pytest
import torch
from pydantic import TypeAdapter, ValidationError

from qverdict.config.generated import Generated
from qverdict.generated import generate

FAMILIES = ["circuit", "linearly_separable", "hidden_manifold", "two_curves"]


def made(family, **given):
    settings = TypeAdapter(Generated).validate_python({"family": family, **given})
    table = generate(**settings.model_dump())
    return table.drop(columns="y").to_numpy(), table["y"].to_numpy()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_table_depends_on_its_seed_alone_and_leaves_the_global_ones_alone(family):
    before = torch.get_rng_state()
    X, y = made(family, n_rows=200, n_features=3)
    assert torch.equal(torch.get_rng_state(), before)
    assert X.shape == (200, 3)
    assert 0.4 < y.mean() < 0.6
    np.testing.assert_equal(made(family, n_rows=200, n_features=3), (X, y))
    assert not np.allclose(made(family, n_rows=200, n_features=3, seed=1)[0], X)


def test_circuit_labels_are_those_of_pennylane():
    X, y = made("circuit", n_rows=100, n_features=3, n_layers=2, input_scale=0.9, seed=5)
    rule = np.random.default_rng(5).spawn(2)[0]

    @qml.qnode(qml.device("default.qubit"))
    def teacher(weights):
        qml.AngleEmbedding(0.9 * X, range(3))
        for layer in weights:
            for wire in range(3):
                qml.CNOT([wire, (wire + 1) % 3])
            for wire in range(3):
                qml.Rot(*layer[wire], wire)
        return [qml.expval(qml.Z(wire)) for wire in range(3)]

    scores = np.transpose(teacher(rule.normal(size=(2, 3, 3)))) @ rule.normal(size=3)
    np.testing.assert_equal(y, scores > np.median(scores))


def test_separable_rows_keep_their_margin():
    X, y = made("linearly_separable", n_features=10, margin=0.2)
    assert (X.sum(axis=1) * (2 * y - 1)).min() > 2
    assert len(X) == 300
    assert np.abs(X).max() < 1


def test_a_margin_that_no_row_would_pass_is_refused():
    with pytest.raises(ValidationError, match=r"at most 0\.27"):
        made("linearly_separable", n_features=10, margin=0.9)


def test_the_hidden_manifold_has_its_dimension():
    X, _ = made("hidden_manifold", n_features=8, n_latent=3)
    angles = np.arctanh(X)
    assert np.linalg.matrix_rank(angles - angles.mean(axis=0), tol=1e-6) == 3


def test_the_two_curves_lie_their_offset_apart():
    X, y = made("two_curves", n_rows=4000, n_features=2, degree=1, offset=0.5)
    assert X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("given", "message"),
    [({"family": "circle"}, 'Did you mean "circuit"'), ("circuit", "name a family")],
)
def test_a_wrong_family_is_named(given, message):
    with pytest.raises(ValidationError, match=message):
        TypeAdapter(Generated).validate_python(given)
