"""What a reader needs to know besides the bytes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from recon_schemas.settings.layouts import Layout
from recon_schemas.settings.networks import NetworkFormats


@dataclass(frozen=True)
class ReadOptions:
    name: str
    """The file's name as its rows record it. Its last part may carry the business date."""
    card_key: Callable[[], bytes]
    """Gives the key for card tokens. Called only if the file holds card numbers."""
    layouts: tuple[Layout, ...] = ()
    """The program's layouts for this kind, of all versions."""
    networks: NetworkFormats = field(default_factory=NetworkFormats)
    needs_date: bool = True
    """If false, rows that neither the name nor the content dates get `names.UNDATED`."""


Reader = Callable[[Path, str, ReadOptions], Iterator[pl.DataFrame]]
"""Of one format: takes the file and its kind."""
