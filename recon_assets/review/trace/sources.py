"""Finds rows in every file that was taken in, be it in force or not, and says where each came from."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import date
from functools import cached_property

import polars as pl

from recon_assets.review.history import History, Record
from recon_assets.storage.arrivals import Arrival
from recon_assets.storage.parts import Part, PartStore, id_hashes
from recon_schemas.money import in_major_units
from recon_schemas.snapshot import scan_parts
from recon_schemas.tables.inputs import INPUTS, ORIGIN

LISTED = 20
"""The most rows of one kind that a story lists."""

SIDE_ROWS = {
    "ledger": ("transactions", "transaction_id"),
    "network": ("network", "record_id"),
    "bank": ("fbo", "entry_id"),
}

_INDEXED_ROWS = 50_000
"""A smaller part is read faster than it is looked up."""


class Sources:
    def __init__(self, history: History) -> None:
        self._history, self._head = history, history.head
        self._store = PartStore(self._head.lake, self._head.program)

    @cached_property
    def _layers(self) -> dict[str, list[dict[str, Arrival]]]:
        """Per kind, the arrivals in as few groups as keep each name apart, so that a row's file names its arrival."""
        layers: dict[str, list[dict[str, Arrival]]] = defaultdict(list)
        seen: Counter[str] = Counter()
        for arrival in self._history.arrivals:
            if seen[arrival.name] == len(layers[arrival.kind]):
                layers[arrival.kind].append({})
            layers[arrival.kind][seen[arrival.name]][arrival.name] = arrival
            seen[arrival.name] += 1
        return layers

    def find(
        self, kind: str, column: str, values: Collection[str], days: Collection[date] | None = None
    ) -> pl.DataFrame:
        """The rows with one of these values, each with its file's `sha256` and `received_at`, oldest first."""
        found = [INPUTS[kind].empty().with_columns(sha256=pl.lit(""), received_at=pl.lit("")).clear()]
        for layer in self._layers[kind] if values else ():
            parts = [
                part
                for arrival in layer.values()
                for day, parts in arrival.days.items()
                if days is None or day in days
                for part in parts
            ]
            if column == INPUTS[kind].key:
                parts = self._holding(kind, parts, values)
            rows = scan_parts(self._head.lake, kind, (part.path for part in parts)).filter(is_among(column, values))
            found.append(rows.collect().with_columns(_of_file(layer, "sha256"), _of_file(layer, "received_at")))
        if kind == "fbo" and values:
            found.append(self._named_entries(column, values, days))
        rows = pl.concat(found).unique(["file", "sha256", "line", *INPUTS[kind].schema.names()[:2]], keep="last")
        return rows.sort("business_date", "file", "received_at", "line")

    def _holding(self, kind: str, parts: list[Part], ids: Collection[str]) -> list[Part]:
        """Leaves out the large parts whose index of ids rules them out."""
        key = str(INPUTS[kind].key)
        wanted = pl.DataFrame({key: list(ids)}).select(id_hashes(kind)).to_series()
        is_wanted = (
            pl.col("id_hash") == pl.lit(wanted[0], pl.UInt64)
            if len(ids) == 1
            else pl.col("id_hash").is_in(wanted.implode())
        )
        large = [part for part in parts if part.rows >= _INDEXED_ROWS]
        hits = pl.collect_all(self._store.hashes(kind, [part]).select(is_wanted.any()) for part in large)
        ruled_out = {part.path for part, hit in zip(large, hits, strict=True) if not hit.item()}
        return [part for part in parts if part.path not in ruled_out]

    def _named_entries(self, column: str, values: Collection[str], days: Collection[date] | None) -> pl.DataFrame:
        """An entry that the bank gave no id, or a repeated one, has an id of its own only in the day's table."""
        lines = self._head.scan("fbo", [day for day in self._head.days if days is None or day in days])
        rows = lines.filter(is_among(column, values)).collect()
        hashes = [self._files_in_force(day).get(file) for day, file in rows["business_date", "file"].rows()]
        received = {arrival.sha256: arrival.received_at for arrival in self._history.arrivals}
        return rows.with_columns(
            sha256=pl.Series(hashes, dtype=pl.String),
            received_at=pl.Series([received.get(sha256 or "") for sha256 in hashes], dtype=pl.String),
        )

    def _version(self, kind: str, day: date) -> Record:
        """The first day's version holds the opening files too."""
        first = min(self._head.days, default=day)
        return self._history.version(first if kind == "opening_items" else max(day, first))

    def _files_in_force(self, day: date) -> dict[str, str]:
        return self._history.version(day).get("files", {})

    def describe(self, kind: str, rows: pl.DataFrame) -> list[Record]:
        """The newest few of the rows that `find` gave."""
        origin = [*(column.name for column in ORIGIN), "sha256", "received_at"]
        described = []
        for row in in_major_units(rows.tail(LISTED)).to_dicts():
            version = self._version(kind, row["business_date"])
            status, reason = self._standing(kind, row, version)
            described.append(
                {"kind": kind, "status": status, "reason": reason}
                | {name: row[name] for name in origin}
                | {"run_id": version.get("run_id")}
                | {"values": {name: value for name, value in row.items() if name not in origin and value is not None}}
            )
        return described

    def _standing(self, kind: str, row: Record, version: Record) -> tuple[str, str | None]:
        day, is_in_force = row["business_date"], version.get("files", {}).get(row["file"]) == row["sha256"]
        if day not in self._head.days:
            return ("in_force" if is_in_force else "not_reconciled"), None
        if is_in_force:
            aside = self._head.scan("set_aside", [day]).filter(kind=kind, file=row["file"], line=row["line"])
            for reason, other in aside.select("reason", "other_file").collect().rows():
                return "set_aside", f"{reason}; see {other}"
            return "in_force", None
        files = self._head.read("landed_files", day).filter(file=row["file"], sha256=row["sha256"])
        return files["status", "reason"].row(-1) if files.height else ("not_reconciled", None)


def is_among(column: str, values: Collection[object]) -> pl.Expr:
    """Parquet's statistics rule out most of a month from a test of equality."""
    return pl.col(column) == next(iter(values)) if len(values) == 1 else pl.col(column).is_in(list(values))


def _of_file(layer: dict[str, Arrival], fact: str) -> pl.Expr:
    facts = {name: getattr(arrival, fact) for name, arrival in layer.items()}
    return pl.col("file").replace_strict(facts, return_dtype=pl.String).alias(fact)
