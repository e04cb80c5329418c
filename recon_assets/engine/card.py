"""The card control: postings against network records, strongest evidence first."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta

import polars as pl

from recon_assets.engine.adjustments import settle_differences
from recon_assets.engine.day import Day
from recon_assets.engine.items import AMOUNT, ITEM, SIDE, Outcome, fund_movements, match_id, match_rows, without_rows
from recon_assets.engine.pairing import Criteria, fingerprint, pair
from recon_assets.engine.shards import OneShard, Shards
from recon_assets.engine.splits import find_splits
from recon_schemas.currencies import to_minor
from recon_schemas.settings.rules import Rule
from recon_schemas.tables.results import PROVISIONAL_MATCHES

TOKEN_PREFIX = "tok_"

_SAME_CARD_AND_AMOUNT = fingerprint(pl.col("card_id"), AMOUNT)


@dataclass(frozen=True)
class Recent:
    """The matches on weak evidence of the last days, and the ids of those undone since."""

    provisional: pl.LazyFrame
    undone: Callable[[], pl.DataFrame]


def is_provisional(rule: Rule) -> bool:
    return not rule.identifies and "auth_code" not in rule.keys


@dataclass
class CardMatcher:
    """Holds the items that are still unmatched. Each step takes some out and adds to the outcome."""

    day: Day
    shards: Shards
    outcome: Outcome
    ledger: pl.LazyFrame
    network: pl.LazyFrame

    def run(self, recent: Recent) -> pl.DataFrame:
        """Applies the program's rules and returns the items left open."""
        rules = self.day.settings.rules
        identifying = [rule for rule in rules if rule.identifies]
        first_provisional = next(filter(is_provisional, rules), None)
        for index, rule in enumerate(rules):
            if rule is first_provisional:
                self._replace_weak_matches(rules[:index], recent)
            self._match(rule)
            if identifying and rule is identifying[-1]:
                self._match_unequal(identifying)
        for rule in rules:
            if rule.tolerance and not rule.identifies:
                self._match(rule, tolerant=True)
        return pl.concat([self.ledger, self.network]).collect()

    def _criteria(self, rule: Rule, *, same_amount: bool = True) -> Criteria:
        # A window's business days can span a long weekend.
        return Criteria(rule.keys, rule.days, self.day.settings.window_days + 3, same_amount)

    def _match(self, rule: Rule, *, tolerant: bool = False) -> None:
        postings_left, records_left = [], []
        for postings, records in self.shards.split(rule.keys[0], self.ledger, self.network):
            pairs = pair(postings, records, self._criteria(rule, same_amount=not tolerant))
            if tolerant:
                pairs = pairs.filter(_is_tolerated(postings, records, pairs, rule))
            self._record(postings, records, pairs, rule, tolerated=tolerant)
            postings_left.append(self.shards.keep(without_rows(postings, pairs["ledger"])))
            records_left.append(self.shards.keep(without_rows(records, pairs["network"])))
        self.ledger, self.network = pl.concat(postings_left), pl.concat(records_left)

    def _record(
        self, postings: pl.DataFrame, records: pl.DataFrame, pairs: pl.DataFrame, rule: Rule, *, tolerated: bool = False
    ) -> None:
        if pairs.is_empty():
            return
        provisional = is_provisional(rule) and not tolerated
        needed = ITEM.schema.names() if provisional else ["item_id", "item_date", "amount_minor", "currency", "card_id"]
        ours, theirs = postings[needed][pairs["ledger"]], records[needed][pairs["network"]]
        ids = ours.select(match_id(self.day, "card", pl.col("item_id"))).to_series()
        for side, items in (("ledger", ours), ("network", theirs)):
            items = items.with_columns(ids, side=pl.lit(side), control=pl.lit("card"))
            name = f"{rule.name}_tolerance" if tolerated else rule.name
            self.outcome.matches.append(self.shards.keep(match_rows(items, self.day, name)))
            if provisional:
                kept = PROVISIONAL_MATCHES.conform(items.with_columns(rule=pl.lit(name)))
                self.outcome.provisional.append(self.shards.keep(kept))

        differs = (ours["amount_minor"] != theirs["amount_minor"]) | _cards_differ(ours["card_id"], theirs["card_id"])
        if not differs.any():
            return
        ours, theirs = postings[pairs["ledger"].filter(differs)], records[pairs["network"].filter(differs)]
        found = ours.select(
            match_id=ids.filter(differs),
            subject="item_id",
            amount_minor=theirs["amount_minor"] - AMOUNT,
            currency="currency",
            ledger_minor=AMOUNT,
            link=pl.coalesce("arn", "network_txn_id", theirs["arn"], theirs["network_txn_id"]),
        )
        if tolerated:
            self.outcome.funds.append(fund_movements(found, "tolerated", item_id="match_id"))
        else:
            self.outcome.add_differences(found.filter(AMOUNT != 0), self.day, "card", "AMOUNT_MISMATCH")
        wrong = found.with_columns(theirs["card_id"], amount_minor=0)
        self.outcome.add_differences(
            wrong.filter(_cards_differ(ours["card_id"], theirs["card_id"])), self.day, "card", "WRONG_CARD"
        )

    def _take(self, wanted: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Takes a few items out of the piles, to be worked on in memory."""
        postings, records = self.ledger.filter(wanted).collect(), self.network.filter(wanted).collect()
        self.ledger, self.network = self.ledger.filter(~wanted), self.network.filter(~wanted)
        return postings, records

    def _put_back(self, postings: pl.DataFrame, records: pl.DataFrame) -> None:
        self.ledger = pl.concat([self.ledger, postings.lazy()])
        self.network = pl.concat([self.network, records.lazy()])

    def _match_unequal(self, rules: list[Rule]) -> None:
        """Items that share an id but not an amount: splits, tolerated differences, adjustments and mismatches."""
        ids = sorted({"arn" if "arn" in rule.keys else "network_txn_id" for rule in rules})
        links = self.outcome.differences.filter(control="card")["link"].drop_nulls()
        shared = {name: pl.concat([self._on_both_sides(name), links]) for name in ids}
        if not any(values.len() for values in shared.values()):
            return
        is_linked = pl.any_horizontal(pl.col(name).is_in(values.implode()) for name, values in shared.items())
        postings, records = self._take(is_linked.fill_null(False))

        for rule in rules:
            postings, records = self._match_splits(postings, records, rule)
        items = settle_differences(self.day, self.outcome, "card", pl.concat([postings, records]), ids)
        postings, records = items.filter(SIDE == "ledger"), items.filter(SIDE == "network")
        for rule in rules:
            pairs = pair(postings, records, self._criteria(rule, same_amount=False))
            if pairs.is_empty():
                continue
            tolerated = _is_tolerated(postings, records, pairs, rule)
            is_final = self._is_final(
                postings["item_date"][pairs["ledger"]], records["item_date"][pairs["network"]], rule
            )
            self._record(postings, records, pairs.filter(tolerated), rule, tolerated=True)
            self._record(postings, records, pairs.filter(is_final & ~tolerated), rule)
            pairs = pairs.filter(tolerated | is_final)
            postings, records = without_rows(postings, pairs["ledger"]), without_rows(records, pairs["network"])
        self._put_back(postings, records)

    def _is_final(self, posted_on: pl.Series, cleared_on: pl.Series, rule: Rule) -> pl.Series:
        """Whether unequal amounts are a mismatch yet. The rest may be in a missing file or, for a split, still to come."""
        day, since = self.day, pl.select(pl.min_horizontal(posted_on, cleared_on)).to_series()
        if "arn" in rule.keys:
            is_final, margin = pl.repeat(True, since.len(), eager=True), since
        else:
            is_final, margin = day.calendar.due_dates(since) < day.date, since - timedelta(day.settings.window_days + 3)
        for gap in day.gaps:
            if gap.kind in ("transactions", "network"):
                is_final &= (margin > gap.file_date) | (day.calendar.due_dates(since) < gap.file_date)
        return is_final

    def _on_both_sides(self, name: str) -> pl.Series:
        return self.ledger.select(name).join(self.network.select(name), on=name, how="semi").collect().to_series()

    def _match_splits(
        self, postings: pl.DataFrame, records: pl.DataFrame, rule: Rule
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        if postings.is_empty() or records.is_empty():
            return postings, records
        items = pl.concat([postings, records])
        split = find_splits(items, rule.keys)
        if split.is_empty():
            return postings, records
        split = split.with_columns(match_id(self.day, "card", pl.col("first_posting")))
        self.outcome.add_matches(split, self.day, f"{rule.name}_split")
        named = split.filter(SIDE == "network").group_by("match_id").agg(theirs=pl.col("card_id").min())
        ours = split.filter(SIDE == "ledger").join(named, on="match_id", validate="m:1", maintain_order="left")
        wrong = ours.filter(_cards_differ(ours["card_id"], ours["theirs"])).select(
            "match_id", "currency", subject="item_id", amount_minor=0, ledger_minor=AMOUNT, card_id="theirs",
            link=pl.coalesce("arn", "network_txn_id"),
        )  # fmt: skip
        self.outcome.add_differences(wrong, self.day, "card", "WRONG_CARD")
        items = without_rows(items, split["row"])
        return items.filter(SIDE == "ledger"), items.filter(SIDE == "network")

    def _replace_weak_matches(self, stronger: tuple[Rule, ...], recent: Recent) -> None:
        """Undoes a match on card, amount and date if one of its items turns out to have a partner by id.

        Two equal fares that reach the two sides on different days would otherwise cross, and leave two false breaks.
        """
        new = pl.concat([self.ledger, self.network]).filter(item_date=self.day.date)
        wanted = new.select(_SAME_CARD_AND_AMOUNT).collect().to_series()
        matched = recent.provisional.filter(_SAME_CARD_AND_AMOUNT.is_in(wanted.implode())).collect()
        if matched.is_empty():
            return
        matched = matched.join(recent.undone(), on="match_id", how="anti", maintain_order="left")
        matched = matched.with_columns(control=pl.lit("card"), by_hand=False)
        at_stake = matched.select(_SAME_CARD_AND_AMOUNT).to_series()
        postings, records = self._take(_SAME_CARD_AND_AMOUNT.is_in(at_stake.implode()))
        old_postings, old_records = matched.filter(SIDE == "ledger"), matched.filter(SIDE == "network")
        beaten = [matched["match_id"].clear()]
        for criteria in map(self._criteria, stronger):
            beaten.append(old_records["match_id"][pair(postings, old_records, criteria)["network"]])
            beaten.append(old_postings["match_id"][pair(old_postings, records, criteria)["ledger"]])
        freed = matched.filter(pl.col("match_id").is_in(pl.concat(beaten).implode()))
        if freed.height:
            self.outcome.add_matches(freed, self.day, "stronger_evidence", undone=True)
            items = pl.concat([postings, records, ITEM.conform(freed)]).lazy()
            again = replace(
                self, shards=OneShard(), ledger=items.filter(SIDE == "ledger"), network=items.filter(SIDE == "network")
            )
            for rule in stronger:
                again._match(rule)
            postings, records = again.ledger.collect(), again.network.collect()
        self._put_back(postings, records)


def _cards_differ(ours: pl.Series, theirs: pl.Series) -> pl.Series:
    """A token that no `cards` file resolves says nothing about a card id."""
    differ = (ours != theirs).fill_null(False)
    if not differ.any():
        return differ
    return differ & (ours.str.starts_with(TOKEN_PREFIX) == theirs.str.starts_with(TOKEN_PREFIX)).fill_null(False)


def _is_tolerated(postings: pl.DataFrame, records: pl.DataFrame, pairs: pl.DataFrame, rule: Rule) -> pl.Series:
    limits = {currency: to_minor(amount, currency) for currency, amount in rule.tolerance.items()}
    allowed = postings["currency"][pairs["ledger"]].replace_strict(limits, default=-1, return_dtype=pl.Int64)
    return (postings["amount_minor"][pairs["ledger"]] - records["amount_minor"][pairs["network"]]).abs() <= allowed
