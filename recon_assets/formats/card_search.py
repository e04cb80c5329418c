"""Finds the card numbers of every network in text. What is found depends on the value alone, never on its file."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import polars as pl

_RANGES = {
    "Visa": "4[0-9]{12}(?:[0-9]{3}){0,2}",
    "Mastercard and Mir": "(?:5[1-5]|2[2-7])[0-9]{14}|220[0-9]{14,16}",
    "American Express": "3[47][0-9]{13}",
    "Diners Club": "3[0689][0-9]{12}(?:[0-9]{2,5})?",
    "JCB": "35[0-9]{14,17}|(?:2131|1800)[0-9]{11}",
    "Discover, UnionPay, RuPay, Elo and Verve": "(?:5[06-8]|6[0-9]|8[12])[0-9]{14,17}",
    "short Maestro": "(?:5018|5020|5038|5893|6304|6759|676[1-3])[0-9]{9,11}",
    "UATP": "1(?:[1-9][0-9]{2}|0[1-9][0-9]|00[1-9])[0-9]{11}",
    "Troy, Napas, Humo and Uzcard": "(?:9792|9704|9860|8600)[0-9]{12}",
}
NETWORK_CARD = f"(?:{'|'.join(_RANGES.values())})"
"""One number in ten passes the Luhn test, so a card number must also fit a network's ranges and lengths."""

GAP = "[\\s./\\-_\u2010-\u2015]"
RUN = f"[0-9](?:{GAP}{{0,3}}[0-9]){{12,}}"
"""Enough digits for a card number, in one piece or in groups."""
PADDING = "0{0,12}"
"""Text copied from a fixed-width field keeps its zeros."""

_GROUPINGS = (
    f"(?:[0-9]{{4}}{GAP}{{1,3}}){{3}}[0-9]{{1,4}}",
    f"(?:[0-9]{{4}}{GAP}{{1,3}}){{4}}[0-9]{{1,3}}",
    f"[0-9]{{4}}{GAP}{{1,3}}[0-9]{{6}}{GAP}{{1,3}}[0-9]{{4,5}}",
    "(?:[0-9]{3}[ -]){4,6}[0-9]{1,3}",
    "(?:[0-9]{2}[ -]){6,9}[0-9]{1,2}",
    "(?:[0-9][ -]){12,18}[0-9]",
)
_CANDIDATE = f"(?:^|[^0-9])(?:{PADDING}{NETWORK_CARD}|{'|'.join(_GROUPINGS)})(?:$|[^0-9])"
"""For Polars. It fits every text in which `find_cards` finds something, and few others."""

_ARN_DIGITS = 23
_SHORT_ID = 24
_FEW = 200
_WHOLE = re.compile(f"(?<![0-9])(?![0-9]{{{_ARN_DIGITS}}}(?![0-9])){PADDING}({NETWORK_CARD})(?![0-9])")
_CARD, _NO_DIGIT = re.compile(NETWORK_CARD), re.compile("[^0-9]")
_GROUPED = [re.compile(f"(?<![0-9])(?=({grouping})(?![0-9]))") for grouping in _GROUPINGS]
_UUID_OR_HASH = re.compile(
    "(?<![0-9a-z])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64}"
    "|(?![0-9]{16})(?-i:[0-9a-f]{16}))(?![0-9a-z])",  # Sixteen digits with no letter among them could be a card.
    re.IGNORECASE,
)
_DOUBLED = str.maketrans("0123456789", "0246813579")


class Found(NamedTuple):
    start: int
    end: int
    number: str
    written: str
    """The number with whatever stands between its groups."""


def passes_luhn(digits: str) -> bool:
    return sum(map(int, digits[::-2] + digits[-2::-2].translate(_DOUBLED))) % 10 == 0


