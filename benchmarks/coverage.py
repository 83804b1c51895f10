"""How often the 95% bootstrap intervals of `calibration_tables` hold the true value.

The simulated models are fixed, so the only error is that of sampling test rows, which is all
that the intervals claim. A logit is SEPARATION x (label - 1/2) plus standard normal noise, so the
true ROC AUC and Brier score are known.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm

from benchmarks.harness import SMOKE, table
from qverdict.evaluate.calibration import calibrate, calibration_tables
from qverdict.metrics import sigmoid
from qverdict.splits.groups import assign_folds

N_STUDIES = 3 if SMOKE else 400
N_SPLITS = 5
SEPARATION = {"hybrid": 1.5, "control": 1.2}
# The share of a logit's noise variance that belongs to the row; the rest is new in each run.
ROW_SHARE = 0.8


class Design(NamedTuple):
    name: str
    n_units: int = 1000
    prevalence: float = 0.1
    n_repeats: int = 1
    most_copies: int = 1
    resample_groups: bool = True


DESIGNS = [
    Design("1,000 rows, 10% positive"),
    Design("the same, 3 repeats", n_repeats=3),
    Design("each row 1 to 4 times", most_copies=4),
    Design("the same, copies treated as independent", most_copies=4, resample_groups=False),
    Design("1,000 rows, 3% positive", prevalence=0.03),
]


def truth(model: str) -> np.ndarray:
    """ROC AUC and Brier score. By symmetry, the latter is the same in both classes."""
    gap = SEPARATION[model]
    return np.array([norm.cdf(gap / np.sqrt(2)), norm.expect(lambda z: sigmoid(z - gap / 2) ** 2)])


def simulate(design: Design, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """One study's predictions, and each row's group."""
    units = np.arange(design.n_units)
    groups = units.repeat(rng.integers(design.most_copies, size=units.size) + 1)
    unit_labels = rng.binomial(1, design.prevalence, units.size)
    labels, row_noise = unit_labels[groups], rng.normal(size=units.size)
    runs = []
    for repeat in range(design.n_repeats):
        folds = assign_folds(unit_labels, units, N_SPLITS, int(rng.integers(2**31)))[groups]
        for model, gap in SEPARATION.items():
            noise = rng.normal(np.sqrt(ROW_SHARE) * row_noise, np.sqrt(1 - ROW_SHARE))[groups]
            run = {"model": model, "repeat": repeat, "seed_index": 0, "row": np.arange(groups.size)}
            run |= {"label": labels, "logit": gap * (labels - 0.5) + noise}
            for split, turn in ("test", 0), ("validation", 1):
                fold = repeat * N_SPLITS + (folds + turn) % N_SPLITS
                runs.append(pd.DataFrame(run | {"split": split, "fold": fold}))
    return pd.concat(runs), groups


def covered(design: Design, seed: int, true_values: np.ndarray) -> np.ndarray:
    """For one study, (the hybrid, its difference from the control) x (ROC AUC, Brier)."""
    predictions, groups = simulate(design, np.random.default_rng(seed))
    settings = {
        "base_rates": dict.fromkeys(range(design.n_repeats * N_SPLITS), design.prevalence),
        "groups": groups if design.resample_groups else np.arange(groups.size),
        "seed": N_STUDIES + seed,
    }
    resamples = {
        name: calibrate(rows, **settings)[0] for name, rows in predictions.groupby("model")
    }
    scores, differences = calibration_tables(resamples, [("hybrid", "control")])
    raw = pd.concat([scores, differences]).query("model == 'hybrid' and method == 'raw'")
    low, high = (raw[[f"roc_auc_{end}", f"brier_{end}"]].to_numpy() for end in ("low", "high"))
    return (low <= true_values) & (true_values <= high)


def main() -> None:
    true_values = np.array([truth("hybrid"), truth("hybrid") - truth("control")])
    error = np.sqrt(0.95 * 0.05 / N_STUDIES)
    print(f"{N_STUDIES} studies a row; the standard error of a true 95% is {error:.1%}.")
    row = table("design", "ROC AUC", "Brier", "ROC AUC difference", "Brier difference")
    for design in DESIGNS:
        rates = np.mean([covered(design, seed, true_values) for seed in range(N_STUDIES)], axis=0)
        row(design.name, *(f"{rate:.1%}" for rate in rates.flat))


if __name__ == "__main__":
    main()
