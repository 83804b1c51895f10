"""Metrics of many resamples at once.

A resample is a count per group, so rows are sorted once and then only weighted. The kernels
carry `LANES` resamples side by side in SIMD lanes, and only that many exist at a time.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qverdict.arrays import Flags, Floats, Ints
from qverdict.compiling import kernel
from qverdict.metrics import ECE_BINS, log_losses, sigmoid, softmax

LANES = 64  # a group's counts fill one cache line

# Groups x LANES. A byte is ample: a group is drawn even 20 times with a chance under 1e-18.
Counts = NDArray[np.uint8]


def resample_counts(n_groups: int, n_resamples: int, seed: int) -> Iterator[Counts]:
    """Blocks of counts. The first lane of all is the sample itself, and spare lanes are empty."""
    rng = np.random.default_rng(seed)
    for first in range(0, n_resamples + 1, LANES):
        lanes = np.zeros((LANES, n_groups), dtype=np.uint8)
        for lane in range(min(LANES, n_resamples + 1 - first)):
            if first + lane == 0:
                lanes[lane] = 1
            else:
                lanes[lane] = np.bincount(rng.integers(n_groups, size=n_groups), minlength=n_groups)
        yield np.ascontiguousarray(lanes.T)


class Ranking(NamedTuple):
    """Rows by falling score."""

    groups: NDArray[np.uint32]
    positive: Flags
    ends_tie: Flags

    @classmethod
    def of(cls, labels: Ints, scores: Floats, groups: Ints) -> Self:
        order = np.argsort(-scores)
        return cls(groups[order].astype(np.uint32), labels[order] == 1, _ends_tie(scores[order]))

    def score(self, counts: Counts) -> Floats:
        """ROC AUC and average precision x lanes; NaN in a lane that lacks either class."""
        return _score_ranking(*self, counts)


class Forecast(NamedTuple):
    """Rows by rising probability."""

    groups: NDArray[np.uint32]
    errors: Floats
    squares: Floats
    losses: Floats
    ends_tie: Flags

    @classmethod
    def of(cls, labels: Ints, logits: Floats, groups: Ints) -> Self:
        """Of several classes, the errors are those of each row's likeliest."""
        if logits.ndim == 2:
            right, sureness = softmax.top_label(labels, logits)
            squares, losses = (
                softmax.squared_errors(labels, logits),
                softmax.surprises(labels, logits),
            )
            order = np.argsort(sureness)
        else:
            right, sureness, order = labels, sigmoid(logits), np.argsort(logits)
            squares, losses = np.square(sureness - labels), log_losses(labels, logits)
        errors, ends = (sureness - right)[order], _ends_tie(sureness[order])
        return cls(groups[order].astype(np.uint32), errors, squares[order], losses[order], ends)

    def score(self, counts: Counts) -> Floats:
        """NLL, Brier and ECE x lanes."""
        return _score_forecast(*self, counts, ECE_BINS)


def warm_up() -> None:
    """Load the kernels, on this thread alone."""
    labels, counts = np.arange(2), np.ones((2, LANES), dtype=np.uint8)
    Ranking.of(labels, np.zeros(2), labels).score(counts)
    Forecast.of(labels, np.zeros(2), labels).score(counts)


def _ends_tie(ordered: Floats) -> Flags:
    return np.append(ordered[1:] != ordered[:-1], True)


@kernel(error_model="numpy")
def _score_ranking(groups: Ints, positive: Flags, ends_tie: Flags, counts: Counts) -> Floats:
    # Weights of the rows above the current tie, and of those in it.
    hits, misses, tied_hits, tied_misses, inversions, precisions = np.zeros((6, LANES))
    for row in range(groups.size):
        weights = counts[groups[row]]
        is_hit = np.float64(positive[row])
        for lane in range(LANES):
            tied_hits[lane] += weights[lane] * is_hit
            tied_misses[lane] += weights[lane] * (1 - is_hit)
        if ends_tie[row]:
            for lane in range(LANES):
                inversions[lane] += tied_hits[lane] * (misses[lane] + tied_misses[lane] / 2)
                hits[lane] += tied_hits[lane]
                misses[lane] += tied_misses[lane]
                precisions[lane] += tied_hits[lane] * hits[lane] / max(hits[lane] + misses[lane], 1)
                tied_hits[lane] = tied_misses[lane] = 0
    scores = np.full((2, LANES), np.nan)
    for lane in range(LANES):
        pairs = hits[lane] * misses[lane]
        if pairs > 0:
            scores[0, lane] = 1 - inversions[lane] / pairs
            scores[1, lane] = precisions[lane] / hits[lane]
    return scores


@kernel(error_model="numpy")
def _score_forecast(
    groups: Ints,
    errors: Floats,
    squares: Floats,
    losses: Floats,
    ends_tie: Flags,
    counts: Counts,
    n_bins: int,
) -> Floats:
    # `edge` is the most rows that a lane can have seen while the next is still in the open bin.
    edge = np.zeros(LANES, np.int32)
    total, seen = np.zeros(LANES, np.int32), np.zeros(LANES, np.int32)
    scores, gap = np.zeros((3, LANES)), np.zeros(LANES)
    for group in groups:
        for lane in range(LANES):
            total[lane] += counts[group, lane]
    for lane in range(LANES):
        edge[lane] = max(total[lane] - 1, 1) // n_bins
    for row in range(groups.size):
        group, error, square, loss = groups[row], errors[row], squares[row], losses[row]
        past = np.int32(0)  # Negative if any lane is past its edge.
        for lane in range(LANES):
            seen[lane] += counts[group, lane]
            past |= np.int32(edge[lane] - seen[lane])
        for lane in range(LANES):
            weight = np.float64(counts[group, lane])
            scores[0, lane] += weight * loss
            scores[1, lane] += weight * square
            gap[lane] += weight * error
        if past < 0 and ends_tie[row]:
            for lane in range(LANES):
                if seen[lane] > edge[lane]:  # Close the bin, as `equal_count_bins` has it.
                    scores[2, lane] += abs(gap[lane])
                    gap[lane], ranks = 0, max(total[lane] - 1, 1)
                    after = (n_bins * seen[lane] - 1) // ranks + 1
                    edge[lane] = after * ranks // n_bins if after < n_bins else total[lane]
    for lane in range(LANES):
        scores[2, lane] += abs(gap[lane])
        for metric in range(3):
            scores[metric, lane] /= total[lane]
    return scores
