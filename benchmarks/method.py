"""A study of the interval itself: how often it misses, how wide it is, and what it foretells.

`python -m benchmarks.method PART` runs one part: `errors`, `advice`, `plan`, `control` or `speed`
(the timed one).
"""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon

from benchmarks.harness import SMOKE, best_seconds, table
from benchmarks.simulated import simulate
from qverdict.compare.advice import Goal, advise, forecast
from qverdict.compare.evidence import Evidence, evidence_of
from qverdict.compare.plan import plan_dataset
from qverdict.config.protocol import Splitting
from qverdict.data import load_dataset
from qverdict.splits.splitters import Splitter
from qverdict.stats import Estimate, judge, wilcoxon_signed_rank
from qverdict.stats.rows import RowScores
from qverdict.stats.t_test import fold_mean

ALPHA, MARGIN, GAP = 0.05, 0.05, 0.07
CONTROL = {"family": "circuit", "n_rows": 600}

Pairs = tuple[tuple[str, str], ...]
MATCHED: Pairs = (("hybrid", "control"),)
REAL = (*MATCHED, ("hybrid", "logistic"))
TWINS, UNSTABLE = (("linear twin", "linear"),), (("random network", "linear"),)
CHEAP = (*TWINS, *UNSTABLE, ("tree", "linear"))
UNRELATED = (("left", "right"), ("left network", "right network"))
RANKS = ("mcc", "roc_auc", "average_precision")
EVERY = (*RANKS, "accuracy", "balanced_accuracy", "f1")


class Case(NamedTuple):
    population: str
    n_rows: int
    pairs: Pairs
    n_tables: int
    repeats: tuple[int, ...] = (1, 10, 30)
    metrics: tuple[str, ...] = ("mcc",)
    n_splits: int = 5


CASES = [
    Case("page_blocks", 300, REAL, 30, (1, 10), EVERY),
    Case("yeast", 1000, REAL, 30, (1, 10), EVERY),
    Case("page_blocks", 10_000, MATCHED, 15, (1, 2), EVERY),
    Case("circuit", 300, (*MATCHED, ("hybrid", "separable")), 15, (1, 10), EVERY),
    Case("groups of 10", 300, MATCHED, 14, (1, 10, 30), EVERY),
    Case("page_blocks", 300, CHEAP, 80, metrics=RANKS),
    Case("satimage", 1000, CHEAP, 60),
    Case("page_blocks", 10_000, TWINS + UNSTABLE, 30),
    Case("circuit", 1000, CHEAP[1:], 160),
    Case("4% positives", 300, TWINS + UNSTABLE, 80, metrics=RANKS),
    Case("groups of 10", 1000, TWINS + UNSTABLE, 60),
    Case("12 groups", 300, TWINS + UNSTABLE, 80, metrics=RANKS[:2]),
    Case("normal", 1000, UNRELATED, 100, (1, 3, 10), RANKS[:2], n_splits=10),
    Case("normal, with a gap", 1000, UNRELATED[:1], 100),
    Case("normal", 10_000, UNRELATED[:1], 60, (1, 3), n_splits=10),
    Case("three classes", 300, TWINS + UNSTABLE, 80, (1, 10), RANKS[:2]),
    Case("regression", 300, TWINS + UNSTABLE, 100, (1, 10), ("r2",)),
    Case("page_blocks with a test file", 1000, CHEAP, 100, (1, 2, 10), n_splits=1),
    Case("a series in time order", 1000, TWINS + UNSTABLE, 100, (1, 10)),
]


class Gap(NamedTuple):
    """One pair's difference on one table: by row, by fold, and on fresh rows in each repeat."""

    by_row: RowScores
    by_fold: np.ndarray
    truths: np.ndarray

    def part(self, start: int, n_repeats: int) -> "Gap":
        taken = slice(start, start + n_repeats)
        by_row = RowScores(*(each[taken] for each in self.by_row[:-1]), self.by_row.step)
        return Gap(by_row, self.by_fold[taken], self.truths[taken])


def gaps(case: Case, seed: int) -> dict[tuple[str, str], Gap]:
    """By pair and metric, on the table of this `seed`."""
    learners = list(dict.fromkeys(name for pair in case.pairs for name in pair))
    n_repeats = max(case.repeats)
    study = simulate(*case[:2], learners, case.metrics, case.n_splits, n_repeats, seed)
    task, found = study.task, {}
    for metric in case.metrics:
        of: dict[str, Evidence] = {
            name: evidence_of(tested, task, task.metrics[metric], study.units, case.n_splits)
            for name, tested in study.tested.items()
        }
        for a, b in case.pairs:
            truths = (study.truths[a][metric] - study.truths[b][metric]).to_numpy()
            found[f"{a}, {b}", metric] = Gap(
                of[a].by_row.minus(of[b].by_row),
                (of[a].by_fold - of[b].by_fold).reshape(n_repeats, -1),
                truths.reshape(n_repeats, -1).mean(axis=1),
            )
    return found


