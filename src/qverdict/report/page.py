"""The sections of the report, and the page that holds them."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from qverdict.errors import counted
from qverdict.report import prose, tables
from qverdict.report.data import ReportData
from qverdict.report.drawing.marks import Figure
from qverdict.report.drawing.svg import svg
from qverdict.report.drawing.text import printable
from qverdict.report.figures import circuit, learning, reliability, robustness, scores
from qverdict.report.methods import methods

# Each yields figures, tables or paragraphs. A section to which none yields anything is absent.
SECTIONS = {
    "Differences": (scores.differences, tables.comparisons),
    "Scores": (scores.folds, tables.summary),
    "Ranks": (scores.ranks,),
    "Noise": (prose.under_noise, robustness.noise),
    "Shots": (robustness.shots,),
    "Calibration": (reliability.reliability, tables.calibration),
    "Shifts": (robustness.shifts,),
    "Constraints": (tables.constraints,),
    "Cost": (tables.cost,),
    "Learning": (learning.epochs,),
    "Streams": (prose.on_streams, tables.streams, learning.streams),
    "Circuit": (circuit.circuits,),
}


@dataclass
class Section:
    title: str
    parts: list[Figure | tables.Table | str]


def sections_of(data: ReportData) -> list[Section]:
    every = [
        Section(title, [part for make in makers for part in make(data)])
        for title, makers in SECTIONS.items()
    ]
    return [section for section in every if section.parts]


def render(data: ReportData, sections: Sequence[Section]) -> str:
    environment = Environment(
        loader=PackageLoader("qverdict.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda v: printable(v) if isinstance(v, str) and not isinstance(v, Markup) else v,
    )
    environment.filters["svg"] = svg
    environment.tests["figure"] = lambda part: isinstance(part, Figure)
    return environment.get_template("page.html").render(
        scope=_scope(data),
        failures=list(prose.failures(data)),
        answers=prose.answers(data, matched=True),
        rivals=prose.answers(data, matched=False),
        cautions=list(prose.cautions(data)),
        sections=sections,
        provenance=prose.provenance(data),
        methods=list(methods(data)),
        study=data.study,
    )


def _scope(data: ReportData) -> list[str]:
    study = data.study
    sizes: dict[str, Sized] = {}
    if study.datasets:
        sizes |= {"dataset": study.datasets, "model": study.models, "fold": study.folds}
        sizes |= {"seed": range(study.n_seeds)} if study.n_seeds > 1 else {}
    if study.streams:
        sizes |= {"stream": study.streams.sources, "online model": study.streams.models}
    return [counted(len(members), noun) for noun, members in sizes.items()]
