"""How good probabilities are: proper scores and the expected calibration error."""

import numpy as np
from scipy.special import expit

from qverdict.arrays import Floats, Ints

ECE_BINS = 10


def sigmoid(logits: Floats | float) -> Floats:
    """Probabilities in float64, with no overflow for any logit.

    Parameters
    ----------
    logits
        Log odds.
    """
    return expit(np.asarray(logits, dtype=np.float64))


def brier(labels: Ints, probabilities: Floats) -> float:
    """The mean squared error of the probabilities.

    Parameters
    ----------
    labels
        0 or 1 for each row.
    probabilities
        That each row is positive.
    """
    errors = np.subtract(probabilities, labels, dtype=np.float64)
    return float(np.square(errors).mean())


def log_losses(labels: Ints, logits: Floats) -> Floats:
    """Each row's negative log-likelihood. Taken from logits, so it needs no clipping.

    Parameters
    ----------
    labels
        0 or 1 for each row.
    logits
        The log odds that each row is positive.
    """
    logits = np.asarray(logits, dtype=np.float64)
    return np.logaddexp(0, np.where(labels, -logits, logits))


def nll(labels: Ints, logits: Floats) -> float:
    """The mean negative log-likelihood, in nats.

    Parameters
    ----------
    labels
        0 or 1 for each row.
    logits
        The log odds that each row is positive.
    """
    return float(log_losses(labels, logits).mean())


def equal_count_bins(probabilities: Floats, n_bins: int = ECE_BINS) -> Ints:
    """Each row's bin between quantiles. Tied scores share the lowest bin that they reach.

    Parameters
    ----------
    probabilities
        That each row is positive.
    n_bins
        How many bins there are.
    """
    edges = np.sort(probabilities)[(len(probabilities) - 1) * np.arange(1, n_bins) // n_bins]
    return np.searchsorted(edges, probabilities)


def equal_width_bins(probabilities: Floats, n_bins: int) -> Ints:
    """Each row's bin among `n_bins` equal parts of 0 to 1, closed on the right.

    Parameters
    ----------
    probabilities
        That each row is positive.
    n_bins
        How many bins there are.
    """
    return np.searchsorted(np.arange(1, n_bins) / n_bins, probabilities)


def ece(labels: Ints, probabilities: Floats, bins: Ints | None = None) -> float:
    """The gap between mean probability and positive rate in each row's bin, averaged over rows.

    Parameters
    ----------
    labels
        0 or 1 for each row.
    probabilities
        That each row is positive.
    bins
        Each row's bin. By default, `ECE_BINS` bins of equal count.
    """
    bins = equal_count_bins(probabilities) if bins is None else bins
    gaps = np.bincount(bins, weights=np.subtract(probabilities, labels, dtype=np.float64))
    return float(np.abs(gaps).sum() / len(labels))
