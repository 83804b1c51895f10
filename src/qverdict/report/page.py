"""The sections of the report, and the page that holds them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from qverdict.compare.wording import EARNS, question
from qverdict.errors import counted
from qverdict.report import devices, prose, tables, why
from qverdict.report.answers import answers
from qverdict.report.charts import Chart
from qverdict.report.data import ReportData
from qverdict.report.figures import circuit, errors, learning, reliability, robustness, scores
from qverdict.report.formats import printable
from qverdict.report.methods import methods
from qverdict.report.rendering import swatch

# Each yields figures, tables or paragraphs. A section to which none yields anything is absent.
SECTIONS = {
    "Differences": (scores.differences, tables.comparisons),
    "Why": (why.surrogates, why.readings, why.gradient_variance, why.light_cones),
    "Sweeps": (prose.on_sweeps, scores.sweeps, tables.sweeps),
    "Scores": (scores.folds, tables.summary, tables.metrics),
    "Errors": (errors.curves, errors.confusion, errors.residuals),
    "Ranks": (scores.ranks,),
    "Noise": (prose.under_noise, robustness.noise, tables.noise),
    "Shots": (prose.under_shots, robustness.shots, tables.shots),
    "Devices": (devices.gains, devices.differences, devices.scores),
    "Training size": (prose.on_sizes, robustness.learning_curves, tables.learning_curves),
    "Calibration": (reliability.reliability, tables.calibration),
    "Shifts": (robustness.shifts,),
    "Constraints": (tables.constraints,),
    "Cost": (tables.cost,),
    "Learning": (learning.epochs,),
    "Streams": (
        scores.stream_differences,
        tables.stream_comparisons,
        tables.streams,
        learning.streams,
    ),
    "Circuit": (circuit.circuits,),
}


@dataclass
class Section:
    title: str
    parts: list[Chart | tables.Table | why.Readings | str]


def sections_of(data: ReportData) -> list[Section]:
    every = [
        Section(title, [part for make in makers for part in make(data)])
        for title, makers in SECTIONS.items()
    ]
    return [section for section in every if section.parts]


def charts_of(sections: Sequence[Section]) -> dict[str, Chart]:
    return {p.name: p for section in sections for p in section.parts if isinstance(p, Chart)}


def render(data: ReportData, sections: Sequence[Section], svgs: Mapping[str, list[Markup]]) -> str:
    environment = Environment(
        loader=PackageLoader("qverdict.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda v: printable(v) if isinstance(v, str) and not isinstance(v, Markup) else v,
    )
    environment.filters |= {"svgs": lambda chart: svgs[chart.name], "swatch": swatch}
    environment.tests["figure"] = lambda part: isinstance(part, Chart)
    on_streams = any(row["matched"] for row in data.stream_comparisons)
    return environment.get_template("page.html").render(
        scope=_scope(data),
        failures=list(prose.failures(data)),
        answers=list(answers(data)),
        cautions=list(prose.cautions(data)),
        sections=sections,
        provenance=prose.provenance(data),
        methods=list(methods(data)),
        data=data,
        question=EARNS if on_streams and not data.study.pairs else question(data.study),
    )


def _scope(data: ReportData) -> list[str]:
    study, parts = data.study, []
    if study.datasets:
        parts += [counted(len(study.datasets), "dataset"), counted(len(study.models), "model")]
        parts += [data.folds] * bool(data.finished)
        parts += [counted(study.n_seeds, "seed")] * (study.n_seeds > 1)
    if streams := study.streams:
        parts += [
            counted(len(streams.sources), "stream"),
            counted(len(streams.models), "online model"),
        ]
    return parts
