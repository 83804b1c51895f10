"""Axes, the two output formats, and the figures with logic of their own."""

import math
import shutil
import subprocess
from itertools import combinations
from types import SimpleNamespace
from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.config.settings import Study
from qverdict.report.drawing.axes import Axis, Plot, Rows
from qverdict.report.drawing.marks import Figure, Line, Style, styles
from qverdict.report.drawing.pdf import pdf
from qverdict.report.drawing.svg import svg
from qverdict.report.drawing.text import shortened, width_of
from qverdict.report.figures.learning import median_curve, streams
from qverdict.report.figures.scores import cliques

UNIT = Axis.around("x", [0, 1])


@given(st.lists(st.floats(-1e100, 1e100) | st.sampled_from([math.nan, math.inf]), max_size=5))
def test_an_axis_holds_its_values_and_has_a_few_distinct_ticks(values):
    axis = Axis.around("x", values)
    assert all(axis.low < value < axis.high for value in values if math.isfinite(value))
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 7


@given(st.floats(-1e7, 1e7), st.floats(0, 1e7))
def test_a_tick_is_labelled_with_its_value(low, span):
    for value, text in Axis.around("x", [low, low + span]).ticks.items():
        written = text.replace("\N{MINUS SIGN}", "-").replace("k", "e3").replace("M", "e6")
        assert float(written) == pytest.approx(value, abs=1e-9)


def test_a_missing_value_breaks_the_line():
    plot = Plot("", UNIT, UNIT)
    plot.series([(0, 0), (0.2, 1), (0.4, math.nan), (0.6, 0), (0.8, 1), (1, 0)], Style("#123456"))
    lines = [mark for mark in plot.marks if isinstance(mark, Line) and mark.colour == "#123456"]
    assert [len(line.points) for line in lines] == [2, 3]


@given(st.text(max_size=200), st.integers(40, 300))
def test_shortened_text_fits(text, room):
    assert width_of(shortened(text, room)) <= room


def test_many_models_all_look_different():
    assert len(set(styles([str(at) for at in range(56)]).values())) == 56


def test_hostile_names_stay_text_in_svg(hostile):
    root = ElementTree.fromstring(svg(Rows(hostile[4], UNIT, [*hostile, "a\0b"])))
    assert {element.tag for element in root} == {"path", "text"}
    text = "".join(root.itertext())
    assert all(name in text for name in [*hostile, "a b"])
    assert root.get("aria-label") == hostile[4]


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler is not installed")
def test_hostile_names_stay_text_in_a_pdf_of_several_pages(hostile):
    names = [*hostile[1:4], "<script>", "a) Tj (\\", "Żółć λ"]
    panels = [Rows(f"panel {at}.", UNIT, names) for at in range(30)]
    content = pdf(Figure("hostile", "", panels, styles(names)))
    done = subprocess.run(["pdftotext", "-", "-"], input=content, capture_output=True, check=True)
    text = done.stdout.decode()
    assert not done.stderr and (pages := text.count("\f")) > 1
    assert all(text.count(name) == len(panels) + pages for name in names)


@given(st.lists(st.floats(1, 8), min_size=3, max_size=8), st.floats(0.1, 5))
def test_two_models_share_a_bar_exactly_when_within_the_critical_difference(ranks, critical):
    bars = cliques(sorted(ranks), critical)
    for a, b in combinations(sorted(ranks), 2):
        assert any(low <= a and b <= high for low, high in bars) == (b - a < critical)


def test_a_learning_curve_ends_when_most_runs_have():
    assert median_curve([[1], [2, 4], [9, 6, 7]]) == [(1, 2), (2, 5)]


def test_a_long_stream_is_thinned_and_a_diverged_model_flattens_no_other():
    levels = {"hybrid": 1.0, "control": 2.0, "no_change": 1e20}
    curves = pd.DataFrame(
        [
            ("water_flow", model, 1000 * window, metric, level, math.nan)
            for model, level in levels.items()
            for metric in ("r2", "mae", "rmse")
            for window in range(1, 1001)
        ],
        columns=["dataset", "model", "instances", "metric", "mean", "std"],
    )
    study = Study.checked({"streams": {"task": "regression"}})
    _, mae, _ = streams(SimpleNamespace(study=study, stream_curves=curves))
    lines = [m.points for m in mae.panels[0].marks if isinstance(m, Line) and len(m.points) > 2]
    assert [len(line) for line in lines] == [120] * 3
    diverged, control, hybrid = (line[0][1] for line in lines)
    assert diverged < control < hybrid - 2
