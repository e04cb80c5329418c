"""Currencies and single amounts. For whole columns, see `money`."""

from decimal import Decimal

from iso4217 import Currency

# ISO 4217 no longer lists these, but old statements still carry them.
_WITHDRAWN = dict.fromkeys(["ATS", "BGN", "DEM", "FIM", "FRF", "HRK", "IEP", "NLG"], 2)

EXPONENTS: dict[str, int] = _WITHDRAWN | {c.code: c.exponent for c in Currency if c.exponent is not None}
BY_NUMBER: dict[str, str] = {f"{c.number:03d}": c.code for c in Currency if c.exponent is not None}

MAX_MINOR = 10**15 - 1


def to_minor(amount: Decimal | str | int, currency: str) -> int:
    """Major units to minor units. Raises ValueError rather than round."""
    if currency not in EXPONENTS:
        raise ValueError(f"{currency!r} is not an ISO 4217 currency")
    try:
        numerator, denominator = Decimal(amount).as_integer_ratio()
    except (ArithmeticError, ValueError):
        raise ValueError("the amount is not a decimal number") from None
    minor, rest = divmod(numerator * 10 ** EXPONENTS[currency], denominator)
    if rest:
        raise ValueError(f"{currency} amounts have at most {EXPONENTS[currency]} decimals")
    if abs(minor) > MAX_MINOR:
        raise ValueError("amounts have at most 15 digits")
    return minor


def to_major(minor: int, currency: str, *, grouped: bool = False) -> str:
    """Minor units as decimal text: `-12.30`, or `-1,234.50` when grouped."""
    return format(Decimal(minor).scaleb(-EXPONENTS[currency]), ",f" if grouped else "f")
