"""What the report says in sentences, short of the answers and the methods."""

from collections.abc import Iterator, Sequence

from qverdict.compare.wording import sweep_caution, threshold_caution
from qverdict.errors import counted
from qverdict.report.data import ReportData, columns_of, grouped, outcome
from qverdict.report.formats import known, listed
from qverdict.storage.layout import Layout
from qverdict.storage.records import Row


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
    constrained = {constraint.dataset for constraint in study.constraints}
    for table, step, expected in (
        ("noise", "noise", paired if study.noise_levels else []),
        ("shots", "shots", paired if study.shots else []),
        (
            "noise_models",
            "device",
            [c for c in paired if (c[1], study.controls[c[1]]) in study.device_pairs]
            if study.noise_models
            else [],
        ),
        ("shifts", "shift", data.finished if study.shifts else []),
        ("constraints", "constrain", [cell for cell in data.finished if cell[0] in constrained]),
        ("cost", "cost", data.finished),
        ("calibration", "calibrate", [c for c in data.finished if data.task(c[0]) != "regression"]),
    ):
        found = grouped(data.rows(table), "dataset", "model")
        if missing := dict.fromkeys(cell[0] for cell in expected if cell not in found):
            logs = Layout(study.output_dir).path(f"logs/{step}")
            yield f"{listed(missing)}: some {table} results are missing; see {logs}"


def cautions(data: ReportData) -> Iterator[str]:
    if data.study.validation_folds is None and data.tasks - {"regression"}:
        yield (
            "With validation_folds: null, no rows were left to calibrate on, so calibrated "
            "probabilities are the raw ones."
        )
    for dataset, runs in grouped(data.recorded("metrics"), "dataset").items():
        fewest = columns_of(runs, "n_validation_positives").min()
        if data.task(dataset) == "binary" and known(fewest):
            yield from threshold_caution(dataset, int(fewest))


def on_sweeps(data: ReportData) -> Iterator[str]:
    if data.members:
        yield (
            "The other sections show only each dataset's best member, the one with the largest "
            "lead on its control among those that trained, so its scores there are on the high "
            "side. Its answers and intervals allow for that choice, so the latter are wider than "
            "those of comparisons.csv."
        )
    yield from sweep_caution(data.members)


def on_sizes(data: ReportData) -> Iterator[str]:
    withheld = (row for row in data.rows("learning_curves") if known(row.get("caution")))
    for size, dataset, caution in grouped(withheld, "train_size", "dataset", "caution"):
        yield f"With {size:,} rows of {dataset}, {caution} Its answers there stay open."


def under_noise(data: ReportData) -> Iterator[str]:
    study = data.study
    if not study.noise_levels:
        return
    yield from _swept(data.rows("noise"), "noise_level", "noise level")
    rows = data.rows("noise_summary")
    if rows and 0.5**study.n_splits < study.alpha:  # With fewer folds it cannot find a lead.
        test = "By a one-sided Wilcoxon test over folds, which is more lenient than the verdict"
        for hybrid, each in grouped(rows, "model").items():
            fates = [
                f"{row['dataset']} (lost at {row['lost_at']:g})"
                if known(row["lost_at"])
                else f"{row['dataset']} (kept at every level)"
                for row in each
                if row["better_noiseless"]
            ]
            if fates:
                yield f"{test}, {hybrid} leads its control without noise on {listed(fates)}."
            else:
                yield f"{test}, {hybrid} has no significant lead for noise to remove."


def under_shots(data: ReportData) -> Iterator[str]:
    return _swept(data.rows("shots") if data.study.shots else [], "shots", "number of shots")


def _swept(rows: Sequence[Row], key: str, noun: str) -> Iterator[str]:
    for hybrid, each in grouped((row for row in rows if "answer" in row), "model").items():
        by_answer: dict[str, list[str]] = {"yes": [], "no": [], "open": []}
        for dataset, levels in grouped(each, "dataset").items():
            for answer, places in by_answer.items():
                if at := [f"{row[key]:,g}" for row in levels if outcome(row) == answer]:
                    where = listed(at) if len(at) < len(levels) or len(at) == 1 else "all"
                    places.append(f"{dataset} (at {where})")
        found = [f"{word.title()} on {listed(on)}." for word, on in by_answer.items() if on]
        yield " ".join([f"Does {hybrid} earn its parameters at each {noun}?", *found])


def provenance(data: ReportData) -> dict[str, list[str]]:
    """For each dataset that could be read, where it is from and what was done to it."""
    runs = grouped(data.recorded("metrics"), "dataset")
    return {
        name: list(_handling(profile, runs.get(name, []), data.study.duplicates == "group"))
        for name, profile in data.recorded("datasets").items()
        if profile
    }


def _handling(profile: Row, runs: Sequence[Row], keep_duplicates_together: bool) -> Iterator[str]:
    rows, features = profile["n_samples"], counted(profile["n_features"], "feature")
    if profile.get("synthetic"):
        yield "A synthetic positive control: generated rows, which say nothing of real data."
    yield f"From {profile['source']}: {counted(rows, 'row')}, {features}."
    target = f"The target is “{profile['target']}”"
    if (task := profile.get("task", "binary")) == "binary":
        positives = profile["n_positives"]
        yield (
            f"{target}, and its positive class “{profile['positive_label']}” "
            f"has {counted(positives, 'row')} ({positives / rows:.1%})."
        )
    elif task == "multiclass":
        yield f"{target}, with {len(profile['classes'])} classes."
    else:
        yield f"{target}, a number."
    if duplicates := profile["n_duplicates"]:
        fate = "stay on one side of every split" if keep_duplicates_together else "may be split"
        yield f"Identical rows ({counted(duplicates, 'repeat')}) {fate}."
    if profile.get("test"):
        yield f"The {profile['n_held_out']:,} rows of {profile['test']} are the only test rows."
    if profile.get("time") is not None:
        yield f"By “{profile['time']}”, every test row is later than those that trained its model."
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
