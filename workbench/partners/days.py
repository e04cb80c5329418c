"""How a program's days came out."""

from datetime import date

import polars as pl

from recon_assets.storage.digests import digest
from recon_home.home import Home
from recon_home.snapshot import Snapshot
from recon_schemas.tables.proof import STANDS
from webhook_assets.summary import summarise
from webhook_assets.withheld import IS_OWN_FAILURE
from workbench.partners.models import Day, Page
from workbench.partners.paging import page_of, place_in
from workbench.refusals import not_found

_MAX_REMEMBERED = 5000
_remembered: dict[str, Day] = {}
"""By the names of the parts that a day was read from, which are their hashes. A day may have a million breaks."""


def list_days(home: Home, program: str, cursor: str | None, limit: int) -> Page[Day]:
    snapshot, before = Snapshot.open(home.lake, program), place_in("days", cursor, date) or date.max
    days = sorted((day for day in snapshot.days if day < before), reverse=True)[: limit + 1]
    return page_of("days", [(day, _day(snapshot, day)) for day in days], limit)


def find_day(home: Home, program: str, day: date) -> Day:
    snapshot = Snapshot.open(home.lake, program)
    if day not in snapshot.days:
        raise not_found()
    return _day(snapshot, day)


def _day(snapshot: Snapshot, day: date) -> Day:
    key = digest(snapshot.program, repr((day, snapshot.days[day], day == snapshot.newest and snapshot.undated)))
    if not (found := _remembered.get(key)):
        standing = snapshot.scan("breaks", [day]).filter(STANDS)
        told, own_failures = pl.collect_all(
            [standing.filter(~IS_OWN_FAILURE).select("code"), standing.filter(IS_OWN_FAILURE)]
        )
        if len(_remembered) >= _MAX_REMEMBERED:
            _remembered.clear()
        found = _remembered[key] = Day(**dict(summarise(snapshot, day, told, own_failures, version=0)), date=day)
    return found
