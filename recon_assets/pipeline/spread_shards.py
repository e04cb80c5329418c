"""Shards that several machines work on. The run takes the first share of them, and offers each other as an errand.

A worker gets Polars' plan of each pile, which holds only the rows of small parts. It reads the large ones itself, and
keeps the rows of its own shards. What it makes goes to the lake, and a large table is stored there for good.
"""

import base64
import hashlib
import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter

from recon_assets.engine.shards import Job, Shard, Tables
from recon_assets.pipeline.disk_shards import PLAIN_STRINGS, DiskShards, with_shard
from recon_assets.pipeline.errands import Errand, Errands, Json
from recon_assets.storage.parts import PART_ROWS, Part, PartStore, StoredRows
from recon_home.folders import LocalFolder
from recon_home.scans import scan_files
from recon_schemas.lake_tables import TABLES

SHARDS_ERRAND = "shards"
_ALWAYS_FITS_ROWS = 200_000
"""A larger shard is overfull if it has twice its share."""


@dataclass(frozen=True, eq=False)
class _Split:
    """A split that has not been carried out. Whoever works on a share of its shards does that for those alone."""

    key: str
    piles: Sequence[pl.LazyFrame]
    count: int

    @cached_property
    def overfull(self) -> set[int]:
        shards = pl.concat(
            with_shard(pile.select(self.key), self.key, self.count).select("shard") for pile in self.piles
        )
        sizes = shards.group_by("shard").len().collect()
        limit = max(2 * int(sizes["len"].sum()) // self.count, _ALWAYS_FITS_ROWS)
        return set(sizes.filter(pl.col("len") > limit)["shard"])


class _Unsplit(Shard):
    split: _Split

    def __init__(self, split: _Split, number: int) -> None:
        piles = [with_shard(pile, split.key, split.count).filter(shard=number).drop("shard") for pile in split.piles]
        vars(self).update(piles=piles, split=split, number=number)

    @cached_property
    def is_overfull(self) -> bool:
        return vars(self)["number"] in self.split.overfull


class SpreadShards(DiskShards):
    def __init__(self, shards: int, folder: Path, machines: int, errands: Errands, store: PartStore) -> None:
        super().__init__(-(-shards // machines) * machines, folder)
        self._machines, self._errands, self._store = machines, errands, store

    def split(self, key: str, *piles: pl.LazyFrame) -> list[Shard]:
        split = _Split(key, piles, self._count)
        return [_Unsplit(split, number) for number in range(self._count)]

    def map(self, job: Job, shards: Iterable[Shard]) -> Iterator[Tables]:
        shards = list(shards)
        ends = [-(-len(shards) * machine // self._machines) for machine in range(self._machines + 1)]
        shares = [range(start, stop) for start, stop in pairwise(ends) if start < stop]
        is_one_split = len({getattr(shard, "split", None) for shard in shards}) == 1 and len(shards) == self._count
        split = shards[0].split if is_one_split and isinstance(shards[0], _Unsplit) else None
        errands = [None, *(self._offer(job, split, shards, share) for share in shares[1:])]
        for share, errand in zip(shares, errands, strict=False):
            if answer := errand and errand.answer():
                yield from map(self._fetch, answer["shards"])
            else:
                own = self.split_share(split.key, split.piles, share) if split else [shards[n] for n in share]
                yield from super().map(job, own)

    def keep(self, frame: pl.DataFrame) -> pl.LazyFrame:
        return frame.scan() if isinstance(frame, StoredRows) and frame.scan else super().keep(frame)

    def _offer(self, job: Job, split: _Split | None, shards: list[Shard], share: range) -> Errand | None:
        """None if some of the rows are on this machine's own disk."""
        piles = [split.piles] if split else [shards[number].piles for number in share]
        plans = [[pile.serialize() for pile in each] for each in piles]
        if any(self._folder.name.encode() in plan for each in plans for plan in each):
            return None
        order = {
            "job": [type(job).__module__, type(job).__name__],
            "fields": TypeAdapter(type(job)).dump_python(job, mode="json"),
            "count": self._count,
            "key": split and split.key,
            "share": [share.start, share.stop],
            "plans": [[base64.b64encode(plan).decode() for plan in each] for each in plans],
        }
        return self._errands.offer(SHARDS_ERRAND, order)

    def _fetch(self, made: Json) -> Tables:
        return {
            name: StoredRows.of(partial(scan_files, self._store.lake, [stored], pl.scan_ipc))
            if isinstance(stored, str)
            else self._store.adopt(name, list(map(Part.from_stored, stored)))
            for name, stored in made.items()
        }


def work_on_shards(errand: Errand, order: Json) -> Json:
    """A worker's share. The order was signed, so its plans and the name of its job are the run's own."""
    module, name = order["job"]
    job: Job = TypeAdapter(getattr(import_module(module), name)).validate_python(order["fields"])
    piles = [[pl.LazyFrame.deserialize(io.BytesIO(base64.b64decode(plan))) for plan in each] for each in order["plans"]]
    store = PartStore(errand.home.lake, errand.program)
    with tempfile.TemporaryDirectory(prefix="tieout-shards-") as folder:
        disk = DiskShards(order["count"], Path(folder))
        shards = disk.split_share(order["key"], piles[0], range(*order["share"])) if order["key"] else map(Shard, piles)
        made = disk.map(job, shards)
        return {"shards": [{name: _put(errand, store, name, rows) for name, rows in each.items()} for each in made]}


def _put(errand: Errand, store: PartStore, name: str, rows: pl.DataFrame) -> list[Part] | str:
    if name in TABLES and rows.height >= PART_ROWS:
        return store.put_all(name, [rows])
    compression = "uncompressed" if isinstance(store.lake, LocalFolder) else "lz4"
    rows.write_ipc(buffer := io.BytesIO(), compression=compression, compat_level=PLAIN_STRINGS)  # type: ignore[call-overload]
    path = errand.path(f"{name}-{hashlib.sha256(buffer.getbuffer()).hexdigest()}.arrow")
    store.lake.write(path, buffer.getbuffer())
    return path
