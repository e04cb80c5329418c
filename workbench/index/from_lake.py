"""What the index should hold for a head of the lake. Rows come in batches, since there may be millions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from itertools import chain
from pathlib import Path

import polars as pl

from recon_assets.engine.matching.ageing import DUPLICATE_DAYS, ITEM_SUBJECT
from recon_assets.storage.digests import digest
from recon_home.break_items import MADE_ON, differences_of, members_of
from recon_home.snapshot import Snapshot, scan_parts
from recon_schemas import kinds, sides
from recon_schemas.currencies import EXPONENTS
from recon_schemas.money import exponent, major
from recon_schemas.pinned_items import PinnedItem
from recon_schemas.tables.matching import OPEN_ITEMS
from recon_schemas.tables.proof import BREAKS
from workbench.index.words import as_words

SIZE_PLACES = max(EXPONENTS.values())
MAX_SIZE = 2**63 - 1
BATCH_ROWS = 50_000

_SCALE = pl.lit(10, pl.Int64).pow(SIZE_PLACES - exponent())
_SIZE = (pl.col("amount_minor").cast(pl.Int128).abs() * _SCALE).clip(0, MAX_SIZE).cast(pl.Int64).fill_null(-1)
_ITEM = PinnedItem._fields
_SEARCHED = (
    "item_id", "reference", "description", "card_id", "arn", "network_txn_id", "auth_code", "balance_id", "trace_number"
)  # fmt: skip
_DETAILS = [name for name in OPEN_ITEMS.schema if name not in (*_ITEM, "position")]
_OF_A_ROW = ("type", "trace_number")
_OF_A_MATCH = ("match_id", "why")
_TEXTS = [(name, pl.String()) for name in (*_OF_A_ROW, *_OF_A_MATCH, "file") if name not in OPEN_ITEMS.schema]
_ALL_OF_AN_ITEM = pl.Schema([*OPEN_ITEMS.schema.items(), *_TEXTS, ("line", pl.Int64())])


@dataclass(frozen=True)
class Wanted:
    table: str
    batches: Iterable[pl.DataFrame]
    """What a row of the index is made from. While that stays the same, so does the row."""
    complete: Callable[[pl.DataFrame], pl.DataFrame]
    """Gives new rows, which have their `digest`, the columns of the index's table."""


