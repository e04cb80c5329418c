"""The Federal Reserve's calendar, spelled out, so that it checks the engine's library rather than repeats it."""

from datetime import date, timedelta

DAY = timedelta(1)
NEVER = date(9999, 1, 1)

_FIXED = {(1, 1), (6, 19), (7, 4), (11, 11), (12, 25)}
# Month: the weekday, and the first day of the month on which the holiday can fall.
_FLOATING = {1: (0, 15), 2: (0, 15), 5: (0, 25), 9: (0, 1), 10: (0, 8), 11: (3, 22)}


def is_business_day(day: date) -> bool:
    weekday, earliest = _FLOATING.get(day.month, (None, 0))
    eve = day - DAY
    return not (
        day.weekday() >= 5
        or (day.month, day.day) in _FIXED
        or (day.weekday() == 0 and (eve.month, eve.day) in _FIXED)
        or (day.weekday() == weekday and earliest <= day.day < earliest + 7)
    )


def business_day_after(day: date, count: int = 1) -> date:
    while count:
        day += DAY
        count -= is_business_day(day)
    return day
