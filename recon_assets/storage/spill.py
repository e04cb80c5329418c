"""Shards on a local disk, for a day that does not fit in the memory budget."""

import itertools
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from recon_assets.engine.shards import Job, Tables
from recon_schemas.settings import Settings

# Measured: what a process needs before it reads a row, and what each row needs at the peak of matching.
_BASE_MB = 300
_BYTES_PER_ROW = 420
_BATCH_ROWS = 250_000
_FEW_ROWS = 1000
_PLAIN_STRINGS = pl.CompatLevel.oldest()
"""Smaller than string views, and written without the text of other rows."""

# By default a streaming scan reads hundreds of megabytes ahead, whatever the budget.
os.environ.setdefault("POLARS_ROW_GROUP_PREFETCH_SIZE", "4")
os.environ.setdefault("POLARS_RECORD_BATCH_PREFETCH_SIZE", "4")


def count_shards(settings: Settings, rows: int) -> int:
    """As many as keep this many rows within the budget."""
    budgets = rows * _BYTES_PER_ROW / ((settings.memory_mb - _BASE_MB) * 2**20)
    # One shard is still being put away while the next is read, so each gets half of the budget.
    return settings.shards or (1 if budgets <= 1 else math.ceil(2 * budgets))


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

    def few(self, rows: pl.LazyFrame) -> pl.DataFrame:
        batches = rows.collect_batches(chunk_size=_FEW_ROWS)
        copies = [pl.read_ipc(batch.write_ipc(None, compat_level=_PLAIN_STRINGS).getvalue()) for batch in batches]
        return pl.concat(copies, rechunk=True) if copies else pl.DataFrame(schema=rows.collect_schema())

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
        frame.write_ipc(path, compat_level=_PLAIN_STRINGS)
        return path


def _take(pile: pl.LazyFrame, files: list[Path]) -> pl.DataFrame:
    if not files:
        return pl.DataFrame(schema=pile.collect_schema())
    rows = pl.scan_ipc(files, glob=False).collect()
    for file in files:
        file.unlink()
    return rows