def intervals(case: Case, seed: int) -> Iterator[dict[str, Any]]:
    """A table's 30 repeats also make three studies of 10 repeats, and 30 of one."""
    luck = np.random.default_rng(seed).normal()
    for (pair, metric), gap in gaps(case, seed).items():
        # The truth comes from the study's own fits, and would share their luck without this.
        total = len(gap.truths)
        truth = gap.truths.mean() + luck * gap.truths.std(ddof=1) / np.sqrt(total)
        for n_repeats in case.repeats:
            for start in range(0, total - n_repeats + 1, n_repeats):
                part = gap.part(start, n_repeats)
                estimate = part.by_row.estimate()
                yield {
                    "case": f"{case.population}, {case.n_rows:,}",
                    "pair": pair,
                    "metric": metric,
                    "repeats": n_repeats,
                    "table": seed,
                    "truth": truth,
                    "difference": estimate.difference,
                    "reach": _reach(estimate),
                    "corrected_t": _corrected_t(case, part),
                    "one_repeat_t": _corrected_t(case, part.part(0, 1)),
                    "promised": _reach(forecast(part.by_row).of_mean(0, total)),
                    "last": total,
                }


def _reach(estimate: Estimate) -> float:
    """Half the width of the 95% interval."""
    return estimate.bounds(ALPHA / 2)[1] - estimate.difference


def _corrected_t(case: Case, gap: Gap) -> float:
    """Its half-width, where it applies."""
    if case.n_splits == 1 or "time order" in case.population:
        return np.nan
    return _reach(fold_mean(gap.by_fold.ravel(), case.n_splits - 1, 1))


def rates(studies: pd.DataFrame) -> pd.Series:
    """Of one case, pair, metric and number of repeats. Models that never differ get no interval."""
    given = studies[studies["reach"] > 0]
    error, reach = given["difference"] - given["truth"], given["reach"]
    missed = error.abs() > reach
    by_table = (missed - missed.mean()).groupby(given["table"]).sum()
    truths = studies.groupby("table")["truth"].first()
    return pd.Series(
        {
            "tables": len(truths),
            "no interval": 1 - len(given) / len(studies),
            "miss": missed.mean(),
            "error": np.sqrt(np.square(by_table).sum()) / len(given),
            "broad": ((given["difference"] - truths.mean()).abs() > reach).mean(),
            "width": reach.mean() / given["corrected_t"].mean(),
            "of one repeat": reach.mean() / given["one_repeat_t"].mean(),
            "power": (error + GAP > reach).mean(),
            "widening": np.sqrt(1 + 1.96**2 * truths.var() / np.square(reach).mean()),
            "reach": reach.mean(),
            "promised": given["promised"].mean(),
            "gap": truths.mean(),
        }
    )


def error_rates() -> pd.DataFrame:
    cases = [case._replace(n_tables=2, repeats=(1, 2)) for case in CASES[::5]] if SMOKE else CASES
    studies = pd.DataFrame(
        row for case in cases for seed in range(case.n_tables) for row in intervals(case, seed)
    )
    keys = ["case", "pair", "metric", "repeats"]
    found = studies.groupby(keys, sort=False).apply(rates).reset_index()
    usual = found[found["metric"].isin(["mcc", "r2"])]
    row = table("rows from", "pair", "tables", "repeats", "misses, %", "broad misses, %", "width")
    for names, of in usual.groupby(keys[:2], sort=False):
        row(
            *names,
            int(of["tables"].iloc[0]),
            _listed(of["repeats"], "d"),
            *(_listed(100 * of[name], ".0f") for name in ("miss", "broad")),
            _listed(of["width"].dropna(), ".2f"),
        )

    row = table("metric", "cases", "mean miss", "worst miss", "mean broad miss", "widest")
    for metric, of in found.groupby("metric", sort=False):
        worst = of.loc[of["miss"].idxmax()]
        where = "{miss:.1%} ± {error:.1%} ({case}; {pair}; {repeats})".format(**worst)
        means = (f"{of[name].mean():.1%}" for name in ("miss", "broad"))
        row(metric, len(of), next(means), where, next(means), of["width"].max())

    real = usual[usual["pair"].str.startswith("hybrid")]
    row = table("real pairs, repeats", "width", "of the corrected t's at 1 repeat", "widening")
    for repeats, of in real.groupby("repeats"):
        row(repeats, *of[["width", "of one repeat", "widening"]].mean())

    row = table("1,000 rows from", "pair", "true gap", "repeats", f"finds a gap of {GAP}, %")
    for names, of in usual[usual["case"].str.endswith(" 1,000")].groupby(keys[:2], sort=False):
        shares = _listed(100 * of["power"], ".0f")
        row(*names, f"{of['gap'].iloc[0]:.3f}", _listed(of["repeats"], "d"), shares)

    row = table("real pairs, from repeats", "to", "width, of the promised")
    last = real.groupby(keys[:2])[["repeats", "reach"]].transform("last")
    kept = (last["reach"] / real["promised"]).groupby([real["repeats"], last["repeats"]]).mean()
    for (first, then), share in kept.items():
        if first < then:
            row(first, then, share)
    return found


