"""The methods section of a paper, filled in from the study.

A setting that no sentence here speaks of is listed by its name, so a new one is never left out.
"""

from collections.abc import Iterator

from pydantic import BaseModel

from qverdict.compare.comparisons import has_corrected_t
from qverdict.config.models import Derived, HybridOptions, Kernel
from qverdict.config.settings import Study
from qverdict.config.streams import Streams, verdict_metric
from qverdict.config.training import Focal
from qverdict.errors import counted
from qverdict.report.data import ReportData, grouped
from qverdict.report.formats import listed, span
from qverdict.report.names import noise_in_words, stream_label
from qverdict.tasks import TASKS

NO_EFFECT = {"output_dir", "verbose", "keep_predictions", "sample_runtime_every"}
"""The settings that change no score."""

_KINDS = {
    "control": "a classical network with the parameter count nearest the live count of {}",
    "separable": "{} without its entangling gates",
    "frozen": "{} with its circuit weights left at their initial values",
    "clean": "{} trained without its noise model",
    "surrogate": "a classical model on random Fourier features from the frequencies of {}",
    "logistic": "a linear model: logistic regression, or ridge regression for a numeric target",
    "boosting": "histogram gradient boosting",
    "svm": "an RBF support vector machine",
    "forest": "a random forest",
    "mlp": "scikit-learn's multilayer perceptron",
    "sklearn": "a scikit-learn estimator",
    "river": "a River model",
    "module": "a PyTorch module",
    "no_change": "a baseline that repeats the last target",
}
_KERNEL_CONTROL = "a support vector machine with an RBF kernel on the same inputs as {}"
_KERNELS = {
    "fidelity": "the squared overlap of two rows' states",
    "projected": "an RBF kernel on each qubit's X, Y and Z expectations (Huang et al., 2021)",
}
_ENCODERS = {
    "auto": "one feature a qubit, after a PCA (fitted within the fold, and also fed to its "
    "control) where there were more features than qubits",
    "linear": "a linear encoder",
    "pca": "a PCA (fitted within the fold, and also fed to its control)",
    "none": "one feature a qubit",
}
_DECISIONS = {
    "binary": "Each decision threshold maximised the Matthews correlation coefficient (MCC) on "
    "validation rows and was applied unchanged to test rows.",
    "multiclass": "Among more than two classes, the likeliest was predicted, after a slope and an "
    "intercept for each class had been fitted to the logits on validation rows.",
    "regression": "Numeric targets were standardised on the training rows.",
}
_SOFTWARE = {
    "qverdict": "qverdict",
    "pennylane": "PennyLane",
    "torch": "PyTorch",
    "scikit-learn": "scikit-learn",
    "river": "River",
    "python": "Python",
}
_ANY_SIZE = (100, 1_000_000)  # of a training part, where no run has told it
# What the sentences below speak of.
_OF_HYBRIDS = "kind n_qubits n_layers encoding_type entangler readout shots circuit encoder"
_OF_STREAMS = "task datasets models n_runs seeds max_samples delay normalize metric"
_OF_STUDIES = (
    "datasets models sweeps streams protocol random_state n_splits n_repeats duplicates scaling "
    "validation_folds oversample smote_kwargs loss lr batch_size max_epochs patience tuning "
    "n_seeds metric alpha equivalence_margin noise_levels noise_position noise_channel "
    "noise_models"
)


def methods(data: ReportData) -> Iterator[str]:
    study = data.study
    if study.datasets:
        parts = _models(study), [*_sources(data), *_folds(data)], _training(data), _tests(data)
        paragraphs = map(" ".join, parts)
        yield from [" ".join(paragraphs)] if study.sweeps else paragraphs
    if study.streams:
        yield " ".join(_streams(study, study.streams))
    versions = data.recorded("versions")
    if used := [f"{name} {versions[key]}" for key, name in _SOFTWARE.items() if key in versions]:
        yield f"The study ran with {listed(used)}."


def _rest(settings: BaseModel, told: str = "", defaults: bool = True) -> str:
    """The settings that have a value and are not among the `told`, as a study would give them."""
    given = settings.model_dump(
        mode="json", exclude={*told.split(), *NO_EFFECT}, exclude_defaults=not defaults
    )
    return _written({key: value for key, value in given.items() if value not in ([], {})})[1:-1]


