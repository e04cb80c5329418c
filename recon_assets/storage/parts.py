"""A program's Parquet files. Each is named by the hash of its bytes, so none ever changes."""

import hashlib
import io
import math
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from functools import cached_property
from typing import Any, NamedTuple, Self

import polars as pl

from recon_assets.storage.parquet import as_parquet
from recon_assets.threads import in_background
from recon_home.folders import FileInfo, Folder, move
from recon_home.hashes import note_written
from recon_home.scans import scan_files
from recon_home.snapshot import scan_parts, store_prefix
from recon_schemas.kinds import KINDS
from recon_schemas.lake_tables import TABLES

PART_ROWS = 100_000
_MAX_PART_ROWS = 500_000
SET_ASIDE_FOLDER = "damaged"
_SMALL_ROWS = 20_000
_CACHED_ROWS = 400_000


class Part(NamedTuple):
    """The database and evidence packs store one as a JSON list, so the order of these fields must not change."""

    path: str
    rows: int
    totals: dict[str, int]
    """The control total: the sum of the table's first amount column, per currency."""

    @classmethod
    def from_stored(cls, stored: list[Any]) -> Self:
        return cls._make(stored)


class StoredRows(pl.DataFrame):
    """Rows that another machine has stored. Most are only passed on, so they are read when they are first used.

    A frame that is made from them is an ordinary one, with no `scan` or `parts`.
    """

    scan: Callable[[], pl.LazyFrame] | None = None
    parts: Sequence[Part] = ()

    @classmethod
    def of(cls, scan: Callable[[], pl.LazyFrame], parts: Sequence[Part] = ()) -> Self:
        rows = cls.__new__(cls)
        rows.scan, rows.parts = scan, parts
        return rows

    @cached_property
    def _df(self) -> Any:  # type: ignore[override]
        """Where a Polars frame keeps its rows."""
        return self.scan and self.scan().collect()._df


def count_rows(parts: Iterable[Part]) -> int:
    return sum(part.rows for part in parts)


def control_totals(parts: Iterable[Part]) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for part in parts:
        totals.update(part.totals)
    return dict(sorted(totals.items()))


def id_hashes(table: str) -> pl.Expr:
    return pl.col(str(KINDS[table].key)).hash().alias("id_hash")


def repeated_hashes(hashes: pl.LazyFrame) -> pl.Series:
    column = hashes.collect().to_series()
    return column.clear() if column.n_unique() == column.len() else column.filter(column.is_duplicated())