class FromLake:
    def __init__(self, head: Snapshot, day: date, extracts: Path) -> None:
        self._head, self._day, self._extracts = head, day, extracts
        self._used: set[Path] = set()

    def tables(self) -> Iterator[Wanted]:
        yield Wanted("breaks", self._breaks(), _complete_breaks)
        differences = differences_of(self._head, self._day, self._newest("breaks"))
        yield Wanted("items", self._items(differences), self._complete_items)
        yield Wanted("differences", differences.iter_slices(BATCH_ROWS), _keyed_by("break_id"))
        yield Wanted("balances", self._balances().iter_slices(BATCH_ROWS), _keyed_by("balance_id", "currency"))
        yield Wanted("suggestions", _in_batches(self._newest("suggestions")), lambda rows: rows)
        for unused in set(self._extracts.glob("*")) - self._used:
            unused.unlink()

    def _newest(self, table: str) -> pl.LazyFrame:
        return self._head.scan(table, [self._day])

    def _parts(self, table: str, day: date) -> list[str]:
        return self._head.days[day].tables.get(table, [])

    def _extract(self, key: object, make: Callable[[], pl.LazyFrame]) -> pl.LazyFrame:
        """A few rows of an earlier day's large table. They are kept, so that each such table is read once."""
        file = self._extracts / f"{digest(key)}.parquet"
        if not file.exists():
            self._extracts.mkdir(exist_ok=True)
            make().sink_parquet(draft := file.with_suffix(".tmp"))
            draft.replace(file)
        self._used.add(file)
        return pl.scan_parquet(file, glob=False, hive_partitioning=False)

    def _breaks(self) -> Iterator[pl.DataFrame]:
        """As in the export: those of the newest day, and the last state of each that was resolved before it."""

        def resolved_on(day: date) -> pl.LazyFrame:
            key = ("resolved", BREAKS.version, self._parts("breaks", day))
            return self._extract(key, lambda: self._head.scan("breaks", [day]).filter(status="resolved"))

        undated = self._head.undated_breaks()
        dated = scan_parts(self._head.lake, "breaks", self._parts("breaks", self._day))
        earlier = [resolved_on(day) for day in self._head.days if day < self._day and self._parts("breaks", day)]
        tables = [*earlier, dated, undated.lazy()]
        ids = [batch.to_series().hash() for table in tables for batch in _in_batches(table.select("break_id"))]
        is_last, start = pl.concat(ids).is_last_distinct() if ids else pl.Series(), 0
        for batch in chain.from_iterable(map(_in_batches, tables)):
            yield batch.filter(is_last.slice(start, batch.height))
            start += batch.height

    def _matched(self, differences: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """The members of each match whose sides differ."""
        links = differences.select("match_id", link="break_id").drop_nulls().unique()
        for (made_on,), of_day in links.group_by(made_on=MADE_ON):
            members = self._members(date.fromisoformat(made_on), of_day["match_id"].unique().sort())
            yield from (batch.join(of_day, on="match_id") for batch in _in_batches(members))

    def _members(self, made_on: date, match_ids: pl.Series) -> pl.LazyFrame:
        def read() -> pl.LazyFrame:
            rows = members_of(self._head, match_ids)
            return rows.select(*_ITEM, "control", "why", "match_id", role=pl.lit("matched"))

        return self._extract(("members", self._parts("matches", made_on), match_ids.to_list()), read)

    def _originals(self) -> Iterator[pl.DataFrame]:
        """The postings that others repeat."""
        repeats = self._newest("open_items").drop_nulls("duplicate_of").select("item_date", "duplicate_of", "break_id")
        for (day,), of_day in repeats.collect(engine="streaming").drop_nulls().group_by("item_date"):
            days = [each for each in self._head.days if day - timedelta(DUPLICATE_DAYS) <= each <= day]
            named = of_day.select(item_id="duplicate_of", link="break_id").sort("link")
            yield from _in_batches(self._repeated(days, named))

    def _repeated(self, days: list[date], repeats: pl.DataFrame) -> pl.LazyFrame:
        def read() -> pl.LazyFrame:
            postings = self._head.scan(kinds.TRANSACTIONS.name, days).select(
                sides.LEDGER.literal, "amount_minor", "currency", item_id="transaction_id", item_date="business_date"
            )
            return postings.join(repeats.lazy(), on="item_id").with_columns(role=pl.lit("original"))

        parts = [self._parts(kinds.TRANSACTIONS.name, day) for day in days]
        return self._extract(("originals", parts, repeats.rows()), read)

    def _items(self, differences: pl.DataFrame) -> Iterator[pl.DataFrame]:
        # A correction can move an item to another file or line, and leave the rest of it as it was.
        of_sides = kinds.KIND_OF_SIDE.items()
        versions = {
            day: int(digest([self._parts(kind.name, self._day_of_row(side, day)) for side, kind in of_sides])[:15], 16)
            for day in self._head.days
        }
        version = pl.col("item_date").replace_strict(versions, default=0, return_dtype=pl.Int64)
        still_open = self._newest("open_items").with_columns(role=pl.lit("open"), link="break_id")
        for batch in chain(_in_batches(still_open), self._matched(differences), self._originals()):
            yield batch.with_columns(version=version)

    def _complete_items(self, items: pl.DataFrame) -> pl.DataFrame:
        located = (self._with_origin(rows, *key) for key, rows in items.group_by("side", "item_date"))
        items = pl.concat([pl.DataFrame(schema=_ALL_OF_AN_ITEM), *located], how="diagonal")
        items = items.with_columns(code=pl.col("link").str.split(":").list.get(1))
        return items.select(
            *("digest", "role", "link", *_ITEM, "file", "line"),
            as_words(*map(pl.col, _SEARCHED), major("amount_minor"), tags=["side", "code"]),
            grouped_as=pl.when(ITEM_SUBJECT.ne(pl.col("item_id")), role="open").then(ITEM_SUBJECT),
            details=_as_json(items, *_DETAILS, *_OF_A_MATCH, *_OF_A_ROW),
            size=_SIZE,
        )

    def _with_origin(self, items: pl.DataFrame, side: str, day: date) -> pl.DataFrame:
        """Adds the file and line, and what else the item's own row says. A batch or an opening item has no row."""
        if side not in kinds.KIND_OF_SIDE or day not in self._head.days:
            return items
        kind = kinds.KIND_OF_SIDE[side]
        rows = self._head.scan(kind.name, [self._day_of_row(side, day)]).rename(
            {str(kind.id_column): "item_id", "settlement_group_id": "reference"}, strict=False
        )
        items = items.drop("balance_id", strict=False)  # Matching keeps it for some items only, and the row has it.
        lacking = [name for name in (*_DETAILS, *_OF_A_ROW, "file", "line") if name not in items.columns]
        added = [name for name in lacking if name in rows.collect_schema()]
        rows = rows.select("item_id", *added).filter(pl.col("item_id").is_in(items["item_id"].implode()))
        origins = rows.collect(engine="streaming").unique("item_id", keep="first")
        return items.join(origins, on="item_id", how="left", validate="m:1", maintain_order="left")

    def _day_of_row(self, side: str, day: date) -> date:
        """Cash is released on the first day on which its list no longer has it."""
        if side != sides.RELEASED.name:
            return day
        kind = kinds.KIND_OF_SIDE[side].name
        return next((each for each in reversed(self._head.days) if each < day and self._parts(kind, each)), day)

    def _balances(self) -> pl.DataFrame:
        """Those that differ from their running figure, each with the file and line that reported it."""
        differing = self._newest("roll_forward").filter(pl.col("difference_minor") != 0)
        ids = differing.select("balance_id").collect().to_series()
        reported = self._head.scan("balances", [self._day] if ids.len() else [])
        origins = reported.select("balance_id", "currency", "file", "line").filter(
            pl.col("balance_id").is_in(ids.implode())
        )
        return differing.join(origins, on=["balance_id", "currency"], how="left").collect(engine="streaming")


def _in_batches(table: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """For a scan with no filter. `collect_batches` would read hundreds of megabytes ahead."""
    for start in range(0, table.select(pl.len()).collect().item(), BATCH_ROWS):
        yield table.slice(start, BATCH_ROWS).collect()


def size_of(amount: Decimal | None) -> int:
    """An amount in major units as the index's `size`, rounded down. With None, the greatest size."""
    return MAX_SIZE if amount is None else min(int(min(abs(amount), Decimal(MAX_SIZE)).scaleb(SIZE_PLACES)), MAX_SIZE)


def _complete_breaks(breaks: pl.DataFrame) -> pl.DataFrame:
    words = as_words(pl.col("break_id"), pl.col("cause"), major("amount_minor"), tags=["code"])
    return breaks.with_columns(words, pl.col("currency").fill_null(""), size=_SIZE)


def _keyed_by(*keys: str) -> Callable[[pl.DataFrame], pl.DataFrame]:
    return lambda rows: rows.select("digest", *keys, details=_as_json(rows, *rows.drop("digest").columns))


def _as_json(rows: pl.DataFrame, *columns: str) -> pl.Expr:
    """Columns that are empty throughout are left out, which halves the index."""
    used = [name for name in columns if rows[name].null_count() < rows.height]
    return pl.struct(used).struct.json_encode() if used else pl.lit("{}")
