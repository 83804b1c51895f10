import json

import pytest

from qverdict.evaluate.control import calibration_control


def test_the_control_gives_its_known_answer():
    record, metrics, reliability = calibration_control()
    assert json.loads(json.dumps(record))["temperature"] == 2.635
    assert metrics.round(6).to_numpy().tolist() == [
        ["raw", 0.812685, 0.74245, 0.658348, 0.194614, 0.129326],
        ["temperature", 0.812685, 0.74245, 0.522470, 0.174826, 0.013254],
    ]
    assert metrics["roc_auc"].nunique() == metrics["accuracy"].nunique() == 1
    gaps = (reliability["mean_probability"] - reliability["positive_rate"]).abs() * reliability["n"]
    ece = gaps.groupby(reliability["method"]).sum() / 20_000
    assert ece.tolist() == pytest.approx([0.129326, 0.013254], abs=5e-7)