def shared_hashes(today: pl.LazyFrame, earlier: pl.LazyFrame) -> pl.Series:
    """Today's hashes that are among the earlier ones. As those are sorted, a bit per range rules most out quickly."""
    wanted = today.collect()
    if wanted.height >= _SMALL_ROWS:
        bits = min(wanted.height.bit_length() + 3, 27)
        slot = (pl.col("id_hash") // pl.lit(2 ** (64 - bits), pl.UInt64)).cast(pl.UInt32, wrap_numerical=True)
        sieve = pl.repeat(False, 2**bits, eager=True).scatter(wanted.select(slot).to_series(), True)
        earlier = earlier.filter(slot.map_batches(sieve.gather, pl.Boolean, is_elementwise=True))
    return earlier.join(wanted.lazy(), on="id_hash").collect().to_series()


class PartStore:
    """Use it under the program's lock: it lists the store once and remembers what it adds."""

    def __init__(self, lake: Folder, program: str) -> None:
        self.lake, self.prefix = lake, store_prefix(program)
        self._frames: dict[str, pl.DataFrame] = {}
        self._hashes: dict[str, pl.DataFrame] = {}
        self._cached_rows = 0
        self._cache_lock = threading.Lock()

    @cached_property
    def _stored(self) -> set[str]:
        return self.lake.names(self.prefix)

    @cached_property
    def _indexes(self) -> dict[str, str]:
        """The path of each stored index of ids, by its stem."""
        return {path.rpartition("-")[0]: path for path in self._stored if path.endswith(".arrow")}

    def entries(self) -> dict[str, FileInfo]:
        """Lists the store afresh."""
        entries = self.lake.entries(self.prefix)
        self.list_again()
        self._stored = set(entries)
        return entries

    def missing(self, paths: Iterable[str]) -> set[str]:
        return set(paths) - self._stored

    def set_aside(self, path: str) -> None:
        """Moves a damaged file out of use, and keeps it for whoever looks into the cause."""
        move(self.lake, path, f"{self.prefix}/{SET_ASIDE_FOLDER}/{path.rpartition('/')[2]}.bad")
        self._stored.discard(path)
        vars(self).pop("_indexes", None)

    def restore(self, path: str, copy: str) -> None:
        """Stores a lost part again, from a copy that has its hash."""
        self.lake.copy(copy, path)
        self._stored.add(path)

    def holds(self, parts: Iterable[Part]) -> bool:
        return all(part.path in self._stored for part in parts)

    def put(self, table: str, frame: pl.DataFrame) -> Part:
        """Stores rows that have been validated."""
        buffer = as_parquet(TABLES[table], frame)
        path = f"{self.prefix}/{table}/{hashlib.sha256(buffer.getbuffer()).hexdigest()}.parquet"
        self._write(path, buffer)
        self._remember(path, frame)
        return Part(path=path, rows=frame.height, totals=_totals(frame))

    def adopt(self, table: str, parts: list[Part]) -> StoredRows:
        """For parts that another machine stored for this run."""
        self._stored.update(paths := [part.path for part in parts])
        return StoredRows.of(lambda: scan_parts(self.lake, table, paths), parts)

    def list_again(self) -> None:
        """For when another machine has stored parts."""
        vars(self).pop("_stored", None)
        vars(self).pop("_indexes", None)

    def put_all(self, table: str, frames: Iterable[pl.DataFrame]) -> list[Part]:
        writer = TableWriter(self, table)
        for frame in frames:
            writer.add(frame)
        return writer.finish()

    def scan(self, table: str, parts: list[Part]) -> pl.LazyFrame:
        if all(part.path in self._frames or part.rows < _SMALL_ROWS for part in parts):
            return self.read(table, parts).lazy()
        return scan_parts(self.lake, table, (part.path for part in parts))

    def read(self, table: str, parts: list[Part]) -> pl.DataFrame:
        frames = []
        for part in parts:
            if (frame := self._frames.get(part.path)) is None:
                self._remember(part.path, frame := scan_parts(self.lake, table, [part.path]).collect())
            frames.append(frame)
        return pl.concat(frames) if frames else TABLES[table].empty()

    def hashes(self, table: str, parts: list[Part]) -> pl.LazyFrame:
        """The hash of each id in these parts, with which a month of ids is searched without reading it."""
        small, large = [pl.DataFrame(schema={"id_hash": pl.UInt64})], list[str]()
        for part in parts:
            if part.path not in self._hashes and self._index_stem(part) not in self._indexes:
                self.index_ids(table, part, self.read(table, [part]))
            if part.path in self._hashes:
                small.append(self._hashes[part.path])
            else:
                large.append(self._indexes[self._index_stem(part)])
        in_memory = pl.concat(small).lazy()
        return pl.concat([in_memory, scan_files(self.lake, large, pl.scan_ipc)]) if large else in_memory

    def holding(self, table: str, parts: list[Part], hashes: pl.Series) -> list[Part]:
        """The parts that may have an id with one of these hashes. A small one is quicker read than ruled out."""
        large = [part for part in parts if part.rows >= _SMALL_ROWS]
        if not large:
            return parts
        indexes = pl.concat(self.hashes(table, [part]).with_columns(nth=nth) for nth, part in enumerate(large))
        wanted = pl.first() == hashes[0] if hashes.len() == 1 else pl.first().is_in(hashes.implode())
        found = {large[nth].path for nth in indexes.filter(wanted).select("nth").unique().collect().to_series()}
        return [part for part in parts if part.rows < _SMALL_ROWS or part.path in found]

    def index_ids(self, table: str, part: Part, rows: pl.DataFrame) -> None:
        hashes = rows.select(id_hashes(table))
        if part.rows < _SMALL_ROWS:
            self._hashes[part.path] = hashes
        else:
            hashes.sort("id_hash").write_ipc(buffer := io.BytesIO())
            stem = self._index_stem(part)
            self._write(path := f"{stem}-{hashlib.sha256(buffer.getbuffer()).hexdigest()}.arrow", buffer)
            self._indexes[stem] = path

    def _index_stem(self, part: Part) -> str:
        """An index's path, up to its own hash. Polars may hash ids differently in each release, so each has its own."""
        return f"{self.prefix}/ids-polars-{pl.__version__}/{part.path.rpartition('/')[2].removesuffix('.parquet')}"

    def _write(self, path: str, buffer: io.BytesIO) -> None:
        if path not in self._stored:
            self.lake.write(path, buffer.getbuffer())
            note_written(self.lake, path)
            self._stored.add(path)

    def _remember(self, path: str, frame: pl.DataFrame) -> None:
        with self._cache_lock:
            if frame.height < _SMALL_ROWS and path not in self._frames:
                self._frames[path] = frame
                self._cached_rows += frame.height
                while self._cached_rows > _CACHED_ROWS:
                    self._cached_rows -= self._frames.pop(next(iter(self._frames))).height


def _totals(frame: pl.DataFrame) -> dict[str, int]:
    amount = next((name for name in frame.columns if name.endswith("_minor")), None)
    if amount is None or frame.is_empty():
        return {}
    currency = frame["currency"][0]
    if currency is not None and frame["currency"].eq_missing(currency).all():  # Usual, and far quicker than grouping.
        return {currency: int(frame[amount].cast(pl.Int128).sum())}
    sums = frame.group_by("currency").agg(pl.col(amount).cast(pl.Int128).sum()).drop_nulls().sort("currency")
    return dict(zip(sums["currency"], sums[amount], strict=True))


class TableWriter:
    """Validates a result's rows and stores them, gathering small frames and cutting up very large ones.

    Full parts are stored in other threads, two frames at a time, while the next rows are being made.
    """

    def __init__(self, store: PartStore, table: str) -> None:
        self._store, self._table = store, table
        self._stored: list[Future[Sequence[Part]]] = []
        self._waiting: list[pl.DataFrame] = []

    def add(self, rows: pl.DataFrame) -> None:
        """Rows that fill a part share none with others, so that it is the same whichever machine stores it."""
        parts = rows.parts if isinstance(rows, StoredRows) else ()
        if parts or rows.height >= PART_ROWS:
            self._store_waiting()
        if parts and parts[0].path.split("/")[-2] == self._table:
            self._stored.append(stored := Future[Sequence[Part]]())
            stored.set_result(parts)
        elif rows.height:
            self._waiting.append(rows)
        if sum(frame.height for frame in self._waiting) >= PART_ROWS:
            self._store_waiting()

    def finish(self) -> list[Part]:
        last = self._put(self._waiting) if self._waiting else []
        return [part for stored in self._stored for part in stored.result()] + list(last)

    def _store_waiting(self) -> None:
        if self._waiting:
            if len(self._stored) >= 2:
                self._stored[-2].result()
            self._stored.append(in_background(self._put, self._waiting))
            self._waiting = []

    def _put(self, frames: list[pl.DataFrame]) -> Sequence[Part]:
        rows = TABLES[self._table].validate(pl.concat(frames))
        size = math.ceil(rows.height / math.ceil(rows.height / _MAX_PART_ROWS))
        return [self._store.put(self._table, some) for some in rows.iter_slices(size)]
