"""The record of what each stage computed, and the lake's partition folders that show the current results."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import cache, cached_property
from typing import Any, NamedTuple

import sqlalchemy as sa

from recon_assets.storage.parts import Part, PartStore
from recon_assets.storage.tables import day_seals, day_versions, partitions, results
from recon_home.database.base import now, upsert
from recon_home.folders import FileInfo
from recon_home.home import Home
from recon_home.snapshot import Snapshot, StoredDay
from recon_schemas.lake_tables import TABLES

_QUERY_KEYS = 5000
_SAVE_SECONDS = 1
_IN_DOUBT = "in doubt"
"""Marks folders that have files, of no known result."""
_NO_FILES: set[str] = set()


class Basis(NamedTuple):
    """What a stage read of other results and of the settings. The database stores one as a JSON list."""

    reads: dict[str, list[list[int]]]
    """For each table, or its stage's notes, the spans of days, counted back from the result's. A setting has none."""
    digest: str
    """Of what was there."""


@dataclass(frozen=True)
class Result:
    """One stage's output for one day."""

    stage: str
    day: date
    fingerprint: str
    """Of its key, tables and notes. So a day that comes out as before keeps it, whatever happened to earlier days."""
    tables: dict[str, list[Part]]
    notes: dict[str, Any]
    """The few facts that later stages need besides the rows."""
    run_id: str | None
    key: str | None = field(default=None, compare=False)
    """Of what the stage was given for the day. See `Plan.key`."""
    bases: tuple[Basis, ...] = field(default=(), compare=False)
    """Each state of the other results from which the stage has made this one."""


def partition_folder(table: str, program: str, day: date) -> str:
    return f"{table}/program={program}/date={day}"


def find_results(database: sa.Engine, program: str, fingerprints: Sequence[str]) -> dict[str, Result]:
    return {result.fingerprint: result for result in _read(database, program, results.c.fingerprint, fingerprints)}


def _read(database: sa.Engine, program: str, column: sa.Column[Any], values: Sequence[object]) -> Iterator[Result]:
    with database.connect() as connection:
        for start in range(0, len(values), _QUERY_KEYS):
            wanted = column.in_(values[start : start + _QUERY_KEYS])
            for row in connection.execute(sa.select(results).filter_by(program=program).where(wanted)).all():
                content = row.content
                yield Result(
                    stage=row.stage,
                    day=row.day,
                    fingerprint=row.fingerprint,
                    tables={name: list(map(Part.from_stored, parts)) for name, parts in content["tables"].items()},
                    notes=content["notes"],
                    run_id=row.run_id,
                    key=content.get("key"),
                    bases=tuple(map(Basis._make, content.get("bases", ()))),
                )


def read_day_versions(database: sa.Engine, program: str) -> Sequence[sa.Row[Any]]:
    """Every statement and restatement of the program's days, oldest first."""
    with database.connect() as connection:
        return connection.execute(sa.select(day_versions).filter_by(program=program).order_by(day_versions.c.id)).all()


