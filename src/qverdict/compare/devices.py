"""The same verdicts on each of the study's noise models."""

from collections.abc import Callable, Iterable, Mapping

import pandas as pd

from qverdict.compare.comparisons import compare_family
from qverdict.compare.conditions import JUDGED
from qverdict.compare.evidence import Evidence
from qverdict.compare.scores import Cell, Scores
from qverdict.storage.records import Row


def on_devices(
    scores: Scores,
    plain: Mapping[Cell, Evidence],
    predictions: Iterable[tuple[Cell, pd.DataFrame]],
    weigh: Callable[[Cell, pd.DataFrame], Evidence],
) -> pd.DataFrame:
    """A row for each dataset, noise model and pair. A classical model keeps its `plain` score."""
    study, unadjusted = scores.study, {}
    classical = {cell: each for cell, each in plain.items() if cell[1] not in study.quantum}
    evidence = {name: dict(classical) for name in study.noise_models}
    for cell, rows in predictions:
        for name, tested in rows[rows["split"] == "test"].groupby("noise_model"):
            evidence[name][cell] = weigh(cell, tested)
            as_trained = tested.assign(predicted=tested["predicted_as_trained"])
            unadjusted[name, cell] = _score(weigh(cell, as_trained))
    table: list[Row] = []
    for name, found in evidence.items():
        families = study.in_families(study.device_pairs)
        for row in (row for pairs in families for row in compare_family(scores, found, pairs)):
            ours, theirs = ((str(row.dataset), model) for model in (row.model, row.against))
            if row.verdict:
                table.append(
                    {"dataset": row.dataset, "noise_model": name, "model": row.model}
                    | {"against": row.against, "model_score": _score(found[ours])}
                    | {"against_score": _score(found[theirs])}
                    | {"model_score_rule_kept": unadjusted.get((name, ours), _score(found[ours]))}
                    | {
                        "against_score_rule_kept": unadjusted.get(
                            (name, theirs), _score(found[theirs])
                        )
                    }
                    | {key: getattr(row, key) for key in JUDGED}
                )
    return pd.DataFrame(sorted(table, key=lambda row: list(scores.profiles).index(row["dataset"])))


def _score(evidence: Evidence) -> float:
    return float(evidence.by_row.scores.mean())