def _written(value: object) -> str:
    if isinstance(value, dict):
        parts = (f"{key}: {_written(each)}" for key, each in value.items() if each is not None)
        return f"{{{', '.join(parts)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def _aside(text: str) -> str:
    return f" ({text})" if text else ""


def _models(study: Study) -> Iterator[str]:
    """A sweep is told by its first member."""
    sweeps = study.sweeps
    later = {name for members in sweeps.values() for name in list(members)[1:]}
    for name, model in study.models.items():
        if getattr(model, "of", name) not in later:
            yield _model(name, model, study.recipe(name).is_kernel)
    for name, members in sweeps.items():
        points = list(members.values())
        values = {key: list(dict.fromkeys(_written(p[key]) for p in points)) for key in points[0]}
        yield (
            f"The sweep “{name}” repeats “{next(iter(members))}”, with its control and any twins, "
            f"for all {len(members)} combinations of {_written(values)[1:-1]}. Holm's correction "
            "and its intervals count every member, which allows for choosing the best."
        )


def _model(name: str, model: BaseModel, is_kernel: bool = False) -> str:
    if isinstance(model, Kernel):
        told = f"{_OF_HYBRIDS} kernel feature_map" + " gamma_factor" * (model.kernel == "fidelity")
        return f"“{name}” is {_kernel(model)}{_aside(_rest(model, told))}."
    if isinstance(model, HybridOptions):
        unused = " input_scale" if model.encoder == "linear" else " encoder_activation"
        return f"“{name}” is {_hybrid(model)}{_aside(_rest(model, _OF_HYBRIDS + unused))}."
    kind = dict(model)["kind"]
    text = _KINDS.get(kind, f"a model of the kind {kind}")
    text = _KERNEL_CONTROL if is_kernel and kind == "control" else text
    if isinstance(model, Derived):
        text = text.format(model.of) if kind in _KINDS else f"{text}, derived from {model.of}"
    return f"“{name}” is {text}{_aside(_rest(model, 'kind of'))}."


def _hybrid(model: HybridOptions) -> str:
    circuit = (
        f"the circuit {model.model_dump(mode='json')['circuit']}"
        if model.circuit
        else f"{model.encoding_type.replace('iqp', 'IQP')} encoding, "
        f"{counted(model.n_layers, model.entangler.replace('_', ' ') + ' layer')} and Pauli-Z "
        f"readout of {'every' if model.readout == 'all' else 'the first'} qubit"
    )
    parallel = ", beside a classical branch," * (dict(model)["kind"] == "parallel")
    shots = f"{model.shots:,} shots a row" if model.shots else "exact expectations"
    if device := dict(model).get("train_noise"):
        own = f", with {shots} unless that has its own" if model.shots else ""
        shots = f"trained and scored on the device “{device}”{own}"
    return (
        f"{_ENCODERS[model.encoder]}, a quantum layer of {counted(model.n_qubits, 'qubit')} "
        f"({circuit}; {shots}){parallel} and a linear head"
    )


def _kernel(model: Kernel) -> str:
    own = model.model_dump(mode="json")["circuit"]
    name = {"iqp": "IQP", "zz": "ZZ"}.get(model.feature_map, model.feature_map)
    circuit = f"the circuit {own}" if own else f"the {name} feature map"
    inputs = "at most 8" if model.encoder != "none" else "all"
    inputs = inputs if model.n_qubits == "auto" else str(model.n_qubits)
    shots = f"; {model.shots:,} shots a circuit" if model.shots else ""
    return (
        f"a support vector machine whose kernel is {_KERNELS[model.kernel]} under {circuit} "
        f"({counted(model.n_layers, 'layer')} on {inputs} features{shots}), with "
        f"{_ENCODERS[model.encoder]}"
    )


def _sources(data: ReportData) -> Iterator[str]:
    named = data.study.datasets.items()
    yield f"The data were {listed(n + _aside(_rest(s, defaults=False)) for n, s in named)}."
    profiles = (facts | {"name": name} for name, facts in data.recorded("datasets").items())
    for credit, each in grouped((p for p in profiles if p.get("credit")), "credit").items():
        yield f"Credit for {listed(facts['name'] for facts in each)}: {credit.rstrip('.')}."


