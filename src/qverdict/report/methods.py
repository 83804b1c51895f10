"""The methods section of a paper, filled in from the study."""

from collections.abc import Iterator

from qverdict.config.models import Derived, HybridOptions, Sklearn
from qverdict.config.settings import Study
from qverdict.config.streams import OnlineHybrid, River, Streams
from qverdict.config.training import Focal
from qverdict.errors import counted
from qverdict.report.data import ReportData
from qverdict.report.formats import listed

_KINDS = {
    "control": "a classical network with the parameter count nearest the live count of {}",
    "separable": "{} without its entangling gates",
    "frozen": "{} with its circuit weights left at their initial values",
    "logistic": "logistic regression",
    "boosting": "histogram gradient boosting",
    "no_change": "a baseline that repeats the last target",
}
_SOFTWARE = {
    "qverdict": "qverdict",
    "pennylane": "PennyLane",
    "torch": "PyTorch",
    "scikit-learn": "scikit-learn",
    "imbalanced-learn": "imbalanced-learn",
    "python": "Python",
}


def methods(data: ReportData) -> Iterator[str]:
    study = data.study
    if study.datasets:
        yield " ".join(_model(name, model) for name, model in study.models.items())
        yield " ".join([*_folds(study), *_training(study)])
        if study.controls:
            yield _tests(study)
    if study.streams:
        yield " ".join(_streams(study.streams))
    if versions := data.recorded("versions"):
        used = listed(f"{name} {versions[key]}" for key, name in _SOFTWARE.items())
        yield f"The study ran with {used}, from random state {study.random_state}."


def _model(name: str, model: object) -> str:
    if isinstance(model, HybridOptions):
        text = _hybrid(model)
    elif isinstance(model, Sklearn | River):
        text = f"{model.estimator}({', '.join(f'{k}={v!r}' for k, v in model.params.items())})"
    else:
        kind = getattr(model, "kind", "")
        text = _KINDS.get(kind, kind).format(model.of if isinstance(model, Derived) else "")
    if isinstance(model, River) and model.scale:
        text += " after a running standardisation"
    if isinstance(model, OnlineHybrid):
        text += f", with learning rate {model.lr:g}"
    return f"“{name}” is {text}."


def _hybrid(model: HybridOptions) -> str:
    circuit = (
        f"the circuit {model.circuit}"
        if model.circuit
        else f"{model.encoding_type.replace('iqp', 'IQP')} encoding, "
        f"{counted(model.n_layers, model.entangler.replace('_', ' ') + ' layer')} and Pauli-Z "
        f"readout of {'every' if model.readout == 'all' else 'the first'} qubit"
    )
    parallel = ", beside a classical branch," * (getattr(model, "kind", "") == "parallel")
    shots = f"{model.shots:,} shots a row" if model.shots else "exact expectations"
    return (
        f"a linear encoder, a quantum layer of {counted(model.n_qubits, 'qubit')} "
        f"({circuit}; {shots}){parallel} and a linear head"
    )


def _folds(study: Study) -> Iterator[str]:
    repeats = f", repeated {study.n_repeats} times" * (study.n_repeats > 1)
    yield (
        f"All models were scored on the same stratified {study.n_splits}-fold cross-validation "
        f"of {counted(len(study.datasets), 'dataset')}{repeats}."
    )
    if study.duplicates == "group":
        yield "Rows with identical features stayed on one side of every split."
    scaling = "standardisation" if study.scaling == "standard" else "quantile scaling"
    yield (
        f"Imputation, encoding and {scaling} were fitted on each fold's training part, "
        f"of which 1/{study.validation_folds} was then held out for validation."
    )
    if study.oversample:
        smote = study.smote_kwargs
        yield (
            f"SMOTE (Chawla et al., 2002) with up to {counted(smote.k_neighbors, 'neighbour')} "
            f"raised the remaining training rows to a class ratio of {smote.sampling_strategy:g}:1."
        )


def _training(study: Study) -> Iterator[str]:
    if any(model.trained_by_gradient for model in study.models.values()):
        loss = "binary cross-entropy"
        if isinstance(focal := study.loss, Focal):
            loss = f"focal loss (Lin et al., 2017; alpha {focal.alpha:g}, gamma {focal.gamma:g})"
        plan = study.schedule(1)
        stop = (
            f", stopping after {counted(plan.patience, 'epoch')} without a gain"
            if plan.patience
            else ""
        )
        yield (
            f"Networks minimised {loss} with Adam (learning rate {plan.lr:g}, batches of "
            f"{plan.batch_size:,}) for up to {counted(plan.max_epochs, 'epoch')}{stop}, and kept "
            "the weights of the epoch with the best validation MCC."
        )
    if tuning := study.tuning:
        spaces = [
            f"“{name}” ({', '.join(f'{key} in {values}' for key, values in space.choices.items())})"
            for name, space in tuning.search_spaces.items()
        ]
        yield (
            f"For {listed(spaces)}, these settings were instead chosen in each fold from up to "
            f"{counted(tuning.n_trials, 'random trial')}, on {tuning.inner_folds} inner folds."
        )
    yield (
        "Each decision threshold maximised the Matthews correlation coefficient (MCC) on "
        "validation rows and was applied unchanged to test rows."
    )
    if study.n_seeds > 1:
        yield f"A fold's score is the mean over {study.n_seeds} initialisations."


def _tests(study: Study) -> str:
    return (
        "Differences in test MCC were judged with the corrected resampled t-test (Nadeau and "
        f"Bengio, 2003), two-sided at alpha {study.alpha:g}, with Holm's correction over the "
        "datasets of each pair of models. Failing a difference, two models were called equivalent "
        f"if two one-sided tests, corrected alike, put them within {study.equivalence_margin:g} "
        "of each other and both scored reliably above zero; otherwise the result is inconclusive."
        + " Tests across datasets follow Demšar (2006)."
        * (len(study.datasets) > 1)
    )


def _streams(section: Streams) -> Iterator[str]:
    yield (
        f"On {counted(len(section.sources), 'stream')} ({section.task}), each model predicted "
        f"every instance before learning from it, with {counted(len(section.run_seeds), 'seed')}."
    )
    if section.max_samples:
        yield f"Streams were cut at {counted(section.max_samples, 'instance')}."
    if section.delay:
        yield f"Each target arrived {counted(section.delay, 'instance')} late."
    if section.normalize:
        yield "Features were min-max scaled over the instances seen so far."
    yield from (_model(name, model) for name, model in section.models.items())
