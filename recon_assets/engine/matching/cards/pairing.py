"""Pairs postings with network records one to one, under one rule. Nothing here is quadratic in the items."""

from dataclasses import dataclass, replace

import polars as pl

from recon_assets.engine.items import CARD_IDS, take, without_rows
from recon_assets.engine.matching.evidence import AUTH_CODE, card_vetoes

PAIRS = pl.Schema({"posting": pl.UInt32, "record": pl.UInt32})

# Among several candidates, those that also agree on these columns go first, in this order.
_TIE_BREAKERS = (
    ("network_txn_id", "card_id"),
    ("card_id", "auth_code"),
    ("card_id", "description"),
    ("card_id",),
    ("network_txn_id",),
    (),
)

MAX_CANDIDATES = 250_000
"""With more distinct pairs of candidates than this under one key, the key is a placeholder and tells nothing."""


@dataclass(frozen=True)
class Criteria:
    keys: tuple[str, ...]
    days: int | None = None
    undated_days: int = 0
    """Added to `days` when a side gives no transaction date, so that its business date stands in."""
    same_amount: bool = True

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.keys, "currency", "amount_minor"]))

    @property
    def equal(self) -> list[pl.Expr]:
        amount = pl.col("amount_minor") if self.same_amount else pl.col("amount_minor").sign()
        return [*map(pl.col, self.keys), pl.col("currency"), amount]


def fingerprint(*columns: pl.Expr) -> pl.Expr:
    """A hash that narrows down candidates. Whoever uses it still compares the values."""
    combined = columns[0].hash(0)
    for seed, column in enumerate(columns[1:], 1):
        combined ^= column.hash(seed)
    return combined.alias("fingerprint")


def pair(
    ledger: pl.DataFrame, network: pl.DataFrame, criteria: Criteria, made: pl.DataFrame | None = None
) -> pl.DataFrame:
    """One row per pair, with the row number of each side. No row is used twice, nor one of the pairs already `made`."""
    if ledger.is_empty() or network.is_empty():
        return pl.DataFrame(schema=PAIRS)
    items = pl.concat([_keyed(ledger, criteria), _keyed(network, criteria)]).with_row_index("row")
    if made is not None:
        items = without_rows(items, pl.concat([made["posting"], made["record"] + ledger.height]))
    items = items.drop_nulls()
    lone, crowded = find_hash_candidates(items, ledger.height, ledger.height + network.height)
    # Pairs in the order of the postings, without sorting again.
    partners = pl.Series("record", dtype=pl.UInt32).clear(ledger.height).scatter(lone["posting"], lone["record"])
    pairs = partners.to_frame().with_row_index("posting").drop_nulls()
    pairs = pairs.filter(_are_compatible(ledger, network, pairs, criteria))
    if crowded.is_empty():
        return pairs
    postings, records = crowded.filter(crowded < ledger.height), crowded.filter(crowded >= ledger.height)
    chosen = _pair_contested(_numbered(ledger, postings), _numbered(network, records - ledger.height), criteria)
    return pl.concat([pairs, pl.concat(chosen).sort("posting")]) if chosen else pairs


def _keyed(items: pl.DataFrame, criteria: Criteria) -> pl.DataFrame:
    has_keys = pl.all_horizontal(pl.col(criteria.keys).is_not_null())
    return items[criteria.columns].select(pl.when(has_keys).then(fingerprint(*criteria.equal)))


