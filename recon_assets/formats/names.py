"""The business date in a file's name."""

import re
from contextlib import suppress
from datetime import date

UNDATED = date.min
"""Stands for the date of a file that has none, where a file is only being looked at."""

# A time stamp or sequence number may follow the date without a gap. Nothing may lead it: inside a longer number,
# eight digits look like a date too often.
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)\d{0,9}(?!\d)", re.ASCII)


def date_in(name: str) -> date | None:
    """The date in the last part of a path; None if it has none, or two that differ."""
    found: set[date] = set()
    for year, _, month, day in _DATE.findall(name.rpartition("/")[2]):
        with suppress(ValueError):
            found.add(date(int(year), int(month), int(day)))
    return found.pop() if len(found) == 1 else None
