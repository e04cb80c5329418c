"""The postings and network records that are still unmatched, however many they are."""

from collections.abc import Iterator

import polars as pl

from recon_assets.engine.items import ITEM
from recon_assets.engine.matching.cards.rules import ApplyRules, Step, as_matched
from recon_assets.engine.matching.result import Matched
from recon_assets.engine.shards import Shard, Shards
from recon_schemas import controls, rails, sides
from recon_schemas.tables.matching import BANK_STATE

_SIDES = (sides.LEDGER, sides.NETWORK)
_UNUSED = ["reference", *(column.name for column in BANK_STATE if column.name != "rail")]
_IMPLIED = ["side", "control", "rail", "by_hand", *_UNUSED]
"""The same for every item of a pile, and a third of its size."""


class Piles:
    """Rules that ask for equal amounts all work on one split by amount, since splitting is most of a large day."""

    def __init__(self, shards: Shards, ledger: pl.LazyFrame, network: pl.LazyFrame) -> None:
        self._shards = shards
        self._held = [Shard([ledger.drop(_IMPLIED), network.drop(_IMPLIED)])]
        self._split_by: str | None = None

    @property
    def _sides(self) -> list[pl.LazyFrame]:
        """The postings, and the records."""
        return [pl.concat(shard.piles[side] for shard in self._held) for side in range(2)]

    def items(self) -> list[pl.LazyFrame]:
        """Shard by shard."""
        shards = self._split(self._split_by or "amount_minor")
        return [pl.concat(map(_as_items, shard.piles, _SIDES)) for shard in shards]

    def apply(self, steps: list[Step]) -> Iterator[Matched]:
        """Takes out what these rules match, and gives it shard by shard."""
        if not steps:
            return
        if all(step.same_amount for step in steps):
            by_amount = self._split("amount_minor")
            if not any(shard.is_overfull for shard in by_amount):
                yield from self._run(steps, by_amount, "amount_minor")
                return
        for step in steps:
            yield from self._run([step], self._split(step.rule.keys[0]), step.rule.keys[0])

    def index(self, *columns: pl.Expr) -> pl.DataFrame:
        """A few small columns of every item, with `is_posting` and the `pile` and `row` by which to take it."""
        piles = [shard.piles[side] for side in range(2) for shard in self._held]
        return pl.concat(
            pile.select(*columns, pile=pl.lit(nth, pl.UInt16), is_posting=nth < len(self._held)).with_row_index("row")
            for nth, pile in enumerate(piles)
        ).collect()

    def take(self, indexed: pl.DataFrame) -> pl.DataFrame:
        """Takes out the items of these rows of the latest index, to be worked on in memory. Postings come first."""
        rows = indexed.select("pile", "row").partition_by("pile", as_dict=True)
        taken, left = [ITEM.empty().lazy()], [list(shard.piles) for shard in self._held]
        for (nth,), wanted in rows.items():
            side, shard = divmod(nth, len(self._held))
            pile, is_wanted = left[shard][side].with_row_index("row"), pl.col("row").is_in(wanted["row"].implode())
            taken.append(_as_items(pile.filter(is_wanted), _SIDES[side]))
            left[shard][side] = pile.filter(~is_wanted).drop("row")
        self._held = list(map(Shard, left))
        return self._shards.collect_compacted(pl.concat(taken))

    def put_back(self, items: pl.DataFrame) -> None:
        piles = [rows.lazy().drop(_IMPLIED) for rows in by_side(items)]
        added = self._shards.split(self._split_by, *piles) if self._split_by else [Shard(piles)]
        self._held = [
            Shard([pl.concat(both) for both in zip(old.piles, new.piles, strict=True)])
            for old, new in zip(self._held, added, strict=True)
        ]

    def _split(self, key: str) -> list[Shard]:
        return self._held if key == self._split_by else self._shards.split(key, *self._sides)

    def _run(self, steps: list[Step], shards: list[Shard], key: str) -> Iterator[Matched]:
        self._held, self._split_by = [], key
        for tables in self._shards.map(ApplyRules(tuple(steps)), shards):
            self._held.append(Shard([self._shards.keep(tables.pop(name)) for name in ("postings", "records")]))
            for name in {"differences", "fund_movements"}.intersection(tables):
                tables[name] = self._shards.collect_compacted(tables[name].lazy())
            yield as_matched(tables)


def by_side(items: pl.DataFrame) -> list[pl.DataFrame]:
    """The postings, then the records."""
    return [items.filter(side.rows) for side in _SIDES]


def _as_items(pile: pl.LazyFrame, side: sides.Side) -> pl.LazyFrame:
    unused = (pl.lit(None, ITEM.schema[name]).alias(name) for name in _UNUSED)
    items = pile.with_columns(side.literal, controls.CARD.literal, rails.CARD.literal, *unused, by_hand=False)
    return items.select(ITEM.schema.names())
