import numpy as np
import pandas as pd
import pytest
import torch

from qverdict.learners import FittedRun
from qverdict.learners.networks import OwnModule
from qverdict.metrics import Calibrator
from qverdict.splits.preprocessing import Preprocessor
from qverdict.tasks.binary import Cut


class Formula(torch.nn.Module):
    """A planted model, which remembers the rows that it was given."""

    def __init__(self, formula):
        super().__init__()
        self.formula, self.seen = formula, []

    def forward(self, inputs):
        self.seen.append(inputs.numpy().copy())
        return self.formula(inputs)


@pytest.fixture
def raw_rows():
    """Inputs 0 and 1 are a and b, 2 is constant, and 3 to 5 are the colours."""
    rng = np.random.default_rng(0)
    a = rng.normal(5, 2, 2000)
    colours = rng.choice(["blue", "green", "red"], a.size, p=[0.2, 0.5, 0.3])
    return pd.DataFrame({"a": a, "b": rng.permutation(a), "constant": 3.0, "colour": colours})


@pytest.fixture
def planted_run(raw_rows):
    """Wraps a module, or a formula of the scaled inputs, as a run trained on `raw_rows`."""

    def make(model, calibrator=(1.0, 0.0), cut=0.0):
        module = model if isinstance(model, torch.nn.Module) else Formula(model)
        preprocessor = Preprocessor.fit(raw_rows, "standard")
        learner = OwnModule(module, len(preprocessor.columns))
        return FittedRun(preprocessor, "module", learner, Cut(cut, Calibrator(*calibrator)), seed=0)

    return make
