"""What one cell means: a number as people write it, or nothing at all."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

# Missing in any column, in any letter case.
BLANKS = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "-nan", "null", "<null>", "<na>", "\\n", "#n/a", "#na"}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# Missing among numbers only: among words, "none" or "-" is often a real category.
BLANKS_AMONG_NUMBERS = BLANKS | {"none", "nil", "missing", "-", "--", "\u2013", "\u2014", ".", ".."}

TRUTH = {"true": 1.0, "false": 0.0}

# A thousand and more in some countries, and a little over one in others.
LOOKS_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")

# Full-width forms, typographic minus signs and apostrophes, and no-break spaces.
ASCII_FORMS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u2212\u2013\u2019\u00a0\u202f\u2009", "--'   "
)

_CURRENCY = r"[$€£¥₹] | [A-Z]{1,2}\$ | USD | EUR | GBP | CHF | JPY | CNY | INR | CAD | AUD | BRL"
# Without a space, only these are units: 12B and 3rd are codes.
_ATTACHED = r"[kmµ]?g | [kcmµn]?m | m[lL] | m?s | min | h | lbs? | ft | oz | [kKMG]B | k?Hz | kWh?"


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    return re.compile(
        rf"""(?P<bracket>\()? (?P<sign>[-+])? (?:(?P<currency>{_CURRENCY})[ ]?(?P<inner_sign>-)?)?
        (?=[{decimal}]?\d)
        (?P<whole>[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+ | [1-9]\d?(?:,\d\d)+,\d{{3}} | \d*)
        (?:[{decimal}](?P<fraction>\d*))? (?P<exponent>[eE][-+]?\d+)? (?P<last_sign>-)?
        (?P<unit>[ ]?[%$€£¥₹] | [ ]?°[CF]? | [ ][^\W\d_][\w/]{{0,7}} | {_ATTACHED})?
        (?(bracket)\))""",
        re.VERBOSE,
    )


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class Number(NamedTuple):
    value: float
    unit: str = ""


def read_number(text: str, decimal: str) -> Number | None:
    """The number in a trimmed cell, given its decimal mark. A percentage becomes a fraction."""
    if (word := text.lower()) in TRUTH:
        return Number(TRUTH[word])
    if word.lstrip("+-") in ("inf", "infinity", "∞"):
        return Number(float("-inf" if word.startswith("-") else "inf"))
    match = _GRAMMARS[decimal].fullmatch(text.translate(ASCII_FORMS))
    if match is None:
        return None
    signs = [sign for sign in match.group("bracket", "sign", "inner_sign", "last_sign") if sign]
    if len(signs) > 1:
        return None
    whole = re.sub(r"\D", "", match["whole"])
    unit = (match["currency"] or "") + (match["unit"] or "").strip()
    fraction = match["fraction"] or ""
    if unit == "%":  # moving the point, unlike dividing, gives the float nearest the fraction
        whole, fraction = whole[:-2], whole[-2:].zfill(2) + fraction
    value = float(f"0{whole}.{fraction}{match['exponent'] or ''}")
    return Number(-value if signs and signs != ["+"] else value, unit)


def as_number(text: str) -> float | None:
    """The value of a cell under either decimal mark, unless a word follows it."""
    number = read_number(text, ".") or read_number(text, ",")
    return None if number is None or number.unit[:1].isalpha() else number.value


def number_text(value: float) -> str:
    """A number as the name of a category or class, the same for 1 and 1.0."""
    return repr(float(value) + 0.0).removesuffix(".0")


@dataclass(frozen=True)
class Markers:
    """The user's own spellings of missing. A number matches however it is written."""

    words: frozenset[str] = frozenset()
    numbers: tuple[float, ...] = ()

    @classmethod
    def of(cls, missing: Iterable[object]) -> "Markers":
        words = {str(marker).strip().lower() for marker in missing}
        numbers = (as_number(word) for word in sorted(words - TRUTH.keys()))
        return cls(frozenset(words), tuple(number for number in numbers if number is not None))

    def __contains__(self, text: str) -> bool:
        return text.lower() in self.words or (
            bool(self.numbers) and text.lower() not in TRUTH and as_number(text) in self.numbers
        )