def pass_luhn(digits: pl.Series) -> pl.Series:
    """The same test for a whole column, two digits at a time. Null for text that is not up to 19 digits."""
    number = pl.first().cast(pl.UInt64, strict=False)
    worth = pl.lit(pl.Series([int(str(pair // 10).translate(_DOUBLED)) + pair % 10 for pair in range(100)]))
    pairs = (worth.gather(pl.first() // pl.lit(100**place, pl.UInt64) % 100) for place in range(10))
    return digits.to_frame().select(number).select(pl.sum_horizontal(pairs, ignore_nulls=False) % 10 == 0).to_series()


def find_cards(text: str) -> list[Found]:
    """From left to right. Two may overlap, where other groups of digits stand beside a card's."""
    if _CARD.fullmatch(text):  # As most that are looked at are.
        return [Found(0, len(text), text, text)] if passes_luhn(text) else []
    matches = list(_WHOLE.finditer(text))
    if not text.isalnum():
        matches += (match for grouping in _GROUPED for match in grouping.finditer(text))
    found: dict[int, Found] = {}
    for match in matches:
        number, (start, end) = _NO_DIGIT.sub("", match[1]), match.span(1)
        if start not in found and passes_luhn(number) and _CARD.fullmatch(number):
            found[start] = Found(start=start, end=end, number=number, written=match[1])
    random = [match.span() for match in _UUID_OR_HASH.finditer(text)] if found else []
    return sorted(card for card in found.values() if not any(a <= card.start and card.end <= b for a, b in random))


def replace_cards(text: str, replacement: Callable[[Found], str | None]) -> str:
    """A number whose replacement is None stays."""
    pieces, done = [], 0
    for card in find_cards(text):
        if card.end > done and (new := replacement(card)) is not None:
            pieces += [text[done : card.start], new]
            done = card.end
    return "".join(pieces) + text[done:]


def are_arns(values: pl.Series) -> bool:
    """Whether all the values that are long enough for a card number are ARNs."""
    sizes = values.str.len_bytes()
    if (sizes < 13).any():
        return are_arns(values.filter(sizes >= 13))
    return (sizes == _ARN_DIGITS).all() and values.cast(pl.Int128, strict=False).null_count() == values.null_count()


@cache
def _starts_of_15_digit_cards() -> pl.Series:
    """For each four digits, whether they may be such a start. After a leading zero, four digits cannot tell."""
    return (pl.int_range(10_000, eager=True).cast(pl.String).str.zfill(4) + "1" * 11).str.contains(f"^0|{_CANDIDATE}")


def candidate_rows(values: pl.Series) -> pl.Series:
    """The places of the values that have digits enough, in a card number's shape."""
    rows = _quickly_narrowed(values)
    if rows is None:
        return values.str.contains(_CANDIDATE).arg_true()
    return rows.filter(values.gather(rows).str.contains(_CANDIDATE))


def _quickly_narrowed(values: pl.Series) -> pl.Series | None:
    sizes = values.str.len_bytes()
    longest = sizes.max()
    if not (isinstance(longest, int) and 13 <= longest <= _SHORT_ID):
        return None
    if sizes.min() == longest == 15:  # As a network's transaction ids are. Casting is far quicker than searching.
        numbers = values.cast(pl.UInt64, strict=False)
        if numbers.null_count() == values.null_count():
            rows = _starts_of_15_digit_cards().gather(numbers // 10**11).arg_true()
            return rows.filter(pass_luhn(numbers.gather(rows)))
    # A card number cannot start later than this, so the search of most ids ends halfway.
    return values.str.contains(f"(?s)^.{{0,{longest - 13}}}[0-9][^A-Za-z]{{12}}").arg_true()


def candidates(values: pl.Series) -> list[str]:
    """The distinct values that may hold a card number. Polars clears most, so that few need looking at one by one."""
    return likely_among(values.gather(candidate_rows(values)))


def likely_among(texts: pl.Series) -> list[str]:
    """`candidates`, for values that `candidate_rows` has picked."""
    texts = texts.unique()
    return (texts if texts.len() < _FEW else with_luhn_runs(texts)).to_list()


def with_luhn_runs(texts: pl.Series, fitting: str = "") -> pl.Series:
    """The texts with a run of digits that has this pattern in it, and that passes the Luhn test or is beyond it.

    The test here takes no run that is in groups or has over 19 digits.
    """
    runs = pl.DataFrame({"text": texts, "run": texts.str.extract_all(RUN)}).explode("run")
    runs = runs.filter(pl.col("run").str.contains(fitting))
    return runs["text"].filter(pass_luhn(runs["run"]).fill_null(True)).unique()
