"""Takes files in: reads each new one once, stores its rows, and records that it came."""

import itertools
import re
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from recon_assets.formats.cards import CardGuard
from recon_assets.formats.fbo import own_lines
from recon_assets.formats.limits import BATCH_BYTES
from recon_assets.formats.options import Accounts, Coverage, ReadOptions
from recon_assets.formats.reader import READER_VERSION, read_file
from recon_assets.formats.repeats import conflicts
from recon_assets.pipeline.build import build_hash
from recon_assets.pipeline.errands import Errand, Json, errands_of
from recon_assets.pipeline.landing import SHARED, kind_of, landed
from recon_assets.progress import Progress
from recon_assets.storage.arrivals import (
    CLEAR_NUMBERS,
    Arrival,
    Size,
    accepted_content,
    failed_content,
    read_arrivals,
    rejected_content,
    reread_content,
)
from recon_assets.storage.digests import digest
from recon_assets.storage.parts import Part, PartStore, id_hashes, repeated_hashes
from recon_assets.storage.tables import files
from recon_assets.threads import in_background, one_ahead
from recon_home.database.base import now
from recon_home.folders import FileInfo, Unavailable
from recon_home.hashes import file_digest
from recon_home.home import Home
from recon_schemas.kinds import KINDS
from recon_schemas.problems import ReaderFailure, Rejected

_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
FILE_ERRAND = "file"
_LARGE_FILES_AT_ONCE = 3
_MB_PER_LARGE_FILE = 450
_MOST_READ_BY_NAME = 500

_Take = Callable[[str, Errand | None], None]


@dataclass(frozen=True)
class _Survey:
    latest: dict[str, Arrival]
    """The last arrival under each name."""
    entries: dict[str, FileInfo]
    """What is in the landing folder now."""


