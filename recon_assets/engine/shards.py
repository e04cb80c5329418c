"""How the engine works on more rows than fit in memory."""

from collections.abc import Iterator
from typing import Protocol

import polars as pl

Tables = dict[str, pl.DataFrame]


class Job(Protocol):
    """A frozen dataclass that works on one shard and needs nothing else, so that any machine can do it."""

    @property
    def key(self) -> str:
        """The column whose equal values must meet in one shard. Rows where it is null may fall in any."""

    def __call__(self, piles: list[pl.DataFrame]) -> Tables:
        """May empty the list."""


class Sink(Protocol):
    """A table that is put away as it is made."""

    def add(self, rows: pl.DataFrame) -> None: ...

    def scan(self) -> pl.LazyFrame:
        """The rows so far."""


class Shards(Protocol):
    """A job sees all the rows of a key or none, so the number of shards never changes a result."""

    def map(self, job: Job, *piles: pl.LazyFrame) -> Iterator[Tables]:
        """What the job makes of each shard of the piles."""

    def can_split_by(self, key: str, *piles: pl.LazyFrame) -> bool:
        """Whether no one value of the key has more rows than fit in a shard."""

    def keep(self, frame: pl.DataFrame) -> pl.LazyFrame:
        """Puts rows aside while other shards are worked on."""

    def batches(self, pile: pl.LazyFrame) -> Iterator[pl.DataFrame]:
        """The pile, for work that needs no key."""

    def few(self, rows: pl.LazyFrame) -> pl.DataFrame:
        """A few rows picked from many. Filtered text would otherwise keep all the text it came with in memory."""


class OneShard:
    """For a day that fits in memory."""

    def map(self, job: Job, *piles: pl.LazyFrame) -> Iterator[Tables]:
        yield job(pl.collect_all(piles, engine="in-memory"))

    def can_split_by(self, key: str, *piles: pl.LazyFrame) -> bool:
        return True

    def keep(self, frame: pl.DataFrame) -> pl.LazyFrame:
        return frame.lazy()

    def batches(self, pile: pl.LazyFrame) -> Iterator[pl.DataFrame]:
        yield in_memory(pile)

    def few(self, rows: pl.LazyFrame) -> pl.DataFrame:
        return in_memory(rows).rechunk()


def in_memory(rows: pl.LazyFrame) -> pl.DataFrame:
    """Polars' streaming engine cuts a result into many chunks, and takes longer to start than a small day takes."""
    return rows.collect(engine="in-memory")
