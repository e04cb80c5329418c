"""Keeps both cores busy when making an item and using it each have a part that runs on one."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

import polars as pl


def one_ahead(frames: Iterator[pl.DataFrame]) -> Generator[pl.DataFrame, None, None]:
    """The same frames, each made in another thread while the one before is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, frames, None)
        while (frame := coming.result()) is not None:
            coming = thread.submit(next, frames, None)
            yield frame
