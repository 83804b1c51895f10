"""Numbers and lists as a reader wants them."""

import math
import re
from collections.abc import Iterable
from typing import Any

MINUS = "\N{MINUS SIGN}"
NOTHING = "\N{EN DASH}"
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def printable(text: str) -> str:
    """One line, without the characters that break or reverse the text around them."""
    return _UNPRINTABLE.sub(" ", text)


def known(value: Any) -> bool:
    return value is not None and not (isinstance(value, float) and math.isnan(value))


def number(value: Any, style: str = ".3f") -> str:
    if not known(value):
        return NOTHING
    if style == "#.4g" and 1e3 <= abs(value) < 1e12:
        style = ",.0f"
    diverged = style == ".3f" and abs(value) >= 1e6
    return format(value, ".3g" if diverged else style).replace("-", MINUS)


def whole(value: Any) -> str:
    return number(value, ",.0f")


def p_value(value: Any) -> str:
    return "< 0.001" if known(value) and value < 0.001 else number(value)


def p_is(value: Any) -> str:
    text = p_value(value)
    return f"p {'' if text.startswith('<') else '= '}{text}".replace(" ", "\N{NO-BREAK SPACE}")


def spread(mean: Any, std: Any) -> str:
    return f"{number(mean)} ± {number(std)}" if known(mean) and known(std) else number(mean)


def interval(low: Any, high: Any, style: str = "+.3f") -> str:
    return f"{number(low, style)} to {number(high, style)}" if known(low) else NOTHING


def span(values: Iterable[float]) -> str:
    """From the least to the greatest, or the one value that they all have."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(f"{value:,g}" for value in ordered[:1] + ordered[-1:]))


def true_minus(sentence: str) -> str:
    """A hyphen would let a line break after the sign."""
    return re.sub(r"(?<!\w)-(?=\d)", MINUS, sentence)


def listed(items: Iterable[object]) -> str:
    *most, last = map(str, items)
    return f"{', '.join(most)} and {last}" if most else last
