"""The card control: postings against network records, strongest evidence first."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from recon_assets.engine.adjustments import settle_differences
from recon_assets.engine.card_rule import ApplyRules, Step, cards_differ
from recon_assets.engine.day import Day
from recon_assets.engine.items import AMOUNT, ITEM, SIDE, Outcome, match_id, without_rows
from recon_assets.engine.pairing import Criteria, fingerprint, pair
from recon_assets.engine.shards import Shards
from recon_assets.engine.splits import find_splits
from recon_schemas.settings.rules import Rule

_CARD_AND_AMOUNT = fingerprint(pl.col("card_id"), AMOUNT)
_IMPLIED = ["side", "control", "reference", "by_hand"]
"""The same for every item of a pile, and a fifth of its size."""


@dataclass(frozen=True)
class Recent:
    """The matches on weak evidence of the last days, and the ids of those undone since."""

    provisional: pl.LazyFrame
    undone: Callable[[], pl.DataFrame]


@dataclass
class CardMatcher:
    """Holds the items that are still unmatched. Each step takes some out and adds to the outcome."""

    day: Day
    shards: Shards
    outcome: Outcome
    ledger: pl.LazyFrame
    network: pl.LazyFrame

    def run(self, recent: Recent) -> pl.LazyFrame:
        """Applies the program's rules and returns the items left open."""
        self.ledger, self.network = self.ledger.drop(_IMPLIED), self.network.drop(_IMPLIED)
        rules = self.day.settings.rules
        identifying = [rule for rule in rules if rule.identifies]
        # Unequal amounts under one id come before weak evidence, which could take a part of them.
        cut = rules.index(identifying[-1]) + 1 if identifying else 0
        self._apply([Step.on(self.day, rule) for rule in rules[:cut]])
        awaiting = self._match_unequal(identifying)
        if weak := next((rule for rule in rules[cut:] if rule.is_provisional), None):
            self._replace_weak_matches(rules[: rules.index(weak)], weak, recent)
        self._apply([Step.on(self.day, rule) for rule in rules[cut:]])
        for rule in rules:
            if rule.tolerance and not rule.identifies:
                self._apply([Step.on(self.day, rule, same_amount=False)])
        return pl.concat([_as_items(self.ledger, "ledger"), _as_items(self.network, "network"), awaiting.lazy()])

    def _apply(self, steps: list[Step]) -> None:
        together = len(steps) > 1 and self.shards.can_split_by("amount_minor", self.ledger, self.network)
        for job in [ApplyRules(tuple(steps))] if together else [ApplyRules((step,)) for step in steps]:
            postings, records = [], []
            for tables in self.shards.map(job, self.ledger, self.network):
                postings.append(self.shards.keep(tables.pop("ledger")))
                records.append(self.shards.keep(tables.pop("network")))
                for name in {"differences", "fund_movements"}.intersection(tables):
                    tables[name] = self.shards.few(tables[name].lazy())
                self.outcome.add(tables)
            self.ledger, self.network = pl.concat(postings), pl.concat(records)

    def _take(self, wanted: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Takes a few items out of the piles, to be worked on in memory."""
        postings = self.shards.few(_as_items(self.ledger.filter(wanted), "ledger"))
        records = self.shards.few(_as_items(self.network.filter(wanted), "network"))
        self.ledger, self.network = self.ledger.filter(~wanted), self.network.filter(~wanted)
        return postings, records

    def _put_back(self, postings: pl.DataFrame, records: pl.DataFrame) -> None:
        self.ledger = pl.concat([self.ledger, postings.lazy().drop(_IMPLIED)])
        self.network = pl.concat([self.network, records.lazy().drop(_IMPLIED)])

    def _match_unequal(self, rules: list[Rule]) -> pl.DataFrame:
        """Items that share an id but not an amount: splits, adjustments, tolerated differences and mismatches.

        Takes out and returns the parts of splits that await their rest, so that no weaker rule claims one.
        """
        ids = sorted({"arn" if "arn" in rule.keys else "network_txn_id" for rule in rules})
        links = self.outcome.differences.filter(control="card")["link"].drop_nulls()
        shared = {name: pl.concat([on_both_sides(self.ledger, self.network, name), links]) for name in ids}
        if not any(values.len() for values in shared.values()):
            return ITEM.empty()
        is_linked = pl.any_horizontal(pl.col(name).is_in(values.implode()) for name, values in shared.items())
        items = pl.concat(self._take(is_linked.fill_null(False)))

        for rule in rules:
            items = self._match_splits(items, rule)
        items = settle_differences(self.day, self.outcome, "card", items, ids)
        postings, records = items.filter(SIDE == "ledger"), items.filter(SIDE == "network")
        for rule in rules:
            step = Step.on(self.day, rule, same_amount=False)
            pairs = pair(postings, records, step.criteria)
            if pairs.is_empty():
                continue
            tolerated = step.tolerates(postings, records, pairs)
            mismatched = self._is_final(postings[pairs["ledger"]], records[pairs["network"]], rule) & ~tolerated
            self.outcome.add(step.record(postings, records, pairs.filter(tolerated), tolerated=True))
            self.outcome.add(step.record(postings, records, pairs.filter(mismatched), tolerated=False))
            pairs = pairs.filter(tolerated | mismatched)
            postings, records = without_rows(postings, pairs["ledger"]), without_rows(records, pairs["network"])
        items = pl.concat([postings, records])
        has_both_sides = SIDE.n_unique().over("network_txn_id", "currency", AMOUNT.sign()) == 2
        awaits = items.select(has_both_sides & pl.col("network_txn_id").is_not_null()).to_series()
        others = items.filter(~awaits)
        self._put_back(others.filter(SIDE == "ledger"), others.filter(SIDE == "network"))
        return items.filter(awaits)

    def _is_final(self, postings: pl.DataFrame, records: pl.DataFrame, rule: Rule) -> pl.Series:
        """Whether each pair is a mismatch yet. The rest of its amount may be still to come, or in a missing file."""
        day = self.day
        sides = [items.with_columns(day.calendar.due_dates(items["item_date"])) for items in (postings, records)]
        # One ARN is one clearing, so only under a network id can the two be the start of a split.
        is_final = (sides[0]["due_on"] < day.date) | (sides[1]["due_on"] < day.date) | ("arn" in rule.keys)
        for gap in day.gaps:
            if gap.kind in ("transactions", "network"):
                ours, theirs = (items.select(day.falls_near(gap)).to_series() for items in sides)
                predates = (postings["item_date"] <= gap.file_date) | (records["item_date"] <= gap.file_date)
                is_final &= ~(ours & theirs & (predates | ("arn" not in rule.keys)))
        return is_final

    def _match_splits(self, items: pl.DataFrame, rule: Rule) -> pl.DataFrame:
        split = find_splits(items, rule.keys)
        if split.is_empty():
            return items
        split = split.with_columns(match_id(self.day.date, "card", pl.col("first_posting")))
        self.outcome.add_matches(split, self.day, f"{rule.name}_split")
        split = split.with_columns(theirs=pl.when(SIDE == "network").then("card_id").min().over("match_id"))
        wrong = split.filter(cards_differ(split["card_id"], split["theirs"]), SIDE == "ledger").select(
            "match_id", "currency", subject="item_id", amount_minor=0, ledger_minor=AMOUNT, card_id="theirs",
            link=pl.coalesce("arn", "network_txn_id"),
        )  # fmt: skip
        self.outcome.add_differences(wrong, self.day, "card", "WRONG_CARD")
        return without_rows(items, split["row"])

    def _replace_weak_matches(self, stronger: tuple[Rule, ...], weak: Rule, recent: Recent) -> None:
        """Undoes a provisional match if one of its items now has a partner by id, or by the exact date.

        Two equal fares that reach the two sides on different days would otherwise cross, and leave two false breaks.
        """
        new = pl.concat([self.ledger, self.network]).filter(item_date=self.day.date)
        wanted = new.select(_CARD_AND_AMOUNT).collect().to_series()
        matched = self.shards.few(recent.provisional.filter(_CARD_AND_AMOUNT.is_in(wanted.implode())))
        if matched.is_empty():
            return
        matched = matched.join(recent.undone(), on="match_id", how="anti", maintain_order="left")
        matched = matched.with_columns(control=pl.lit("card"), by_hand=False)
        postings, records = self._take(_CARD_AND_AMOUNT.is_in(matched.select(_CARD_AND_AMOUNT).to_series().implode()))

        steps = [Step.on(self.day, rule) for rule in stronger]
        # An item whose partner came with it has no claim on an older one.
        postings, records = self._left_by(
            [step for step in steps if not step.rule.identifies and "card_id" in step.rule.keys], postings, records
        )
        a_day_off = matched.filter(rule=weak.name).filter(
            pl.col("transaction_date").drop_nulls().n_unique().over("match_id") > 1
        )
        trials = [(a_day_off, Criteria(weak.keys, days=0, undated_days=-1))]
        for step in steps:
            if step.rule.identifies:
                trials.append((matched, step.criteria))
            else:  # An authorisation code outranks a match by date only if its own date is as near.
                trials.append((matched.filter(rule=weak.name), replace(step.criteria, days=weak.days)))
        beaten = []
        for held, criteria in trials:
            old_postings, old_records = held.filter(SIDE == "ledger"), held.filter(SIDE == "network")
            beaten.append(old_records["match_id"][pair(postings, old_records, criteria)["network"]])
            beaten.append(old_postings["match_id"][pair(old_postings, records, criteria)["ledger"]])
        freed = matched.filter(pl.col("match_id").is_in(pl.concat(beaten).implode()))
        if freed.height:
            self.outcome.add_matches(freed, self.day, "stronger_evidence", undone=True)
            items = pl.concat([postings, records, ITEM.conform(freed)])
            postings, records = self._left_by(steps, items.filter(SIDE == "ledger"), items.filter(SIDE == "network"))
        self._put_back(postings, records)

    def _left_by(
        self, steps: list[Step], postings: pl.DataFrame, records: pl.DataFrame
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        tables = ApplyRules(tuple(steps))([postings, records])
        self.outcome.add(tables)
        return tables["ledger"], tables["network"]


def _as_items(pile: pl.LazyFrame, side: str) -> pl.LazyFrame:
    implied = {"side": pl.lit(side), "control": pl.lit("card"), "reference": pl.lit(None, pl.String), "by_hand": False}
    return pile.with_columns(**implied).select(ITEM.schema.names())


def on_both_sides(ledger: pl.LazyFrame, network: pl.LazyFrame, column: str) -> pl.Series:
    """The values of a column that postings and records share."""
    postings, records = (pile.select(column).drop_nulls() for pile in (ledger, network))
    return postings.join(records, on=column, how="semi").collect().to_series()
