"""Measurements as functions of Pauli expectations, exact or from shots."""

from collections.abc import Callable, Hashable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP, VarianceMP
from pennylane.pauli import PauliSentence
from scipy.special import bdtr, ndtri

from qverdict.arrays import Floats
from qverdict.circuits.noise.gates import UnsupportedError, as_array, has_gradient
from qverdict.circuits.noise.program import MAX_NOISY_QUBITS, word_sums
from qverdict.circuits.noise.transfer import LETTERS, Observable, Wires, Word, traces_with
from qverdict.errors import InputError

MOST_MATRIX_QUBITS = 8
Records = dict[Any, Hashable]  # the wire that holds each mid-circuit measurement's result
Setting = dict[Hashable, str]  # the letter that each wire is measured in


class Output(NamedTuple):
    """One measurement: its kind, and the observables whose expectations it is made of."""

    kind: type[MeasurementProcess]
    observables: list[Observable]

    @classmethod
    def of(cls, measurement: MeasurementProcess, wires: Wires, records: Records) -> "Output":
        """`wires` are those of a measurement that names none."""
        observable = measurement.obs
        if has_gradient(getattr(observable, "data", ())):
            raise UnsupportedError(f"the gradient of {observable.name}")
        if measurement.mv is not None:
            return cls.of(_of_records(measurement, records), wires, {})
        if isinstance(measurement, ProbabilityMP):
            setting = _setting(observable, measurement.wires or wires)
            return cls(ProbabilityMP, [{word: 1.0} for word in sub_words(setting)])
        if not isinstance(measurement, ExpectationMP | VarianceMP) or observable is None:
            raise UnsupportedError(str(measurement))
        if isinstance(measurement, VarianceMP):
            return cls(VarianceMP, [_words(observable, 1), _words(observable, 2)])
        return cls(ExpectationMP, [_words(observable, 1)])

    def values(self, means: Floats) -> Floats:
        if self.kind is ProbabilityMP:
            return walsh(means) / len(means)
        return means[1:] - means[:1] ** 2 if self.kind is VarianceMP else means

    def pullback(self, means: Floats, grad: Floats) -> Floats:
        if self.kind is VarianceMP:
            return np.vstack([-2 * means[:1] * grad, grad])
        return self.values(grad)