def _listed(values: pd.Series, style: str) -> str:
    return " / ".join(format(value, style) for value in values)


def advice_taken() -> None:
    """Where a study of 300 rows is open, do as it advises: on its own table, or a larger one."""
    goal, taken = Goal(MARGIN, ALPHA, ALPHA), []
    tables = product(("page_blocks", "satimage"), (1, 3, 10), range(2 if SMOKE else 25))
    for population, n_repeats, seed in tables:
        case = Case(population, 300, UNSTABLE if seed % 2 else CHEAP[2:], 1, (n_repeats,))
        (first,) = gaps(case, seed).values()
        advice = advise(first.by_row, goal)
        if _answer(first) == "open" and advice.settles:
            n_rows = int(300 * advice.times_the_rows)
            (then,) = gaps(case._replace(n_rows=n_rows, repeats=advice[:1]), seed).values()
            share = _reach(then.by_row.estimate()) / _reach(advice.promised)
            kind = "more rows" if n_rows > 300 else "more repeats"
            taken.append((kind, min(n_repeats, 2), share, _answer(then) != "open"))
    row = table("advice", "from", "studies", "width, of the promised", "middle 80%", "settled")
    for (kind, first), of in pd.DataFrame(taken).groupby([0, 1]):
        low, middle, high = of[2].quantile([0.1, 0.5, 0.9])
        start = "1 repeat" if first == 1 else "3 or 10"
        row(kind, start, len(of), middle, f"{low:.2f} to {high:.2f}", f"{of[3].mean():.0%}")


def _answer(gap: Gap) -> str | None:
    return judge([gap.by_row.estimate()], alpha=ALPHA, margin=MARGIN)[0].answer


def plans_checked() -> None:
    """The plan's standard error against that of default studies, on tables it was not set by."""
    from qverdict import run_study

    names = ("pima", "australian", "glass1", "ecoli3", "kc1", "wine", "car", "concrete", "yacht")
    row = table("table", "rows", "positives", "planned standard error", "found", "ratio")
    for name in names[: 1 if SMOKE else None]:
        settings = {"datasets": {name: {"bundled": name}}, "n_repeats": 1 if SMOKE else "auto"}
        results, dataset = run_study(settings), load_dataset(name, bundled=name)
        splitter = Splitter.of(name, dataset, **dict(results.study.section(Splitting)))
        plan = plan_dataset(splitter, dataset.profile, results.study)
        errors = plan.expected_standard_error, results.comparisons["standard_error"].item()
        row(name, plan.n_samples, plan.n_positives, *errors, errors[1] / errors[0])


def positive_control() -> None:
    """The shipped study's synthetic table from several seeds, also with both models tuned."""
    from qverdict import run_study

    row = table("seed", "tuned", "hybrid MCC", "control MCC", "difference", "answer", "caution")
    for seed, tuned in [(0, False)] if SMOKE else [*product(range(5), [False]), (0, True)]:
        settings = {
            "datasets": {"circuit": {"generated": CONTROL | {"seed": seed}}},
            "n_repeats": 1 if tuned or SMOKE else 3,
            "tuning": {"n_trials": 8} if tuned else None,
        }
        results = run_study(settings)
        (found,) = results.comparisons.to_dict("records")
        gap = "{difference:+.3f} ({ci_low:+.3f} to {ci_high:+.3f})".format(**found)
        means = results.summary["mcc_mean"]
        row(seed, "yes" if tuned else "no", *means, gap, found["answer"], found["caution"])


def wilcoxon_speed() -> None:
    row = table("pairs", "exact Wilcoxon, ms", "SciPy's (not exact with ties), ms")
    for n_pairs in (10, 100):
        a, b = np.random.default_rng(0).normal(size=(2, n_pairs))
        tests = partial(wilcoxon_signed_rank, a, b), partial(wilcoxon, a, b, method="exact")
        row(n_pairs, *(1000 * best_seconds(test, budget=0.1) for test in tests))


if __name__ == "__main__":
    parts = {
        "errors": error_rates,
        "advice": advice_taken,
        "plan": plans_checked,
        "control": positive_control,
        "speed": wilcoxon_speed,
    }
    for part in [name for name in parts if name in sys.argv] or parts:
        parts[part]()
