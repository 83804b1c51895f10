"""Estimators that hold rows out by themselves, to choose settings or to stop early.

A synthetic row is made from real ones, so scoring either after training on the other rewards
memorising. Such an estimator never gets both sides of that in one set of rows.
"""

from typing import Any

import numpy as np
from sklearn.base import clone

from qverdict.splits.prepared import Rows

_DEFAULT_FOLDS = 5
_STOPS_ABOVE = 10_000  # rows, under histogram boosting's `early_stopping="auto"`


def fit_estimator(estimator: Any, train: Rows) -> Any:
    """The fitted estimator or, of a search, its winner fitted on all the training rows."""
    settings = estimator.get_params()
    if train.refold and {"estimator", "cv", "refit"} <= settings.keys():
        winner = clone(estimator.estimator).set_params(**_best_settings(estimator, train))
        return fit_estimator(winner, train)
    rows = slice(len(train.rows) if _holds_rows_out(settings, len(train.labels)) else None)
    # A copy, since an estimator may scale its rows in place and the next trial needs them.
    return estimator.fit(train.inputs[rows].copy(), train.labels[rows])


def _holds_rows_out(settings: dict[str, Any], n_rows: int) -> bool:
    own = {key.rpartition("__")[2]: value for key, value in settings.items()}
    # Gradient boosting has no `early_stopping`: there, `n_iter_no_change` switches it on.
    stops = own.get("early_stopping", bool(own.get("n_iter_no_change")))
    return "cv" in own or stops is True or (stops == "auto" and n_rows > _STOPS_ABOVE)


def _best_settings(search: Any, train: Rows) -> dict[str, Any]:
    """Let the search choose on our inner folds, which stand one below another in one table."""
    assert train.refold
    count = (
        search.cv if isinstance(search.cv, int) else getattr(search.cv, "n_splits", _DEFAULT_FOLDS)
    )
    parts = [rows for pair in train.refold(count) for rows in pair]
    # An inner fold that lacks a rare category is narrower, and columns of zeros change nothing.
    width = max(rows.inputs.shape[1] for rows in parts)
    inputs = np.vstack([np.pad(r.inputs, [(0, 0), (0, width - r.inputs.shape[1])]) for r in parts])
    places = np.split(np.arange(len(inputs)), np.cumsum([len(rows.labels) for rows in parts[:-1]]))
    trial = clone(search).set_params(
        cv=list(zip(places[::2], places[1::2], strict=True)), refit=False
    )
    results = trial.fit(inputs, np.concatenate([rows.labels for rows in parts])).cv_results_
    if callable(search.refit):
        return results["params"][search.refit(results)]
    if ranks := results.get(f"rank_test_{search.refit}", np.empty(0)).tolist():
        return results["params"][ranks.index(1)]
    return trial.best_params_
