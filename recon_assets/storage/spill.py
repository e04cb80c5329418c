"""Shards on a local disk, for a day that does not fit in the memory budget."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from recon_assets.engine.shards import Job, Tables
from recon_schemas.settings import Settings

# Measured: what a process needs before it reads a row, and what each row needs at the peak of matching.
_BASE_MB = 300
_BYTES_PER_ROW = 420
_BATCH_ROWS = 250_000


def count_shards(settings: Settings, rows: int) -> int:
    """As many as keep this many rows within the budget."""
    return settings.shards or math.ceil(rows * _BYTES_PER_ROW / ((settings.memory_mb - _BASE_MB) * 2**20))


class DiskShards:
    def __init__(self, count: int, folder: Path) -> None:
        self._count, self._folder, self._numbers = count, folder, itertools.count()

    def map(self, job: Job, *piles: pl.LazyFrame) -> Iterator[Tables]:
        return map(job, self.split(job.key, piles))

    def can_split_by(self, key: str, *piles: pl.LazyFrame) -> bool:
        counts = pl.concat(pile.select(key) for pile in piles).group_by(key).len().collect()["len"]
        return (counts <= max(counts.sum() // self._count, _BATCH_ROWS)).all()

    def split(self, key: str, piles: Sequence[pl.LazyFrame]) -> Iterator[list[pl.DataFrame]]:
        spilled = [self._spill(key, pile) for pile in piles]
        for shard in range(self._count):
            yield [_take(pile, files[shard]) for pile, files in zip(piles, spilled, strict=True)]

    def batches(self, pile: pl.LazyFrame) -> Iterator[pl.DataFrame]:
        return iter(pile.collect_batches(chunk_size=_BATCH_ROWS))

    def keep(self, frame: pl.DataFrame) -> pl.LazyFrame:
        return pl.scan_ipc(self._write(frame), glob=False) if frame.height else frame.clear().lazy()

    def _spill(self, key: str, pile: pl.LazyFrame) -> list[list[Path]]:
        files: list[list[Path]] = [[] for _ in range(self._count)]
        anywhere = pl.int_range(pl.len(), dtype=pl.UInt64)
        shard = (pl.when(pl.col(key).is_null()).then(anywhere).otherwise(pl.col(key).hash(7)) % self._count).alias(
            "shard"
        )
        for batch in self.batches(pile):
            for (number,), rows in (
                batch.with_columns(shard).partition_by("shard", as_dict=True, include_key=False).items()
            ):
                files[number].append(self._write(rows))
        return files

    def _write(self, frame: pl.DataFrame) -> Path:
        path = self._folder / f"{next(self._numbers)}.arrow"
        frame.write_ipc(path, compat_level=pl.CompatLevel.oldest())  # Plain strings are smaller than views.
        return path


def _take(pile: pl.LazyFrame, files: list[Path]) -> pl.DataFrame:
    if not files:
        return pl.DataFrame(schema=pile.collect_schema())
    rows = pl.scan_ipc(files, glob=False).collect()
    for file in files:
        file.unlink()
    return rows
