import numpy as np
import pytest
import torch
from scipy.special import expit

from qverdict.config.settings import Constraint
from qverdict.errors import InputError
from qverdict.evaluate.constraints import check_constraints, score_constraints
from qverdict.models import HybridBinaryClassifier

UP, DOWN = ({"monotone": "a", "direction": direction} for direction in ("up", "down"))


def checked(*constraints):
    return [Constraint(dataset="toy", **each) for each in constraints]


def rates(run, rows, *constraints):
    return [each["violation_rate"] for each in score_constraints(run, rows, checked(*constraints))]


def test_a_rising_model_keeps_up_and_breaks_down(planted_run, raw_rows):
    run = planted_run(lambda x: x[:, 0] - x[:, 1])
    assert rates(run, raw_rows, UP, DOWN) == [0, 1]


def test_a_planted_dip_is_caught_in_the_rows_that_have_it(planted_run, raw_rows):
    # The logit is 1 but for a dip to 0 in the middle of a's range, and only in red rows.
    run = planted_run(lambda x: 1 - x[:, 5] * (x[:, 0].abs() < 0.3), calibrator=(2, 0))
    red, size = (raw_rows["colour"] == "red").mean(), expit(2) - 0.5
    assert score_constraints(run, raw_rows, checked(UP)) == [
        {
            "constraint": "monotone up in a",
            "violation_rate": pytest.approx(red),
            "mean_violation": pytest.approx(red * size),
            "max_violation": pytest.approx(size),
        }
    ]


def test_a_feature_that_is_constant_in_the_test_rows_is_still_swept(planted_run, raw_rows):
    assert rates(planted_run(lambda x: -x[:, 0]), raw_rows.assign(a=0.0), UP, DOWN) == [1, 0]


def test_a_flip_is_in_raw_units(planted_run, raw_rows):
    mean, deviation = raw_rows["a"].mean(), raw_rows["a"].std(ddof=0)
    even_in_raw = planted_run(lambda x: (x[:, 0] * deviation + mean).abs() / 5)
    even_in_scaled = planted_run(lambda x: x[:, 0].abs())
    assert rates(even_in_raw, raw_rows, {"flip": ["a"]}) == [0]
    assert rates(even_in_scaled, raw_rows, {"flip": ["a"]}) == [1]
    assert rates(even_in_scaled, raw_rows.assign(a=np.nan), {"flip": ["a"]}) == [1]


def test_a_swap_tells_a_sum_from_a_difference_and_leaves_the_rows_alone(planted_run, raw_rows):
    before, swap = raw_rows.copy(), {"swap": ["a", "b"]}
    assert rates(planted_run(lambda x: x[:, 0] + x[:, 1]), raw_rows, swap) == [0]
    assert rates(planted_run(lambda x: x[:, 0] - x[:, 1]), raw_rows, swap)[0] > 0.99
    assert raw_rows.equals(before)


def test_shot_noise_is_not_a_violation(planted_run, raw_rows):
    def run(shots):
        model = HybridBinaryClassifier(6, 2, 1, init_seed=0, shots=shots)
        with torch.no_grad():
            model.encoder.weight.mul_(0.1)
        return planted_run(model)

    sampled, rows = run(10), raw_rows[:50]
    assert score_constraints(sampled, rows, checked(UP)) == score_constraints(
        run(None), rows, checked(UP)
    )
    assert sampled.learner.module.quantum.shots == 10


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        ({"flip": ["a", "konstant"]}, 'on toy: there is no feature "konstant". Did you mean'),
        ({"monotone": "colour", "direction": "up"}, '"colour" holds categories'),
        ({"swap": ["a", "a"]}, "named twice"),
    ],
)
def test_a_constraint_that_cannot_be_scored_is_named(raw_rows, constraint, message):
    with pytest.raises(InputError, match=message):
        check_constraints(raw_rows, checked(UP, constraint), "toy")