class Outputs:
    """All of a circuit's. Arrays have a column for each row."""

    def __init__(self, outputs: Sequence[Output]) -> None:
        self.outputs = outputs
        self.observables = [observable for own in outputs for observable in own.observables]
        self._are_plain = all(own.kind is ExpectationMP for own in outputs)
        self._cuts = np.cumsum([len(own.observables) for own in outputs])[:-1]

    def of(self, means: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Their values from the observables' means, and the map of their gradient to the means'."""
        if self._are_plain:
            return means, lambda grad: grad
        parts = list(zip(self.outputs, np.split(means, self._cuts), strict=True))
        values = [own.values(part) for own, part in parts]

        def pullback(grad: Floats) -> Floats:
            grads = np.split(grad, np.cumsum([len(own) for own in values])[:-1])
            return np.vstack([o.pullback(m, g) for (o, m), g in zip(parts, grads, strict=True)])

        return np.vstack(values), pullback


class Sampler:
    """Estimates of the observables' means from shots, given the exact means of `words`.

    With `together`, words that agree on their shared wires are read off the same bit strings.
    Otherwise each has shots of its own, unless a variance or a distribution rests on several.
    """

    def __init__(self, outputs: Outputs, together: bool) -> None:
        settings: list[Setting] = []
        sums = []  # For each observable, the weight of each word of each group.
        for output in outputs.outputs:
            words = dict.fromkeys(word for own in output.observables for word in own)
            is_joint = together or (output.kind is not ExpectationMP and sum(map(bool, words)) > 1)
            places: dict[Word, int | None] = {}
            for word in sorted(words, key=len, reverse=True):
                own = [place for place in dict.fromkeys(places.values()) if place is not None]
                places[word] = _join(word, settings, own) if is_joint and word else None
            sums += [{(places[w], w): k for w, k in own.items()} for own in output.observables]
        keys, self._sums = word_sums(sums)
        alone = [word for place, word in keys if place is None]
        self._groups = [sub_words(setting) for setting in settings]
        self.words = [*alone, *(word for group in self._groups for word in group)]
        held: list[tuple[int | None, Word]] = [(None, word) for word in alone]
        held += [(place, word) for place, group in enumerate(self._groups) for word in group]
        rows = {key: row for row, key in enumerate(held)}
        self._used, self._n_alone = [rows[key] for key in keys], len(alone)

    def draw(self, means: Floats, shots: int, generator: np.random.Generator) -> Floats:
        is_sound = np.isfinite(means).all(axis=0)
        sizes = np.cumsum([self._n_alone, *map(len, self._groups)])[:-1]
        alone, *groups = np.split(np.where(is_sound, means, 1).astype(float), sizes)
        counts = binomial(shots, ((1 + alone) / 2).clip(0, 1), generator)
        estimates = [2 * counts / shots - 1]
        for group in groups:
            chances = walsh(group).clip(0)
            estimates.append(
                walsh(generator.multinomial(shots, (chances / chances.sum(0)).T).T) / shots
            )
        return np.where(is_sound, self._sums @ np.vstack(estimates)[self._used], np.nan)


def binomial(shots: int, chances: Floats, generator: np.random.Generator) -> Floats:
    """Counts that move with their chances, so that one seed gives two close circuits close errors.

    NumPy's draws fall out of step with each other, and `scipy.stats.binom.ppf` is slower.
    """
    if shots > 10**6:  # `bdtr` loses its digits.
        return generator.binomial(shots, chances).astype(float)
    levels = generator.random(chances.shape)
    z = ndtri(levels).clip(-9, 9)
    spread, skew = np.sqrt(shots * chances * (1 - chances)), (1 - 2 * chances) / 6
    counts = (shots * chances + z * spread + (z**2 - 1) * skew).round().clip(0, shots)
    moving = np.ones(counts.shape, bool)
    while moving.any():
        count, chance, level = counts[moving], chances[moving], levels[moving]
        is_low = bdtr(count, shots, chance) < level
        is_high = (count > 0) & (bdtr(np.maximum(count - 1, 0), shots, chance) >= level)
        counts[moving] += is_low.astype(int) - is_high
        moving[moving] = is_low != is_high
    return counts


def sub_words(setting: Setting) -> list[Word]:
    """Every word that one setting measures, with the first wire as the highest bit."""
    if len(setting) > MAX_NOISY_QUBITS:
        raise InputError(
            f"Noisy simulation takes at most {MAX_NOISY_QUBITS} qubits in one distribution, and "
            f"this circuit needs {len(setting)}. Measure fewer wires, or use no noise."
        )
    choices = product(*([(), (pair,)] for pair in setting.items()))
    return [frozenset(sum(choice, ())) for choice in choices]


def walsh(values: np.ndarray) -> np.ndarray:
    """Along the first axis: between the chances of bit strings and the means of their parities."""
    size, n_rows = values.shape
    for _ in range(size.bit_length() - 1):
        zero, one = values.reshape(2, size // 2, n_rows)
        values = np.stack([zero + one, zero - one], 1)
    return values.reshape(size, n_rows)


def _join(word: Word, settings: list[Setting], preferred: list[int]) -> int:
    """The number of a setting that now measures `word`."""
    for number in (*preferred, *range(len(settings))):
        if all(settings[number].get(wire, letter) == letter for wire, letter in word):
            break
    else:
        number = len(settings)
        settings.append({})
    settings[number].update(sorted(word, key=repr))  # A set's order differs between processes.
    return number


def _of_records(measurement: MeasurementProcess, records: Records) -> MeasurementProcess:
    """A statistic of mid-circuit results as one of the wires that hold them."""
    values = measurement.mv if isinstance(measurement.mv, Sequence) else [measurement.mv]
    wires = [records[op] for value in values for op in value.measurements]
    if isinstance(measurement, ProbabilityMP) and len(set(wires)) == len(wires):
        return qml.probs(wires)
    if not isinstance(measurement, ExpectationMP | VarianceMP) or len(wires) > MOST_MATRIX_QUBITS:
        raise UnsupportedError(str(measurement))
    results = np.diag([float(result) for _, result in measurement.mv.items()])
    return type(measurement)(qml.Hermitian(results, wires))


def _setting(observable: Any, wires: Sequence[Hashable]) -> Setting:
    if observable is None:
        return dict.fromkeys(wires, "Z")
    factors = observable.operands if isinstance(observable, qml.ops.Prod) else [observable]
    if len(factors) != len(wires) or not all(isinstance(f, qml.X | qml.Y | qml.Z) for f in factors):
        raise UnsupportedError(f"the probabilities of {observable}")
    return {factor.wires[0]: factor.name[-1] for factor in factors}


def _words(observable: Any, power: int) -> Observable:
    sentence: PauliSentence | None = observable.pauli_rep
    if sentence is not None:
        sentence = PauliSentence({word: as_array(k).item() for word, k in sentence.items()})
        terms = (sentence @ sentence if power == 2 else sentence).items()
        return {frozenset(word.items()): k.real for word, k in terms if abs(k.real) > 1e-14}
    wires = observable.wires
    if len(wires) > MOST_MATRIX_QUBITS:
        raise UnsupportedError(f"{observable.name} on more than {MOST_MATRIX_QUBITS} qubits")
    matrix = np.linalg.matrix_power(as_array(qml.matrix(observable, wire_order=wires)), power)
    weights = traces_with(matrix) / len(matrix)
    return {
        frozenset(pair for pair in zip(wires, letters, strict=True) if pair[1] != "I"): weight
        for letters, weight in zip(product(LETTERS, repeat=len(wires)), weights, strict=True)
        if abs(weight) > 1e-14
    }
