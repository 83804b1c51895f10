"""Which types a stored scikit-learn model may build, beyond those that skops trusts."""

import re
from collections.abc import Sequence

from qverdict.errors import InputError

# What scikit-learn's classifiers are made of. Each only holds numbers or computes with them.
_PARTS = re.compile(
    r"""numpy\.dtype
    |sklearn\.(
        tree\._tree\.Tree
        |ensemble\._hist_gradient_boosting\.(predictor\.TreePredictor|binning\._BinMapper)
        |_loss\.(loss|link|_loss)\.[A-Z]\w+
        |linear_model\._sgd_fast\.[A-Z]\w+
        |neighbors\._(kd_tree\.KDTree|ball_tree\.BallTree)\d*
        |metrics\._dist_metrics\.[A-Z]\w+
        |neural_network\._stochastic_optimizers\.(Adam|SGD)Optimizer
        |gaussian_process\.(kernels\.[A-Z]\w+|_gpc\._BinaryGaussianProcessClassifierLaplace)
        |calibration\._(CalibratedClassifier|SigmoidCalibration|TemperatureScaling)
        |model_selection\._split\.[A-Z]\w+
        |metrics\._scorer\._(Scorer|PassthroughScorer)
        |metrics\._(classification|ranking|regression)\.(\w+_(score|loss|error)|matthews_corrcoef)
        |utils\._bunch\.Bunch
    )""",
    re.VERBOSE,
)


def trusted_types(needed: Sequence[str], trusted: Sequence[str]) -> list[str]:
    """All of `needed`, if each is a known part or lies under a name in `trusted` ("*" is all)."""
    vouched = tuple(f"{name}." for name in trusted)
    unknown = [n for n in needed if not (_PARTS.fullmatch(n) or f"{n}.".startswith(vouched))]
    if unknown and "*" not in trusted:
        raise InputError(
            f"Loading this model runs {', '.join(unknown)}. If you trust its source, load it with "
            f"trusted={unknown}."
        )
    return list(needed)
