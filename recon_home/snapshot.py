"""A program's reconciled days, as of one moment.

Results are files that never change. One small file per program, its head, says which of them are current, and is
replaced in one step. So whoever reads through a snapshot never sees two versions of a day, and needs no database.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Self

import polars as pl

from recon_home.folders import Folder
from recon_home.scans import scan_files
from recon_schemas.errors import DAY_NOT_RECONCILED, NOTHING_RECONCILED, DamagedFile, TieoutError
from recon_schemas.lake_tables import TABLES
from recon_schemas.tables.proof import BREAKS

LAKE_FORMAT = 1
STORE = "_store"
"""Hive, Spark and Athena pass over a folder whose name starts with an underscore."""
_CHECKSUM = b', "sha256": '


def store_prefix(program: str) -> str:
    return f"{STORE}/{program}"


def head_path(program: str) -> str:
    return f"{store_prefix(program)}/head.json"


def scan_parts(lake: Folder, table: str, parts: Iterable[str], *, check: bool = True) -> pl.LazyFrame:
    """The parts in today's contract of the table, whichever version of it they were written in.

    Each is first checked against its hash. Only a search that rules parts out by one column goes without that.
    """
    if not (parts := list(parts)):
        return TABLES[table].empty().lazy()
    scan = partial(pl.scan_parquet, schema=TABLES[table].schema, missing_columns="insert", extra_columns="ignore")
    return scan_files(lake, parts, scan, check=check)


@dataclass(frozen=True)
class StoredDay:
    fingerprint: str
    """Of the day's files, settings, decisions, engine and tables. An earlier day can change while this stays."""
    tables: dict[str, list[str]]
    """The Parquet files of each table that has rows."""


@dataclass(frozen=True)
class Snapshot:
    lake: Folder
    program: str
    days: dict[date, StoredDay]
    undated: StoredDay | None = None
    """The breaks that belong to no day, such as a stray file's. They are read with those of the newest day."""
    closing_mark: str | None = None
    """The hash of the last approval in the decision log that bears on closed days, when these days were committed."""

    @classmethod
    def open(cls, lake: Folder, program: str) -> Self:
        path = head_path(program)
        try:
            stored = lake.read(path)
        except FileNotFoundError:
            return cls(lake, program, {})
        try:
            head = json.loads(stored)
            if head["format"] > LAKE_FORMAT:
                raise TieoutError(f"The lake's file {path} has format {head['format']}, which needs a newer Tieout.")
            # The first heads had only a format and days.
            if head.keys() != {"format", "days"} and stored != _with_checksum(stored.rpartition(_CHECKSUM)[0]):
                raise ValueError
            days = {date.fromisoformat(day): StoredDay(**entry) for day, entry in head["days"].items()}
            undated = StoredDay(**head["undated"]) if head.get("undated") else None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise DamagedFile(f"The lake's file {path} is damaged. `tieout run` writes it again.") from None
        return cls(lake, program, days, undated, head.get("closing_mark"))

    def commit(self) -> None:
        head = {
            "format": LAKE_FORMAT,
            "days": {str(day): vars(entry) for day, entry in sorted(self.days.items())},
            "undated": self.undated and vars(self.undated),
            "closing_mark": self.closing_mark,
        }
        self.lake.write(head_path(self.program), _with_checksum(json.dumps(head).encode()[:-1]))

    @property
    def version(self) -> str:
        """Changes whenever any day does, or the breaks that belong to none."""
        entries = [*sorted(self.days.items()), *([("undated", self.undated)] if self.undated else [])]
        return hashlib.sha256(" ".join(f"{day} {entry.fingerprint}" for day, entry in entries).encode()).hexdigest()

    @property
    def newest(self) -> date | None:
        return max(self.days, default=None)

    def reconciled_day(self, day: date | None) -> date:
        """The day asked for, by default the newest, if it is reconciled."""
        if self.newest is None:
            raise NOTHING_RECONCILED.error(f"{self.program} has no reconciled day yet.")
        if day and day not in self.days:
            raise DAY_NOT_RECONCILED.error(
                f"{self.program} is reconciled from {min(self.days)} to {self.newest}, not on {day}."
            )
        return day or self.newest

    def through(self, last: date) -> list[date]:
        return [day for day in self.days if day <= last]

    def scan(self, table: str, days: Sequence[date]) -> pl.LazyFrame:
        """The table's rows for these days, in the order given."""
        if table != BREAKS.name or not (self.undated and self.undated.tables) or self.newest not in days:
            return self._scan(table, days)
        at, undated = days.index(self.reconciled_day(None)), self.undated_breaks()
        # A file can be rejected both on its day and on a rereading, and that is one break.
        newest = self._scan(table, [days[at]]).filter(~pl.col("break_id").is_in(undated["break_id"].implode()))
        return pl.concat([self._scan(table, days[:at]), newest, undated.lazy(), self._scan(table, days[at + 1 :])])

    def undated_breaks(self) -> pl.DataFrame:
        parts = self.undated.tables.get(BREAKS.name, []) if self.undated else []
        return scan_parts(self.lake, BREAKS.name, parts).collect()

    def _scan(self, table: str, days: Sequence[date]) -> pl.LazyFrame:
        return scan_parts(self.lake, table, (part for day in days for part in self.days[day].tables.get(table, ())))

    def read(self, table: str, day: date) -> pl.DataFrame:
        return self.scan(table, [day]).collect()


def _with_checksum(members: bytes) -> bytes:
    """Takes a JSON object without its closing brace. Adds a last member, with the SHA-256 of the object as it was."""
    return b'%s%s"%s"}' % (members, _CHECKSUM, hashlib.sha256(members + b"}").hexdigest().encode())
