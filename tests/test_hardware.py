import json
import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
import yaml

from qverdict.errors import InputError
from qverdict.hardware import DeviceNoise

TIMES = {"one_qubit_time": 35e-9, "two_qubit_time": 300e-9}


def test_a_device_is_a_value_that_survives_yaml_json_and_pickle():
    text = "{one_qubit: [0.1, 0.2], t1: 120e-6, two_qubit_time: 300e-9, shots: 1000}"
    device = DeviceNoise.from_json(yaml.safe_load(text))
    same = DeviceNoise(one_qubit=np.array([0.1, 0.2]), t1=120e-6, two_qubit_time=3e-7, shots=1000)
    assert {device, pickle.loads(pickle.dumps(device))} == {same}
    assert DeviceNoise.from_json(json.loads(json.dumps(device.as_json()))) == same
    assert device != DeviceNoise(one_qubit=[0.1, 0.2])
    with pytest.raises(FrozenInstanceError):
        device.shots = 10


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"t1": 1e-4, "t2": 3e-4, **TIMES}, "twice its T1 of 0.0001. Lower t2 to 0.0002"),
        ({"t1": [2e-4, 1e-4], "t2": 3e-4, **TIMES}, "on qubit 1"),
        ({"two_qubit": 1.5}, "two_qubit must be a probability from 0 to 1"),
        ({"readout": [0.1, -0.1]}, r"readout\[1\] must be a probability"),
        ({"one_qubit": float("nan")}, "must be a probability"),
        ({"one_qubit": True}, "must be a probability"),
        ({"one_qubit": "1%"}, "such as 0.01 for 1%"),
        ({"one_qubit": []}, "empty list"),
        ({"t1": 0, **TIMES}, "above 0"),
        ({"t1": 1e-4, "one_qubit_time": -1}, "a time in seconds"),
        (TIMES, "one_qubit_time does nothing without t1. Give t1"),
        ({"t2": 1e-4}, "t2 does nothing without t1"),
        ({"t1": 1e-4}, "Give one_qubit_time and two_qubit_time"),
        ({"one_qubit": [0, 0], "readout": [0]}, "one_qubit has 2, readout has 1"),
        ({"shots": 0.5}, "whole number"),
        ({"model": "device.py:noise", "readout": 0.1}, "only shots goes with a model"),
        ({"model": "device.py"}, "file.py:name"),
        ({"model": 3}, "PennyLane or Qiskit Aer NoiseModel"),
        ({"read_out": 0.1}, 'Did you mean "readout"'),
    ],
)
def test_an_impossible_device_is_refused_with_the_mend(fields, message):
    with pytest.raises(InputError, match=message):
        DeviceNoise.from_json(fields)


def test_describing_a_device_loads_no_simulator():
    code = "import sys, qverdict.hardware; sys.exit(bool({'torch', 'pennylane'} & {*sys.modules}))"
    subprocess.run([sys.executable, "-c", code], check=True)
