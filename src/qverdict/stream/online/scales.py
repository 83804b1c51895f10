"""Under the fair protocol, where each layer starts and how far it steps.

Adam moves every weight by about the same amount, so a unit with d inputs moves d times as far, and
its noise grows as the root of d. At one rate for all, an encoder's angles soon stick at the ends of
their range. Each layer's rate is therefore divided by that root, in hybrids and controls alike.
"""

import math
from typing import NamedTuple

from qverdict.models import Hybrid


class Scales(NamedTuple):
    """The defaults are as published. The first two are divided by the root of the inputs."""

    step: float | None = None  # multiplies the rate
    start: float | None = None  # the deviation of new weights
    bias: float = 0.0  # that of new biases; at 0 a readout is flat, and a tanh network is odd


PUBLISHED = Scales()
TANH, RELU, HEAD = Scales(step=4.0, bias=1.0), Scales(step=4.0), Scales(step=1.5)
_ANGLE_STEP, _ANGLE_START, _ANGLE_BIAS = 2.0, 0.1, 0.45  # in radians
_SETTLING = 1000  # instances


def encoder_scales(hybrid: Hybrid) -> Scales:
    """Scaled by how fast the encoder's sums turn the state."""
    config = hybrid.config
    slope = math.pi if config["encoder_activation"] == "tanh" else math.pi / 4
    slope *= {
        "reuploading": math.sqrt(config["n_layers"]),
        "iqp": 2.0,  # products of angles turn it too
        "amplitude": 1 / math.pi,  # normalised, so nothing wraps around
    }.get(config["encoding_type"], 1.0)
    return Scales(_ANGLE_STEP / slope, _ANGLE_START / slope, _ANGLE_BIAS / slope)


def settling(n_steps: int) -> float:
    """Multiplies the rate: 1.5 at first, and never under 0.5, so that drift is still followed."""
    return 0.5 + _SETTLING / (_SETTLING + n_steps)