class ResultStore:
    """Use it under the program's lock."""

    def __init__(self, home: Home, program: str, parts: PartStore) -> None:
        self._home, self._program, self._parts = home, program, parts
        self._empty: dict[str, Part] = {}
        self._listings: dict[str, dict[date, set[str]]] = {}

    @cached_property
    def _marks(self) -> dict[str, dict[tuple[str, date], str | None]]:
        query = sa.select(*partitions.c["stage", "day", "published", "reported"]).filter_by(program=self._program)
        with self._home.database.connect() as connection:
            rows = connection.execute(query).all()
        return {
            "published": {(stage, day): fingerprint for stage, day, fingerprint, _ in rows},
            "reported": {(stage, day): fingerprint for stage, day, _, fingerprint in rows},
        }

    @cached_property
    def seals(self) -> dict[date, str]:
        query = sa.select(day_seals.c.day, day_seals.c.seal).filter_by(program=self._program)
        with self._home.database.connect() as connection:
            return {row.day: row.seal for row in connection.execute(query)}

    def seal(self, seals: Mapping[date, str]) -> None:
        new = {day: seal for day, seal in seals.items() if self.seals.get(day) != seal}
        if not new:
            return
        with self._home.database.begin() as connection:
            insert = upsert(connection, day_seals)
            connection.execute(
                insert.on_conflict_do_update(index_elements=["program", "day"], set_={"seal": insert.excluded.seal}),
                [{"program": self._program, "day": day, "seal": seal} for day, seal in new.items()],
            )
        self.seals.update(new)

    def recorded_fingerprints(self) -> set[str]:
        with self._home.database.connect() as connection:
            return set(connection.scalars(sa.select(results.c.fingerprint).filter_by(program=self._program)).all())

    def by_key(self, days: Sequence[date]) -> dict[str | None, list[Result]]:
        """Every result of these days that is on record."""
        found = defaultdict(list)
        for result in _read(self._home.database, self._program, results.c.day, days):
            found[result.key].append(result)
        return found

    def save(self, *made: Result) -> None:
        rows = [
            {
                "program": self._program, "fingerprint": each.fingerprint, "stage": each.stage, "day": each.day,
                "created_at": now(), "run_id": each.run_id,
                "content": {"tables": each.tables, "notes": each.notes, "key": each.key, "bases": each.bases},
            }
            for each in made
        ]  # fmt: skip
        with self._home.database.begin() as connection:
            insert, key = upsert(connection, results), ["program", "fingerprint"]
            connection.execute(
                insert.on_conflict_do_update(index_elements=key, set_={"content": insert.excluded.content}), rows
            )

    @contextmanager
    def saving(self) -> Iterator[Callable[[Result], None]]:
        """Saves the results of small days together, since each commit waits for the disk. A kill loses a second's."""
        unsaved: list[Result] = []
        saved_at = time.monotonic()

        def save(result: Result) -> None:
            nonlocal saved_at
            unsaved.append(result)
            if time.monotonic() - saved_at > _SAVE_SECONDS:
                self.save(*unsaved)
                unsaved.clear()
                saved_at = time.monotonic()

        try:
            yield save
        finally:
            if unsaved:
                self.save(*unsaved)

    def folder_entries(self, table: str) -> dict[str, FileInfo]:
        """Lists the table's partition folders afresh."""
        entries = self._home.lake.entries(f"{table}/program={self._program}")
        self._note_listing(table, entries)
        return entries

    def forget_folders(self) -> None:
        """For when something else has changed the partition folders."""
        self._listings.clear()

    @property
    def published(self) -> Mapping[tuple[str, date], str | None]:
        """By stage and day, the fingerprint of the result that the partition folders were last made to show."""
        return self._marks["published"]

    @property
    def reported(self) -> Mapping[tuple[str, date], str | None]:
        """The same, of the result that Dagster was last told of."""
        return self._marks["reported"]

    def is_reported(self, result: Result) -> bool:
        return self.reported.get((result.stage, result.day)) == result.fingerprint

    def mark_reported(self, reported: Iterable[Result]) -> None:
        self._mark("reported", {(r.stage, r.day): r.fingerprint for r in reported if not self.is_reported(r)})

    def was_published(self, result: Result) -> bool:
        """By the record, without looking at the folders."""
        return self._marks["published"].get((result.stage, result.day)) == result.fingerprint

    def is_published(self, result: Result) -> bool:
        return self.was_published(result) and all(
            self._listing(table).get(result.day, _NO_FILES) == self._names(table, result.day, parts)
            for table, parts in result.tables.items()
        )

    def days_shown_wrong(self, days: Mapping[date, StoredDay]) -> set[date]:
        """Those of these reconciled days of which a partition folder has a file too few or too many."""
        wrong = set()
        for table, contract in TABLES.items():
            listing, always = self._listing(table), contract.always_published
            counts = {day: len(entry.tables[table]) for day, entry in days.items() if table in entry.tables}
            for day in days if always else counts.keys() | (listing.keys() & days.keys()):
                if listing.get(day, _NO_FILES) != _file_names(counts.get(day) or always):
                    wrong.add(day)
        return wrong

    def publish(self, current: Iterable[Result]) -> None:
        """Makes the partition folders show these results. Each file appears whole."""
        stale = [result for result in current if not self.is_published(result)]
        # A crash halfway must leave the folders marked as showing neither version.
        self._mark("published", {(r.stage, r.day): None for r in stale if (r.stage, r.day) in self._marks["published"]})
        for result in stale:
            for table, parts in result.tables.items():
                self._show(table, result.day, parts, self._names(table, result.day, parts))
        self._mark("published", {(result.stage, result.day): result.fingerprint for result in stale})

    def doubt_folders(self, head: Snapshot, opening_day: date) -> None:
        """If the lake or the database is from a backup, the folders of the days they differ on may show anything."""
        recorded, stated = self.recorded_versions(), {day: entry.fingerprint for day, entry in head.days.items()}
        if days := {day for day, _ in recorded.items() ^ stated.items() if day > opening_day}:
            marked = [key for key, mark in self.published.items() if mark and key[1] in days]
            openings = [key for key, mark in self.published.items() if mark and key[1] == opening_day]
            self._mark("published", dict.fromkeys(marked and marked + openings, _IN_DOUBT))

    def retire(self, days: Iterable[date]) -> None:
        """Empties the partition folders of every other day, as after a change of the start date."""
        kept = set(days)
        retired = {key: None for key, mark in self._marks["published"].items() if mark and key[1] not in kept}
        for day in {day for _, day in retired}:
            for table in TABLES:
                self._show(table, day, [], frozenset())
        self._mark("published", dict(retired))

    def recorded_versions(self) -> dict[date, str]:
        """The fingerprint that each day's history ends on."""
        query = sa.select(day_versions.c.day, day_versions.c.fingerprint).filter_by(program=self._program)
        with self._home.database.connect() as connection:
            return {row.day: row.fingerprint for row in connection.execute(query.order_by(day_versions.c.id))}

    def restated_days(self) -> set[date]:
        query = sa.select(day_versions.c.day).filter_by(program=self._program).group_by(day_versions.c.day)
        with self._home.database.connect() as connection:
            return set(connection.scalars(query.having(sa.func.count() > 1)))

    def newest_recorded(self) -> date | None:
        """The last day that the partition folders show. It stands in for a head that is lost."""
        return max((day for (_, day), fingerprint in self._marks["published"].items() if fingerprint), default=None)

    def record_versions(self, versions: dict[date, tuple[str, dict[str, Any]]], run_id: str | None) -> None:
        """Adds each day's fingerprint and content to its history, unless a run that died already did."""
        last = self.recorded_versions()
        # A lost table that is made again with newer libraries has the same rows in other bytes.
        if any(last.get(day) == fingerprint for day, (fingerprint, _) in versions.items()):
            tables = {row.day: row.content["tables"] for row in read_day_versions(self._home.database, self._program)}
            last = {day: last[day] for day in last if day in versions and tables[day] == versions[day][1]["tables"]}
        with self._home.database.begin() as connection:
            shared = {"program": self._program, "committed_at": now(), "run_id": run_id}
            rows = [
                shared | {"day": day, "fingerprint": fingerprint, "content": content}
                for day, (fingerprint, content) in versions.items()
                if last.get(day) != fingerprint
            ]
            if rows:
                connection.execute(day_versions.insert(), rows)

    def _show(self, table: str, day: date, parts: list[Part], names: frozenset[str]) -> None:
        folder, listing = partition_folder(table, self._program, day), self._listing(table)
        for name, part in zip(sorted(names), parts or [self._empty_part(table) for _ in names], strict=True):
            self._home.lake.copy(part.path, f"{folder}/{name}")
        for name in listing.get(day, _NO_FILES) - names:
            self._home.lake.delete(f"{folder}/{name}")
        listing[day] = set(names)

    def _empty_part(self, table: str) -> Part:
        if table not in self._empty or not self._parts.holds([self._empty[table]]):
            self._empty[table] = self._parts.put(table, TABLES[table].empty())
        return self._empty[table]

    def _names(self, table: str, day: date, parts: list[Part]) -> frozenset[str]:
        """Of the files that the day's folder should have."""
        is_reconciled = day >= self._home.settings.programs[self._program].start_date
        return _file_names(len(parts) or (is_reconciled and TABLES[table].always_published))

    def _listing(self, table: str) -> dict[date, set[str]]:
        """The names of the files in each day's folder."""
        if table not in self._listings:
            self._note_listing(table, self._home.lake.names(f"{table}/program={self._program}"))
        return self._listings[table]

    def _note_listing(self, table: str, paths: Iterable[str]) -> None:
        skip, listing = len(f"{table}/program={self._program}/"), defaultdict(set)
        for path in paths:
            folder, _, name = path[skip:].rpartition("/")
            if day := _day_of_folder(folder):
                listing[day].add(name)
        self._listings[table] = dict(listing)

    def _mark(self, mark: str, fingerprints: dict[tuple[str, date], str | None]) -> None:
        if not fingerprints:
            return
        rows = [{"program": self._program, "stage": s, "day": d, mark: value} for (s, d), value in fingerprints.items()]
        with self._home.database.begin() as connection:
            insert = upsert(connection, partitions)
            key = ["program", "stage", "day"]
            connection.execute(
                insert.on_conflict_do_update(index_elements=key, set_={mark: insert.excluded[mark]}), rows
            )
        self._marks[mark] |= fingerprints


@cache
def _file_names(count: int) -> frozenset[str]:
    return frozenset(f"part-{number:04}.parquet" for number in range(count))


@cache
def _day_of_folder(name: str) -> date | None:
    """None for a folder that is not Tieout's."""
    try:
        day = date.fromisoformat(name.removeprefix("date="))
    except ValueError:
        return None
    return day if name == f"date={day}" else None