def find_hash_candidates(items: pl.DataFrame, postings: int, count: int) -> tuple[pl.DataFrame, pl.Series]:
    """The pairs that are alone under their fingerprint, and the rows under one that has both sides and more rows.

    Rows are numbered through both sides, postings first. With its row in the low bits of each fingerprint, one plain
    sort brings partners together, in a third of the time that a join would take. A pair may differ in those bits.
    """
    span, row, key = pl.lit(2 ** count.bit_length(), pl.UInt64), pl.col("row"), pl.col("key")
    packed = items.select(pl.col("fingerprint") // span * span + row).to_series().sort().to_frame()
    line = packed.select(key=pl.first() // span, row=(pl.first() % span).cast(pl.UInt32))
    line = line.with_columns(after=row.shift(-1), joins=key.eq_missing(key.shift(-1)))
    joins = pl.col("joins")
    is_alone = ~joins.shift(1, fill_value=False) & ~joins.shift(-1, fill_value=False)
    met = line.with_columns(is_alone=is_alone).filter(joins, row < postings, pl.col("after") >= postings)
    lone = met.filter("is_alone").select(posting="row", record=pl.col("after") - postings)
    if lone.height == met.height:
        return lone, lone["posting"].clear()

    # Fingerprints that differ only in those low bits must not make rivals, or shards could change a result.
    crowd = items.filter((pl.col("fingerprint") // span).is_in(met.filter(~pl.col("is_alone"))["key"].implode()))
    groups = crowd.group_by("fingerprint").agg("row", posting=row.min(), last=row.max(), size=pl.len())
    groups = groups.filter(pl.col("posting") < postings, pl.col("last") >= postings)
    also_lone = groups.filter(size=2).select("posting", record=pl.col("last") - postings)
    return pl.concat([lone, also_lone]), groups.filter(pl.col("size") > 2)["row"].explode().sort()


def _numbered(items: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    return items[rows].with_columns(row=rows)


def _other(name: str) -> pl.Expr:
    return pl.col(f"{name}_right")


def _is_near(criteria: Criteria) -> pl.Expr:
    if criteria.days is None:
        return pl.lit(True)
    apart = pl.coalesce("transaction_date", "item_date") - pl.coalesce(_other("transaction_date"), _other("item_date"))
    undated = pl.col("transaction_date").is_null() | _other("transaction_date").is_null()
    return apart.dt.total_days().abs() <= criteria.days + undated * criteria.undated_days


def _are_compatible(ledger: pl.DataFrame, network: pl.DataFrame, pairs: pl.DataFrame, criteria: Criteria) -> pl.Series:
    vetoes = card_vetoes(criteria.keys)
    dates = [] if criteria.days is None else ["transaction_date", "item_date"]
    names = criteria.columns
    compared = list(dict.fromkeys(names + vetoes + dates))
    left, right = take(ledger, compared, pairs["posting"]), take(network, compared, pairs["record"])
    if "auth_code" in vetoes:
        left, right = left.with_columns(AUTH_CODE), right.with_columns(AUTH_CODE)
    right = right.rename(lambda name: f"{name}_right")
    equal = [pl.col(name) == _other(name) for name in names]
    if not criteria.same_amount:
        equal[-1] = pl.col("amount_minor").sign() == _other("amount_minor").sign()
    unopposed = [(pl.col(name) == _other(name)).fill_null(True) for name in vetoes]
    return left.hstack(right).select(pl.all_horizontal(*equal, *unopposed, _is_near(criteria))).to_series()


def _pair_contested(ledger: pl.DataFrame, network: pl.DataFrame, criteria: Criteria) -> list[pl.DataFrame]:
    found = []
    vetoes = card_vetoes(criteria.keys)
    if "auth_code" in vetoes:
        ledger, network = ledger.with_columns(AUTH_CODE), network.with_columns(AUTH_CODE)
    for keys in dict.fromkeys(tuple(sorted({*criteria.keys, *extra})) for extra in _TIE_BREAKERS):
        while ledger.height and network.height:
            pairs = _pair_mutually_best(ledger, network, replace(criteria, keys=keys), vetoes)
            if pairs.is_empty():
                break
            found.append(pairs)
            ledger = ledger.filter(~pl.col("row").is_in(pairs["posting"].implode()))
            network = network.filter(~pl.col("row").is_in(pairs["record"].implode()))
    return found


def _lookalikes(items: pl.DataFrame, criteria: Criteria) -> pl.DataFrame:
    """One row per set of items that the other side cannot tell apart, with their rows in file order."""
    traits = [name for name in ("card_id", "amount_minor", "transaction_date") if name not in criteria.keys]
    # Equal ids have had their turn, so an id now matters only by being there: two of them differ.
    has_id = {
        f"has_{name}": pl.col(name).is_not_null() for name in (*CARD_IDS, "auth_code") if name not in criteria.keys
    }
    return (
        items.sort("position")
        .with_columns(item_date=pl.when(pl.col("transaction_date").is_null()).then("item_date"), **has_id)
        .group_by(*criteria.keys, "currency", *traits, "item_date", *has_id)
        .agg("row", first=pl.col("position").first())
        .with_row_index("set")
    )


def _pair_mutually_best(
    ledger: pl.DataFrame, network: pl.DataFrame, criteria: Criteria, vetoes: list[str]
) -> pl.DataFrame:
    ledger, network = ledger.drop_nulls(criteria.keys), network.drop_nulls(criteria.keys)
    if ledger.is_empty() or network.is_empty():
        return pl.DataFrame(schema=PAIRS)
    postings, records = _lookalikes(ledger, criteria), _lookalikes(network, criteria)
    on = [*criteria.keys, "currency", "size"]
    left, right = (sets.drop("row").with_columns(size=criteria.equal[-1]) for sets in (postings, records))
    if left.height * right.height > MAX_CANDIDATES:
        sizes = left.group_by(on).len().join(right.group_by(on).len(), on=on)
        left = left.join(sizes.filter(pl.col("len").cast(pl.Int64) * _other("len") > MAX_CANDIDATES), on=on, how="anti")

    def differ(name: str) -> pl.Expr:
        return pl.lit(False) if name in criteria.keys else pl.col(f"has_{name}") & _other(f"has_{name}")

    candidates = left.join(right, on=on).filter(*(~differ(name) for name in vetoes), _is_near(criteria))
    if candidates.is_empty():
        return pl.DataFrame(schema=PAIRS)
    days_apart = (pl.col("transaction_date") - _other("transaction_date")).dt.total_days().abs()
    candidates = candidates.with_columns(doubt=differ("auth_code") * 10**8 + days_apart.fill_null(10**7))
    if candidates["set"].is_unique().all() and candidates["set_right"].is_unique().all():
        best = candidates
    else:
        best = candidates.filter(_is_best("set", "_right", criteria), _is_best("set_right", "", criteria))
    rows = pl.DataFrame({"posting": postings["row"][best["set"]], "record": records["row"][best["set_right"]]})
    count = pl.min_horizontal(pl.all().list.len())
    return rows.select(pl.col(name).list.head(count) for name in PAIRS).explode(PAIRS.names())


def _is_best(chooser: str, suffix: str, criteria: Criteria) -> pl.Expr:
    """True for the least doubtful candidate. Of equals the first in file order wins, but only if they are alike."""
    least = pl.col("doubt") == pl.col("doubt").min().over(chooser)
    dated = pl.col("transaction_date").is_not_null() & _other("transaction_date").is_not_null()
    traits = [pl.when(dated).then(f"transaction_date{suffix}"), pl.col(f"amount_minor{suffix}")]
    if "card_id" not in criteria.keys:
        traits.append(pl.col(f"card_id{suffix}"))
    alike = pl.all_horizontal(trait.n_unique().over(chooser, "doubt") == 1 for trait in traits)
    first = pl.col(f"first{suffix}")
    return least & alike & (first == first.min().over(chooser, "doubt"))
