"""Card rules on one shard, and what a pair that they make leaves on record."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from recon_assets.engine.day import Day
from recon_assets.engine.items import AMOUNT, stack, take, without_rows
from recon_assets.engine.matching.cards.pairing import PAIRS, Criteria, pair
from recon_assets.engine.matching.result import Matched, as_differences, fund_movements, match_id, match_rows
from recon_assets.engine.shards import Tables
from recon_schemas import controls, sides
from recon_schemas.break_codes import (
    AMOUNT_MISMATCH,
    WRONG_CARD,
)
from recon_schemas.currencies import to_minor
from recon_schemas.kinds import TOKEN_PREFIX
from recon_schemas.settings.rules import Rule
from recon_schemas.tables.carried import PROVISIONAL_MATCHES
from recon_schemas.tables.matching import DIFFERENCES, FUND_MOVEMENTS

KEY_LABELS = {
    "arn": "ARN",
    "network_txn_id": "network transaction id",
    "card_id": "card",
    "auth_code": "authorisation code",
    "description": "description",
}
_RECORDED = ["item_id", "item_date", "amount_minor", "currency", "card_id"]


@dataclass(frozen=True)
class Step:
    """A rule as it applies on one day."""

    day: date
    rule: Rule
    window_days: int
    same_amount: bool = True
    """If False, amounts may differ within the rule's tolerance."""

    @classmethod
    def on(cls, day: Day, rule: Rule, *, same_amount: bool = True) -> "Step":
        return cls(day=day.date, rule=rule, window_days=day.settings.card_window_days, same_amount=same_amount)

    @property
    def criteria(self) -> Criteria:
        # A window's business days can span a long weekend.
        return Criteria(
            self.rule.keys, days=self.rule.days, undated_days=self.window_days + 3, same_amount=self.same_amount
        )

    def _why(self, *, tolerated: bool) -> str:
        shared = [KEY_LABELS[key] for key in self.rule.keys] + ["amount"] * self.same_amount
        why = f"Same {' and '.join(filter(None, [', '.join(shared[:-1]), shared[-1]]))}"
        if self.rule.days is not None:
            why += f", within {self.rule.days} day{'s' * (self.rule.days != 1)}"
        if not self.rule.identifies:
            why += ", and no id or code differs"
        if not self.same_amount:
            why += ". The amounts are within the rule's tolerance" if tolerated else ". The amounts differ"
        return f"{why}."

    def tolerates(self, postings: pl.DataFrame, records: pl.DataFrame, pairs: pl.DataFrame) -> pl.Series:
        limits = {currency: to_minor(amount, currency) for currency, amount in self.rule.tolerance.items()}
        allowed = postings["currency"][pairs["posting"]].replace_strict(limits, default=-1, return_dtype=pl.Int64)
        return (postings["amount_minor"][pairs["posting"]] - records["amount_minor"][pairs["record"]]).abs() <= allowed

    def record(self, postings: pl.DataFrame, records: pl.DataFrame, pairs: pl.DataFrame, *, tolerated: bool) -> Tables:
        if pairs.is_empty():
            return {}
        name = f"{self.rule.name}_tolerance" if tolerated else self.rule.name
        is_weak = not (self.rule.identifies or tolerated)
        needed = postings.columns if is_weak else _RECORDED
        ours, theirs = take(postings, needed, pairs["posting"]), take(records, needed, pairs["record"])
        ids = ours.select(match_id(self.day, controls.CARD.name, pl.col("item_id"))).to_series()
        both = [
            items.with_columns(ids, side.literal, controls.CARD.literal, rule=pl.lit(name))
            for side, items in ((sides.LEDGER, ours), (sides.NETWORK, theirs))
        ]
        tables = {
            "matches": pl.concat(match_rows(items, self.day, name, self._why(tolerated=tolerated)) for items in both)
        }
        if is_weak:
            if not self.rule.is_provisional:  # Authorisation codes collide, which shows in the date or the merchant.
                in_doubt = ours["transaction_date"].ne_missing(theirs["transaction_date"])
                in_doubt |= (ours["description"] != theirs["description"]).fill_null(False)
                both = [items.filter(in_doubt) for items in both]
            tables["provisional_matches"] = stack(PROVISIONAL_MATCHES, both)

        wrong_card = cards_differ(ours["card_id"], theirs["card_id"])
        differs = (ours["amount_minor"] != theirs["amount_minor"]) | wrong_card
        if not differs.any():
            return tables
        ours, theirs = postings[pairs["posting"].filter(differs)], records[pairs["record"].filter(differs)]
        found = ours.select(
            match_id=ids.filter(differs),
            subject="item_id",
            amount_minor=theirs["amount_minor"] - AMOUNT,
            currency="currency",
            ledger_minor=AMOUNT,
            link=pl.coalesce("arn", "network_txn_id", theirs["arn"], theirs["network_txn_id"]),
        )
        wrong = found.with_columns(theirs["card_id"], amount_minor=0).filter(wrong_card.filter(differs))
        differences = [as_differences(wrong, self.day, controls.CARD, WRONG_CARD)]
        if tolerated:
            tables["fund_movements"] = FUND_MOVEMENTS.conform(fund_movements(found, "tolerated", item_id="match_id"))
        else:
            differences.insert(0, as_differences(found.filter(AMOUNT != 0), self.day, controls.CARD, AMOUNT_MISMATCH))
        return tables | {"differences": stack(DIFFERENCES, differences)}


@dataclass(frozen=True)
class ApplyRules:
    """Rules in turn, on a shard that is split by a column on which they all ask for equality."""

    steps: tuple[Step, ...]

    def __call__(self, piles: list[pl.DataFrame]) -> Tables:
        """Takes postings and records. Gives those left as `postings` and `records`, and rows of result tables."""
        postings, records = piles
        piles.clear()  # Or all the rows would stay in memory to the end.
        found: dict[str, list[pl.DataFrame]] = {}
        made = pl.DataFrame(schema=PAIRS)
        for step in self.steps:
            pairs = pair(postings, records, step.criteria, made)
            if not step.same_amount:
                pairs = pairs.filter(step.tolerates(postings, records, pairs))
            for name, rows in step.record(postings, records, pairs, tolerated=not step.same_amount).items():
                found.setdefault(name, []).append(rows)
            made = pl.concat([made, pairs])
        left = {"postings": without_rows(postings, made["posting"]), "records": without_rows(records, made["record"])}
        return left | {name: pl.concat(rows) for name, rows in found.items()}


def as_matched(tables: Tables) -> Matched:
    """The rows that rules made. `differences` are the new ones alone."""
    rows = {
        name: (tables[name],) if name in tables else () for name in ("matches", "provisional_matches", "fund_movements")
    }
    return Matched(
        differences=tables.get("differences", DIFFERENCES.empty()),
        matches=rows["matches"],
        provisional_matches=rows["provisional_matches"],
        fund_movements=rows["fund_movements"],
    )


def cards_differ(ours: pl.Series, theirs: pl.Series) -> pl.Series:
    """A token that no `cards` file resolves says nothing about a card id."""
    differ = (ours != theirs).fill_null(False)
    if not differ.any():
        return differ
    return differ & (ours.str.starts_with(TOKEN_PREFIX) == theirs.str.starts_with(TOKEN_PREFIX)).fill_null(False)