def _folds(data: ReportData) -> Iterator[str]:
    study, k = data.study, data.study.n_splits
    n_folds = {dataset: row["n_folds"] for (dataset, _), row in data.finished.items()}
    designs: dict[str, list[str]] = {}
    for name, source in study.datasets.items():
        design, each = (
            f"{'stratified ' * (data.task(name) != 'regression')}{k}-fold cross-validation",
            k,
        )
        if source.test is not None:
            design, each = "the rows of a given test file", 1
        elif source.time is not None:
            design = (
                f"the last {k} of {k + 1} periods in time, each after training on all before it"
            )
        repeats = n_folds[name] // each if name in n_folds else study.n_repeats
        designs.setdefault(
            design + f", repeated {repeats} times" * (repeats not in (1, "auto")), []
        ).append(name)
    each_on = (design + _aside(listed(on) * (len(designs) > 1)) for design, on in designs.items())
    yield (
        f"All models were scored on the same splits, from random state {study.random_state}: "
        f"{'; '.join(each_on)}."
    )
    if study.duplicates == "group":
        timed = any(source.time is not None for source in study.datasets.values())
        yield "Rows with identical features stayed on one side of every split" + (
            ", except in time order." if timed else "."
        )
    yield (
        f"Imputation, encoding and scaling ({study.scaling}) were fitted on each fold's training "
        + (
            f"part, of which 1/{study.validation_folds} was then held out for validation."
            if study.validation_folds
            else "part, and every model was trained on all of it."
        )
    )
    if study.oversample and data.tasks != {"regression"}:
        yield (
            "SMOTE (Chawla et al., 2002) oversampled the rarer classes in the "
            f"{'remaining ' * bool(study.validation_folds)}training "
            f"rows ({_rest(study.smote_kwargs)})."
        )


def _training(data: ReportData) -> Iterator[str]:
    study = data.study
    if any(study.recipe(name).training for name in study.models):
        yield from _networks(data)
    if searches := {name: search for name in study.models if (search := study.search(name))}:
        alike: dict[str, list[str]] = {}
        for name, search in searches.items():
            how = f"{_written(dict(search.space))} in {counted(search.n_trials, 'trial')}"
            alike.setdefault(how, []).append(name)
        kind = "grid" if all(each.is_exhaustive for each in searches.values()) else "random"
        given = (
            _rest(study.tuning, "search_spaces")
            if study.tuning
            else f"inner_folds: {next(iter(searches.values())).inner_folds}"
        )
        spaces = [
            f"{listed(names) if len(names) < 6 else counted(len(names), 'model')} over {how}"
            for how, names in alike.items()
        ]
        yield (
            f"In each fold, a {kind} search ({given}) chose other "
            f"settings by {data.label()}: {'; '.join(spaces)}."
        )
    if study.validation_folds is None and data.tasks != {"regression"}:
        yield "Each model decided by its own scores: by their sign, or by the largest."
    told = data.tasks if study.validation_folds else data.tasks & {"regression"}
    yield from (text for task, text in _DECISIONS.items() if task in told)
    if study.n_seeds > 1:
        yield f"Scores are means over {study.n_seeds} initialisations."


def _networks(data: ReportData) -> Iterator[str]:
    study, fair = data.study, data.study.protocol == "fair"
    sizes = {run["n_train"] + run["n_synthetic"] for run in data.recorded("metrics")}
    plans = [study.schedule(int(size)) for size in sizes or _ANY_SIZE]
    lr, batch, epochs, patience = (span(filter(None, each)) for each in zip(*plans, strict=True))
    scaled = (
        ", which scales the first layer's initial weights and steps to the number of inputs, and "
        "by default the learning rate, batch size and budget to the number of rows"
    )
    stop = f", stopping after {patience} without a gain" * bool(patience)
    yield (
        f"Networks followed qverdict's {study.protocol} protocol{scaled * fair}. They were trained "
        f"with Adam (learning rate {lr}, batches of {batch}) for at most {epochs} epochs{stop}."
    )
    if spsa := [n for n, m in study.models.items() if getattr(m, "optimizer", None) == "spsa"]:
        longer = span(study.schedule(int(size), "spsa").max_epochs for size in sizes or _ANY_SIZE)
        yield (
            f"For {listed(spsa)}, SPSA took the place of exact gradients through the circuit, and "
            f"the limit was {longer} epochs, for controls and twins too."
        )
    rows = "validation" if study.validation_folds else "training"
    for task, (name, gain, kept) in {
        "binary": ("two classes", "MCC", "ROC AUC" if fair else "MCC"),
        "multiclass": ("more than two classes", "MCC", "MCC"),
        "regression": ("regression", "R2", "R2"),
    }.items():
        if task in data.tasks:
            yield (
                f"For {name} they minimised {_loss(study, task)}, watched the {rows} {gain}, "
                f"and kept the epoch with the best {rows} {kept}."
            )


