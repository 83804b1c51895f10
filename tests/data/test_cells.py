from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.data.cells import Markers, number_text, read_number

FLOATS = st.floats(allow_nan=False, allow_infinity=False)
AMOUNTS = st.decimals(-(10**12), 10**12, places=3)


@given(FLOATS)
def test_a_printed_float_is_read_back_under_either_mark(value):
    assert read_number(repr(value), ".").value == value
    assert read_number(repr(value).replace(".", ","), ",").value == value
    assert float(number_text(value)) == value


@given(AMOUNTS, st.sampled_from([",.", ".,", " ,", "\u202f,", "'.", "\u2019."]))
def test_thousands_are_read_in_every_convention(amount, marks):
    written = f"{amount:,}".translate(str.maketrans(",.", marks))
    assert read_number(written, marks[1]).value == float(amount)


@given(AMOUNTS)
def test_a_percentage_is_the_fraction_that_a_spreadsheet_stores(amount):
    assert read_number(f"{amount}%", ".") == (float(amount / Decimal(100)), "%")


@given(st.text("0123456789.,+-eE() %$", max_size=8))
def test_reading_agrees_with_python_wherever_python_reads(text):
    try:
        expected = float(text)
    except ValueError:
        assert read_number(text, ".") is None or set(text) & set(",-() %$")
    else:
        assert read_number(text.strip(), ".").value == expected


@pytest.mark.parametrize(
    ("text", "value"),
    [("(12.5)", -12.5), ("12.5-", -12.5), ("-$3", -3), ("\uff11\uff12", 12), ("1,23,456", 123456)],
)
def test_other_ways_to_write_a_number(text, value):
    assert read_number(text, ".").value == value


@pytest.mark.parametrize(
    "text", ["1,23", "0,123", "1.2.3", "10²", "1_000", "3-4", "--1", "(-1)", "(1", "e5", "1st", "."]
)
def test_near_misses_are_not_numbers(text):
    assert read_number(text, ".") is None


def test_a_numeric_marker_matches_however_it_is_written():
    markers = Markers.of([-200, "Unknown", 0])
    assert all(text in markers for text in ["-200", "-200,0", "-2e2", "unknown"])
    assert not any(text in markers for text in ["200", "known", "false"])
