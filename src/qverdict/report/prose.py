"""What the report says in sentences, short of the methods."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from qverdict.compare.wording import explain, threshold_caution
from qverdict.config.models import Control
from qverdict.errors import counted
from qverdict.report.data import ReportData, Row, grouped
from qverdict.report.formats import known, listed, number, p_is, p_value, true_minus
from qverdict.report.names import STREAM_METRICS
from qverdict.storage.layout import Layout

_RELATIONS = {
    "better": "is better than",
    "worse": "is worse than",
    "equivalent": "is equivalent to",
}


@dataclass
class Answer:
    """One hybrid against one other model."""

    headline: str
    lines: list[tuple[str, str, str]]
    """A dataset, its verdict, and the rest of the sentence."""
    across: str | None


def answers(data: ReportData, matched: bool) -> list[Answer]:
    """Against the matched controls, or else against all the other models."""
    study = data.study
    return [
        Answer(
            _headline(model, _as_control(model, other) if matched else other, rows),
            [
                (
                    row["dataset"],
                    row["verdict"] or "no verdict",
                    true_minus(explain(row, study.equivalence_margin)),
                )
                for row in rows
            ],
            _across(data, model) if matched else None,
        )
        for (model, other), rows in grouped(data.comparisons, "model", "against").items()
        if (study.controls[model] == other) == matched
    ]


def _as_control(hybrid: str, name: str) -> str:
    obvious = name in ("control", f"{hybrid}_control")
    return "its matched classical control" + f" ({name})" * (not obvious)


def _headline(model: str, other: str, rows: Sequence[Row]) -> str:
    counts = Counter(row["verdict"] for row in rows)
    if len(counts) == 1:
        (verdict,) = counts
        where = rows[0]["dataset"] if len(rows) == 1 else f"all {len(rows)} datasets"
        where = "both datasets" if len(rows) == 2 else where
        if verdict in _RELATIONS:
            return f"On {where}, {model} {_RELATIONS[verdict]} {other}."
        outcome = "is inconclusive" if verdict else "could not be judged"
        return f"On {where}, {model} against {other} {outcome}."
    words = {word: word for word in (*_RELATIONS, "inconclusive")} | {None: "without a verdict"}
    parts = [f"{text} on {counts[word]}" for word, text in words.items() if counts[word]]
    return f"Against {other}, {model} is {listed(parts)} of {len(rows)} datasets."


def _across(data: ReportData, hybrid: str) -> str | None:
    test, alpha = data.recorded("cross_dataset")["hybrids"][hybrid], data.study.alpha
    if not test or not test["n_pairs"]:
        return None
    ahead = "the hybrid" if test["rank_biserial"] > 0 else "the control"
    finding = f"{ahead} is ahead" if test["wilcoxon_p"] < alpha else "neither is reliably ahead"
    least = test["wilcoxon_min_p"]
    floor = f"; the smallest possible is {p_value(least)}" * (least >= 0.001)
    return (
        f"Taking the {test['n_datasets']} datasets together, {finding} "
        f"(Wilcoxon {p_is(test['wilcoxon_p'])}{floor})."
    )


def failures(data: ReportData) -> Iterator[str]:
    study, layout = data.study, Layout(data.study.output_dir)
    if study.datasets and not data.summary:
        yield f"The summary did not finish; see {layout.log('summary')}"
    failed = (row for row in data.summary if row["status"] != "ok")
    for (dataset, log), rows in grouped(failed, "dataset", "log").items():
        yield f"{dataset}: {listed(row['model'] for row in rows)} did not finish; see {log}"
    if study.streams and not data.stream_runs:
        yield f"The streams did not finish; see {layout.log('streams')}"
    failed = (run for run in data.stream_runs if known(run["error"]))
    for (stream, model), runs in grouped(failed, "dataset", "framework").items():
        yield f"{stream}: {model} did not finish. {runs[0]['error'].strip().splitlines()[-1]}"
    if data.finished:
        yield from _unscored(data)


def _unscored(data: ReportData) -> Iterator[str]:
    """Training can succeed and a later question fail, which would only leave a gap in a figure."""
    study = data.study
    paired = [
        cell for cell in data.finished if (cell[0], study.controls.get(cell[1])) in data.finished
    ]
    broken = {row["dataset"] for row in data.summary if row["status"] != "ok"}
    if waiting := dict.fromkeys(dataset for dataset, _ in data.finished if dataset in broken):
        yield f"{listed(waiting)}: calibration is left out until all models have finished."
    for table, step, expected in (
        ("noise", "noise", paired if study.noise_levels else []),
        ("shots", "shots", paired if study.shots else []),
        ("cost", "probe", data.finished),
        ("calibration", "calibrate", [cell for cell in data.finished if cell[0] not in broken]),
    ):
        found = grouped(data.rows(table), "dataset", "model")
        if missing := dict.fromkeys(cell[0] for cell in expected if cell not in found):
            logs = Layout(study.output_dir).path(f"logs/{step}")
            yield f"{listed(missing)}: some {table} results are missing; see {logs}"


def cautions(data: ReportData) -> Iterator[str]:
    for dataset, runs in grouped(data.recorded("metrics"), "dataset").items():
        yield from threshold_caution(dataset, min(run["n_validation_positives"] for run in runs))


def under_noise(data: ReportData) -> Iterator[str]:
    study = data.study
    rows = data.rows("noise_summary") if study.noise_levels else []
    if rows and 0.5**study.n_splits >= study.alpha:
        yield f"{study.n_splits} folds are too few to test at which level a lead is lost."
        return
    for hybrid, each in grouped(rows, "model").items():
        ahead = [row for row in each if row["better_noiseless"]]
        test = "By a one-sided Wilcoxon test over folds, which is more lenient than the verdict"
        if not ahead:
            yield f"{test}, {hybrid} has no significant lead over its control for noise to remove."
            continue
        fates = [
            f"{row['dataset']} (lost at {row['lost_at']:g})"
            if known(row["lost_at"])
            else f"{row['dataset']} (kept at every level)"
            for row in ahead
        ]
        yield f"{test}, {hybrid} leads its control without noise on {listed(fates)}."


def on_streams(data: ReportData) -> Iterator[str]:
    if (section := data.study.streams) is None:
        return
    metric, label = next(iter(STREAM_METRICS[section.task].items()))
    scored = (run for run in data.stream_runs if not known(run["error"]) and known(run[metric]))
    means = {
        cell: fmean(run[metric] for run in runs)
        for cell, runs in grouped(scored, "dataset", "framework").items()
    }
    for control, model in section.models.items():
        if not isinstance(model, Control):
            continue
        scores = [
            f"{number(means[name, model.of])} against {number(means[name, control])} on {name}"
            for name in section.sources
            if (name, model.of) in means and (name, control) in means
        ]
        if scores:
            yield (
                f"By {label}, {model.of} and {_as_control(model.of, control)} score "
                f"{listed(scores)}. A stream is one sample, so it gets no verdict."
            )


def provenance(data: ReportData) -> dict[str, list[str]]:
    """For each dataset that could be read, where it is from and what was done to it."""
    runs = grouped(data.recorded("metrics"), "dataset")
    return {
        name: list(_handling(profile, runs.get(name, []), data.study.duplicates == "group"))
        for name, profile in data.recorded("datasets").items()
        if profile
    }


def _handling(profile: Row, runs: Sequence[Row], keep_duplicates_together: bool) -> Iterator[str]:
    rows, positives = profile["n_samples"], profile["n_positives"]
    features, positive = counted(profile["n_features"], "feature"), profile["positive_label"]
    yield f"From {profile['source']}: {counted(rows, 'row')}, {features}."
    yield (
        f"The target is “{profile['target']}”, and its positive class “{positive}” "
        f"has {counted(positives, 'row')} ({positives / rows:.1%})."
    )
    if duplicates := profile["n_duplicates"]:
        fate = "stay on one side of every split" if keep_duplicates_together else "may be split"
        yield f"Identical rows ({counted(duplicates, 'repeat')}) {fate}."
    if profile["group"] is not None:
        yield f"The {profile['n_groups']:,} groups of “{profile['group']}” are never split."
    asked = [name for name, why in profile["dropped_columns"].items() if why == "listed under drop"]
    for label, names in (
        ("Dropped as asked", asked),
        ("One-hot encoded", profile["categorical"]),
        ("Read as missing", profile["missing_markers"]),
    ):
        if names:
            more = [f"{len(names) - 20:,} more"] * (len(names) > 20)
            yield f"{label}: {listed([*(f'“{name}”' for name in names[:20]), *more])}."
    yield from profile["notes"]
    if synthetic := round(sum(run["n_synthetic"] for run in runs) / max(len(runs), 1)):
        yield f"Oversampling added about {counted(synthetic, 'training row')} to each fold."
    if profile["credit"]:
        yield f"Credit: {profile['credit']}"