def _loss(study: Study, task: str) -> str:
    if study.loss.kind not in ("focal", "bce"):
        return f"a loss of their own ({_rest(study.loss, 'kind')})"
    if task == "regression":
        return "the squared error"
    if isinstance(study.loss, Focal):
        told = "kind" if task == "binary" else "kind alpha"
        return f"focal loss (Lin et al., 2017; {_rest(study.loss, told)})"
    return "binary " * (task == "binary") + "cross-entropy"


def _tests(data: ReportData) -> Iterator[str]:
    study = data.study
    if study.pairs:
        judged = f"Differences in test {data.label()} were judged"
        by_folds = [name for name in study.datasets if has_corrected_t(study, name)]
        by_rows = study.protocol != "published" or len(by_folds) < len(study.datasets)
        if study.protocol == "published" and by_folds:
            on = f" on {listed(by_folds)}" * by_rows
            yield f"{judged}{on} with the corrected resampled t-test (Nadeau and Bengio, 2003)."
            judged = "The others were judged"
        if by_rows:
            used = (TASKS[data.task(name)].metrics[data.metric(name)] for name in study.datasets)
            pooled = " pooled over the folds of a repeat" * all(each.pools for each in used)
            yield (
                f"{judged} from each row's test predictions{pooled}, with rows that folds keep "
                "together, or that are neighbours in time, as one unit. The standard error "
                "comes from what each unit adds to the difference, raised by up to as much again "
                "where rows also train the models that score the others, plus the luck of the "
                "fits; tests use Student's t with Satterthwaite's degrees of freedom. The "
                "intervals say how the two methods, trained on this table, do on new rows like "
                "its own."
            )
        yield _rules(study, "datasets")
        if len(study.datasets) > 1:
            yield (
                "The answer across datasets is for the mean difference over the real ones that "
                "have a verdict. Rank tests follow Demšar (2006)."
            )
    if study.noise_levels and study.controls:
        yield (
            f"Trained quantum models were also scored with {noise_in_words(study)}, at the levels "
            f"{listed(f'{level:g}' for level in study.noise_levels)}."
        )
    if study.noise_models:
        named = listed(
            f"“{name}”{_aside(_rest(each))}" for name, each in study.noise_models.items()
        )
        yield (
            f"Quantum models were also scored on the simulated devices {named}, with circuits "
            "decomposed into one- and two-qubit gates"
            + ", and decision rules or scales set again on validation rows run on the same device"
            * bool(study.validation_folds)
            + "."
        )
    if rest := _rest(study, _OF_STUDIES):
        yield f"The other settings were {rest}."


def _rules(study: Study, units: str) -> str:
    margin = f"{study.equivalence_margin:g}"
    return (
        f"Tests were at alpha {study.alpha:g}, with Holm's correction over the {units} of each "
        "pair of models. The answer is yes if a two-sided test found the first model better, no if "
        f"a gain of {margin} or more was ruled out, and otherwise open. Two models were called "
        f"equivalent if two one-sided tests put them within {margin} of each other and both "
        "scored above chance."
    )


def _streams(study: Study, section: Streams) -> Iterator[str]:
    sources = listed(n + _aside(_rest(s, defaults=False)) for n, s in section.sources.items())
    yield (
        f"On {sources}, taken as streams for {section.task}, each model predicted every instance "
        f"before learning from it, under the {study.protocol} protocol and with the seeds "
        f"{_written(section.run_seeds)}."
    )
    if section.max_samples:
        yield f"Streams were cut at {counted(section.max_samples, 'instance')}."
    if section.delay:
        yield f"Each target arrived {counted(section.delay, 'instance')} late."
    if section.normalize:
        yield "Features were min-max scaled over the instances seen so far."
    yield from (_model(name, model) for name, model in section.models.items())
    if section.pairs:
        label = stream_label(verdict_metric(section.task, section.metric))
        yield (
            f"Intervals of differences in {label} add the variance of a jackknife over up to 20 "
            "consecutive batches of the stream to that between seeds; they speak for this "
            f"stream's length and drift, not for its future. {_rules(study, 'streams')}"
        )
    yield f"The other settings were {_rest(section, _OF_STREAMS)}."
