"""Bands of a break's age in days, as an address spells them: `4-7`, or `31-` for no upper limit."""

import re
from collections.abc import Mapping

from recon_schemas.errors import INVALID_REQUEST

AGE_BANDS = {"0-3": "Up to 3 days", "4-7": "4 to 7 days", "8-30": "8 to 30 days", "31-": "Over 30 days"}


def limits_of(band: str) -> tuple[int | None, int | None]:
    """The least and the most days. Any band will do, and not only those that pages offer."""
    if not (found := re.fullmatch(r"([0-9]{0,5})-([0-9]{0,5})", band or "-")):
        raise INVALID_REQUEST.error("Write an age as days from and to, like 4-7, or 31- for no upper limit.")
    least, most = (int(days) if days else None for days in found.groups())
    return least, most


def count_by_band(breaks_by_age: Mapping[int, int]) -> dict[str, int]:
    counts = dict.fromkeys(AGE_BANDS, 0)
    limits = {band: limits_of(band)[1] for band in AGE_BANDS}
    for age, breaks in breaks_by_age.items():
        counts[next(band for band, most in limits.items() if most is None or age <= most)] += breaks
    return counts