class Intake:
    """Use it under the program's lock."""

    def __init__(self, home: Home, program: str, parts: PartStore) -> None:
        self.home, self.program, self.parts = home, program, parts
        self._card_key = cache(lambda: home.key("card"))
        self._reading = cache(self._hash_reading)
        self._guard = CardGuard(self._card_key)
        self._arrivals: list[Arrival] | None = None
        self._changed: set[str] = set()
        self._landed_as: dict[str, str] = {}
        """Each file's name in the landing folder, by the name on record, which holds no card number."""

    @property
    def arrivals(self) -> list[Arrival]:
        """All that are on record, in the order of their arrival."""
        if self._arrivals is None or len(self._changed) > _MOST_READ_BY_NAME:
            self._arrivals = read_arrivals(self.home.database, self.program)
        elif self._changed:
            kept = [arrival for arrival in self._arrivals if arrival.name not in self._changed]
            changed = read_arrivals(self.home.database, self.program, self._changed)
            self._arrivals = sorted(kept + changed, key=attrgetter("id"))
        self._changed.clear()
        return self._arrivals

    def _changing(self, *names: str) -> AbstractContextManager[sa.Connection]:
        """For every change to the record of the files that have these names."""
        self._changed.update(names)
        return self.home.database.begin()

    @cached_property
    def _survey(self) -> _Survey:
        latest, entries = {arrival.name: arrival for arrival in self.arrivals}, landed(self.home, self.program)
        # A name that is on record was searched for card numbers when it came.
        self._landed_as = {
            name if name in latest else name_on_record(self.home, self._guard, name): name for name in entries
        }
        return _Survey(latest=latest, entries={name: entries[real] for name, real in self._landed_as.items()})

    @property
    def has_deliveries(self) -> bool:
        """Whether a file is new or has changed. Unlike `new_files`, this does not look into the lake."""
        latest = self._survey.latest
        return any(name not in latest or latest[name].stamp != e.stamp for name, e in self._survey.entries.items())

    def new_files(self) -> dict[str, FileInfo]:
        """The files that are new or changed, or that other settings or newer code would read differently."""
        latest, entries = self._survey.latest, self._survey.entries
        return {name: entry for name, entry in entries.items() if not self._is_known(latest.get(name), entry)}

    def take_in(self, settle_seconds: float, progress: Progress) -> list[Arrival]:
        """Returns the files that have left the landing folder, for `record_departures`.

        A file changed in the last `settle_seconds` is waited for once, and left for later if it changes again.
        """
        latest, entries = self._survey.latest, self._survey.entries
        new = self.new_files()
        del self._survey
        if settle_seconds and new:
            youngest = max(entry.modified for entry in new.values())
            time.sleep(min(max(youngest + settle_seconds - time.time(), 0), settle_seconds))
        numbers = itertools.count(1)

        def take(name: str, errand: Errand | None = None) -> None:
            progress(f"reading {name} ({next(numbers)} of {len(new)})")
            try:
                if found := errand and errand.answer():
                    self.parts.list_again()
                self._record(name, new[name], latest.get(name), found or self._examine(name, latest.get(name)))
            except Unavailable as error:
                progress(f"{name} cannot be fetched: {error.reason}")
                self._note_unavailable(name, new[name], latest.get(name), error.reason)
            except FileNotFoundError:
                if (real := self._landed_as[name]) in self.home.landing.names(real.rpartition("/")[0]):
                    raise

        # A small file's work is mostly Python's, which threads would only slow.
        large = sorted((name for name in new if new[name].size > BATCH_BYTES), key=lambda name: -new[name].size)
        small = sorted(new.keys() - large)
        if len(large) > 1 and self.home.settings.deployment.machines_per_day > 1:
            self._share({name: new[name] for name in large}, small, take, progress)
        else:
            at_once = min(_LARGE_FILES_AT_ONCE, self.home.settings.memory_mb // _MB_PER_LARGE_FILE)
            with ThreadPoolExecutor(at_once) as threads:
                reading = threads.map(take, large)
                for name in small:
                    take(name)
                list(reading)
        absent = [arrival for name, arrival in latest.items() if name not in entries]
        archived = [latest[name] for name, entry in entries.items() if entry.is_archived and name not in new]
        self._return_to_earlier_readings(absent + archived)
        return [arrival for arrival in absent if arrival.present]

    def _share(self, large: dict[str, FileInfo], small: list[str], take: _Take, progress: Progress) -> None:
        """The run reads the first file, which is the largest. Workers go on from there, and the run from the end."""
        first, *others = large
        with errands_of(self.home, self.program, progress) as errands:
            offered = {name: errands.offer(FILE_ERRAND, self._order(name, large[name])) for name in others}
            for name in (*small, first):
                take(name, None)
            while offered:
                name = next((name for name in reversed(offered) if not offered[name].is_under_way), next(iter(offered)))
                take(name, offered.pop(name))

    def _order(self, name: str, entry: FileInfo) -> Json:
        reading = self._reading(name.partition("/")[0], str(kind_of(name)))
        return {"name": name, "stamp": entry.stamp, "reading": reading}

    def carry_out(self, order: Json) -> Json | None:
        """Reads a file for another machine's run, which has the lock. None unless both would read the same."""
        name = order["name"]
        if name not in self._survey.entries or self._order(name, self._survey.entries[name]) != order:
            return None
        return self._examine(name, self._survey.latest.get(name))

    def record_departures(self, gone: list[Arrival], stray_days: Mapping[int, list[date]]) -> None:
        """`stray_days` has, by the id of an arrival, the days for which it is a stray file."""
        ids = {arrival.id for arrival in gone}
        rows = [
            {"gone": each.id, "content": each.content | {"left_as_stray": list(map(str, stray_days.get(each.id, ())))}}
            for each in self.arrivals
            if each.id in ids
        ]
        with self._changing(*(arrival.name for arrival in gone)) as connection:
            connection.execute(sa.update(files).filter_by(id=sa.bindparam("gone")).values(present=False), rows)

    def _return_to_earlier_readings(self, absent: list[Arrival]) -> None:
        """For files that cannot be read again. If the settings are back to what they were, so are the rows."""
        for arrival in absent:
            reading = self._reading(arrival.name.partition("/")[0], arrival.kind)
            if reading != arrival.reading and (earlier := arrival.content.get("earlier", {}).get(reading)):
                content = reread_content(arrival, earlier, has_its_rows=True)
                content["left_as_stray"] = arrival.content.get("left_as_stray", [])
                with self._changing(arrival.name) as connection:
                    connection.execute(
                        sa.update(files).filter_by(id=arrival.id).values(reading=reading, content=content)
                    )

    def _is_known(self, arrival: Arrival | None, entry: FileInfo) -> bool:
        if arrival is None or not arrival.present or arrival.stamp != entry.stamp:
            return False
        # An archived file keeps the rows that it has, like one that has left the landing folder.
        return self._is_read(arrival) or (entry.is_archived and arrival.has_rows and self._is_stored(arrival))

    def _is_read(self, arrival: Arrival) -> bool:
        """Whether reading the same bytes again would give what is on record."""
        if arrival.reader_failure and arrival.failed_in_build != build_hash():
            return False
        reading = self._reading(arrival.name.partition("/")[0], arrival.kind)
        return self._is_stored(arrival) and arrival.reading == reading

    def _is_stored(self, arrival: Arrival) -> bool:
        return all(map(self.parts.holds, arrival.days.values()))

    def _options(self, name: str, kind: str) -> ReadOptions:
        """A file is read with the layouts of the program in whose folder it lies."""
        programs = self.home.settings.programs
        owner = programs.get(name.partition("/")[0], programs[self.program])
        accounts = Accounts.of(self.program, programs)
        return ReadOptions.of(owner, kind, name=name, card_key=self._card_key, accounts=accounts)

    def _hash_reading(self, folder: str, kind: str) -> str:
        options = self._options(folder, kind)
        layouts = [layout.model_dump(mode="json", exclude_defaults=True) for layout in options.layouts]
        networks = options.networks.model_dump(mode="json", exclude_defaults=True) if "network" in kind else None
        accounts = vars(options.accounts) if kind == "fbo" else None
        ach = options.ach.as_json() if kind == "ach" else []
        return digest(READER_VERSION, layouts, networks, accounts, sorted(options.look_alikes), *ach)

    def _examine(self, name: str, last: Arrival | None) -> Json:
        """The file's `sha256` and, unless those on record still hold, its `content` and `reading`. Stores its rows."""
        kind, row = str(kind_of(name)), Json()
        with self.home.landing.local(self._landed_as[name]) as path:
            # A new name is read whatever its hash, and so need not wait for it.
            hashing = in_background(file_digest, path)
            same = last if last and last.sha256 == hashing.result() else None
            # Landing a file again is the operator's way to have a failed reading tried again.
            if not same or same.reader_failure or not self._is_read(same):
                try:
                    row["content"] = self._read(path, name, kind)
                except ReaderFailure as failure:
                    row["content"] = failed_content(str(failure), build_hash())
                if same:
                    row["content"] = reread_content(same, row["content"], has_its_rows=self._is_stored(same))
                row["reading"] = self._reading(name.partition("/")[0], kind)
            return row | {"sha256": hashing.result()}

    def _record(self, name: str, entry: FileInfo, last: Arrival | None, found: Json) -> None:
        row: Json = found | {"stamp": entry.stamp, "present": True}
        same = last is not None and last.sha256 == found["sha256"]
        if self.home.landing.entry(self._landed_as[name]).stamp != entry.stamp:
            return  # It is still being written.
        with self._changing(name) as connection:
            if last:
                connection.execute(sa.update(files).filter_by(id=last.id).values(row if same else {"present": False}))
            if not same:
                row["content"][CLEAR_NUMBERS] = ""
                row |= {"program": self.program, "kind": kind_of(name), "name": name, "size": entry.size}
                connection.execute(files.insert(), row | {"received_at": now()})

    def _note_unavailable(self, name: str, entry: FileInfo, last: Arrival | None, reason: str) -> None:
        """New bytes go on record as unread, so that no control passes without them. Each run tries again."""
        if last and last.present and last.stamp == entry.stamp:
            return
        content = failed_content(f"{reason}, and run again", build="") | {CLEAR_NUMBERS: ""}
        row: dict[str, Any] = {"program": self.program, "kind": kind_of(name), "name": name, "received_at": now()}
        row |= {"stamp": entry.stamp, "size": entry.size, "present": True, "reading": "", "content": content}
        row["sha256"] = f"unread-{digest(entry.stamp)[:16]}"  # A withdrawal names a file by this.
        with self._changing(name) as connection:
            if last:
                connection.execute(sa.update(files).filter_by(id=last.id).values(present=False))
            connection.execute(files.insert(), row)

    def _read(self, path: Path, name: str, kind: str) -> dict[str, Any]:
        contract = KINDS[kind]
        days: dict[date, list[Part]] = {}
        sizes: dict[date, Size] = {}
        options, coverage, in_own_folder = self._options(name, kind), Coverage(), name.startswith(f"{self.program}/")
        try:
            for batch in one_ahead(read_file(path, kind, options, coverage)):
                if contract.lists == "statements":
                    batch = own_lines(batch, options.accounts, self._guard, in_own_folder=in_own_folder)
                for day, rows in _by_day(batch):
                    days.setdefault(day, []).append(part := self.parts.put(kind, rows))
                    sizes[day] = sizes.get(day, Size()) + _size(kind, rows)
                    if contract.key:
                        self.parts.index_ids(kind, part, rows)
            stored = [part for parts in days.values() for part in parts]
            repeated = repeated_hashes(self.parts.hashes(kind, stored if contract.key else []))
            if repeated.len():
                repeats = self.parts.scan(kind, stored).filter(id_hashes(kind).is_in(repeated.implode()))
                if rejected := conflicts(repeats, contract):
                    raise rejected
        except Rejected as rejected:
            return rejected_content(rejected)
        # A file with no rows for this program says nothing of it, unless it is its own or is the bank's for all.
        is_for_all = name.startswith(f"{SHARED}/")
        for day in coverage.days_of_entries if in_own_folder or is_for_all else ():
            days.setdefault(day, [])
        for day in coverage.quiet_days if in_own_folder else ():
            days.setdefault(day, [])
        return accepted_content(days, repeats_ids=repeated.len() > 0, sizes=sizes)


def read_for_a_run(errand: Errand, order: Json) -> Json | None:
    home, program = errand.home, errand.program
    return Intake(home, program, PartStore(home.lake, program)).carry_out(order)


def name_on_record(home: Home, guard: CardGuard, name: str) -> str:
    """A file's name as it is kept and shown: on one line, with no card number, and under its program's first name."""
    folder, slash, rest = name.partition("/")
    name = home.settings.first_name(folder) + slash + rest
    return guard.file_name(_CONTROL_CHARACTER.sub(lambda found: f"<U+{ord(found[0]):04X}>", name))


def _size(kind: str, rows: pl.DataFrame) -> Size:
    gross, lists = _gross(rows), KINDS[kind].lists
    moved = 0 if lists == "balances" else _gross(rows.filter(type="entry")) if lists == "statements" else gross
    return Size(gross=gross, moved=moved)


def _gross(rows: pl.DataFrame) -> int:
    return sum(rows[name].abs().cast(pl.Int128).sum() for name in rows.columns if name.endswith("_minor"))  # type: ignore[misc]


def _by_day(rows: pl.DataFrame) -> Iterator[tuple[date, pl.DataFrame]]:
    days = rows["business_date"]
    if days.min() != days.max():
        yield from ((day, part) for (day,), part in rows.partition_by("business_date", as_dict=True).items())
    elif rows.height:
        yield days[0], rows
