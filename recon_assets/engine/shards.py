"""How the engine works on more rows than fit in memory."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import polars as pl


class Shards(Protocol):
    """Rows with equal keys always meet in one shard, so the number of shards never changes a result."""

    def split(self, key: str, *piles: pl.LazyFrame) -> Iterator[Sequence[pl.DataFrame]]:
        """Each shard's rows of each pile. Rows whose key is null may fall in any shard."""

    def keep(self, frame: pl.DataFrame) -> pl.LazyFrame:
        """Puts rows aside while other shards are worked on."""


class OneShard:
    """For a day that fits in memory."""

    def split(self, key: str, *piles: pl.LazyFrame) -> Iterator[Sequence[pl.DataFrame]]:
        yield [pile.collect() for pile in piles]

    def keep(self, frame: pl.DataFrame) -> pl.LazyFrame:
        return frame.lazy()
