"""The card control: postings against network records, strongest evidence first."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace

import polars as pl

from recon_assets.engine.day import Day
from recon_assets.engine.items import AMOUNT, ITEM, SIDE, without_rows
from recon_assets.engine.matching.cards.adjustments import settle_differences
from recon_assets.engine.matching.cards.cancelling import close_cancelling, could_cancel
from recon_assets.engine.matching.cards.pairing import Criteria, fingerprint, pair
from recon_assets.engine.matching.cards.piles import Piles, by_side
from recon_assets.engine.matching.cards.provisional_credits import repay_credits
from recon_assets.engine.matching.cards.rules import KEY_LABELS, ApplyRules, Step, as_matched, cards_differ
from recon_assets.engine.matching.cards.splits import find_splits
from recon_assets.engine.matching.result import Matched, as_differences, match_id, match_rows
from recon_assets.engine.shards import Shards, in_memory
from recon_assets.engine.windows import due_on
from recon_schemas import controls, kinds, rails, sides
from recon_schemas.break_codes import (
    WRONG_CARD,
)
from recon_schemas.settings.rules import Rule
from recon_schemas.tables.carried import PROVISIONAL_CREDITS

_CARD_AND_AMOUNT = fingerprint(pl.col("card_id"), AMOUNT)
_REPLACED = "An item came that is one side's partner by an id, a code or the exact date."


@dataclass(frozen=True)
class RecentMatches:
    """The matches on weak evidence of the last days, and the ids of those undone since."""

    provisional: pl.LazyFrame
    undone: Callable[[], pl.DataFrame]


@dataclass(frozen=True, kw_only=True)
class CardsLeft:
    open_items: list[pl.LazyFrame]
    """In piles that each fit in memory."""
    differences: pl.DataFrame


def match_cards(
    day: Day,
    postings: pl.LazyFrame,
    records: pl.LazyFrame,
    differences: pl.DataFrame,
    credits: Callable[[], pl.DataFrame],
    recent: RecentMatches,
    shards: Shards,
) -> Generator[Matched, None, CardsLeft]:
    """Applies the program's rules. Yields what they match, which may be more than fits in memory, as it goes.

    `credits` gives the `provisional_credits` table. It may have to wait, so it is called once the work is under way.
    """
    matcher = _CardMatcher(day=day, shards=shards, piles=Piles(shards, postings, records), differences=differences)
    awaiting = yield from matcher.run(credits, recent)
    yield Matched(for_later_days={PROVISIONAL_CREDITS: matcher.credits})
    piles = matcher.piles.items()
    open_items = pl.concat([*piles, awaiting.lazy()])
    if (is_candidate := could_cancel(day, open_items)) is not None:
        cancelled = close_cancelling(day, shards.collect_compacted(open_items.filter(is_candidate)))
        yield cancelled.closed()
        piles = [pile.filter(~is_candidate) for pile in piles]
        awaiting = pl.concat([awaiting.filter(~is_candidate), cancelled.open_items])
    piles[0] = pl.concat([piles[0], awaiting.lazy()])
    return CardsLeft(open_items=piles, differences=matcher.differences)


@dataclass(kw_only=True)
class _CardMatcher:
    """Each step takes some items out of the piles, and yields what it made of them."""

    day: Day
    shards: Shards
    piles: Piles
    differences: pl.DataFrame
    credits: pl.DataFrame = field(default_factory=PROVISIONAL_CREDITS.empty)
    """The `provisional_credits` table."""

    def run(self, credits: Callable[[], pl.DataFrame], recent: RecentMatches) -> Generator[Matched, None, pl.DataFrame]:
        """Returns the open items that are no longer in the piles."""
        rules = self.day.settings.rules
        identifying = [rule for rule in rules if rule.identifies]
        # Unequal amounts under one id come before weak evidence, which could take a part of them.
        cut = rules.index(identifying[-1]) + 1 if identifying else 0
        yield from self._apply(Step.on(self.day, rule) for rule in rules[:cut])
        self.credits = credits()
        awaiting = yield from self._match_unequal(identifying)
        if weak := next((rule for rule in rules[cut:] if rule.is_provisional), None):
            yield from self._replace_weak_matches(rules[: rules.index(weak)], weak, recent)
        yield from self._apply(Step.on(self.day, rule) for rule in rules[cut:])
        for rule in rules:
            if rule.tolerance and not rule.identifies:
                yield from self._apply([Step.on(self.day, rule, same_amount=False)])
        return awaiting

    def _apply(self, steps: Iterable[Step]) -> Iterator[Matched]:
        return map(self._keep_differences, self.piles.apply(list(steps)))

    def _keep_differences(self, piece: Matched) -> Matched:
        """A later step of the same day may still settle them."""
        if piece.differences.height:
            self.differences = pl.concat([self.differences, piece.differences])
        return piece.closed()

    def _match_unequal(self, rules: list[Rule]) -> Generator[Matched, None, pl.DataFrame]:
        """Items that share an id but not an amount: splits, adjustments, tolerated differences and mismatches.

        Takes out and returns the parts of splits that await their rest, so that no weaker rule claims one.
        """
        ids = sorted({"arn" if "arn" in rule.keys else "network_txn_id" for rule in rules})
        items = self._take_linked(sorted({*ids, "arn"}) if self.credits.height else ids)
        if items.is_empty():
            return items

        for rule in rules:
            splits = self._match_splits(items, rule)
            items = splits.open_items
            yield self._keep_differences(splits)
        settled = settle_differences(self.day, items, self.differences, ids)
        repaid = repay_credits(self.day, settled.open_items, self.credits)
        self.differences, self.credits = settled.differences, repaid.for_later_days[PROVISIONAL_CREDITS]
        yield replace(settled.followed(repaid).closed(), for_later_days={})
        # A hold and its reversal go first, or the hold would be taken for the record at another amount.
        items = repaid.open_items
        if (is_candidate := could_cancel(self.day, items.lazy())) is not None:
            cancelled = close_cancelling(self.day, items.filter(is_candidate))
            yield cancelled.closed()
            items = pl.concat([items.filter(~is_candidate), cancelled.open_items])
        postings, records = by_side(items)
        for rule in rules:
            step = Step.on(self.day, rule, same_amount=False)
            pairs = pair(postings, records, step.criteria)
            if pairs.is_empty():
                continue
            tolerated = step.tolerates(postings, records, pairs)
            mismatched = self._is_final(postings[pairs["posting"]], records[pairs["record"]], rule) & ~tolerated
            yield self._keep_differences(
                as_matched(step.record(postings, records, pairs.filter(tolerated), tolerated=True))
            )
            yield self._keep_differences(
                as_matched(step.record(postings, records, pairs.filter(mismatched), tolerated=False))
            )
            pairs = pairs.filter(tolerated | mismatched)
            postings, records = without_rows(postings, pairs["posting"]), without_rows(records, pairs["record"])
        items = pl.concat([postings, records])
        has_both_sides = SIDE.n_unique().over("network_txn_id", "currency", AMOUNT.sign()) == 2
        awaits = items.select(has_both_sides & pl.col("network_txn_id").is_not_null()).to_series()
        self.piles.put_back(items.filter(~awaits))
        return items.filter(awaits)

    def _take_linked(self, ids: list[str]) -> pl.DataFrame:
        """The items whose id the other side has too, or a difference or a dispute has. Later steps compare the ids."""
        if not ids:
            return ITEM.empty()
        index = self.piles.index(*(pl.when(pl.col(name).is_not_null()).then(pl.col(name).hash()) for name in ids))
        both = index.lazy().filter("is_posting"), index.lazy().filter(~pl.col("is_posting"))
        links = pl.concat(
            [self.differences.filter(controls.CARD.rows)["link"].drop_nulls(), self.credits["arn"]]
        ).hash()
        is_linked = (pl.col(name).is_in(pl.concat([_on_both_sides(*both, name), links]).implode()) for name in ids)
        return self.piles.take(index.filter(pl.any_horizontal(is_linked)))

    def _is_final(self, postings: pl.DataFrame, records: pl.DataFrame, rule: Rule) -> pl.Series:
        """Whether each pair is a mismatch yet. The rest of its amount may be still to come, or in a missing file."""
        day = self.day
        both = [items.with_columns(due_on(day)) for items in (postings, records)]
        any_overdue = pl.select(pl.any_horizontal(items["due_on"] < day.date for items in both)).to_series()
        # One ARN is one clearing, so only under a network id can the two be the start of a split.
        is_final = any_overdue | ("arn" in rule.keys)
        for gap in day.gaps:
            if gap.kind in (kinds.TRANSACTIONS.name, kinds.NETWORK.name):
                ours, theirs = (items.select(day.falls_near(gap)).to_series() for items in both)
                predates = (postings["item_date"] <= gap.file_date) | (records["item_date"] <= gap.file_date)
                is_final &= ~(ours & theirs & (predates | ("arn" not in rule.keys)))
        return is_final

    def _match_splits(self, items: pl.DataFrame, rule: Rule) -> Matched:
        split = find_splits(items, rule.keys)
        if split.is_empty():
            return Matched(open_items=items)
        split = split.with_columns(match_id(self.day.date, controls.CARD.name, pl.col("first_posting")))
        shared = " and ".join(KEY_LABELS[key] for key in rule.keys)
        why = f"They share one {shared}, and the two sides add up to the same."
        matches = match_rows(split, self.day.date, f"{rule.name}_split", why)
        split = split.with_columns(theirs=pl.when(sides.NETWORK.rows).then("card_id").min().over("group"))
        wrong = split.filter(cards_differ(split["card_id"], split["theirs"]), sides.LEDGER.rows).select(
            "match_id", "currency", subject="item_id", amount_minor=0, ledger_minor=AMOUNT, card_id="theirs",
            link=pl.coalesce("arn", "network_txn_id"),
        )  # fmt: skip
        differences = as_differences(wrong, self.day.date, controls.CARD, WRONG_CARD)
        return Matched(open_items=without_rows(items, split["row"]), differences=differences, matches=(matches,))

    def _replace_weak_matches(self, stronger: tuple[Rule, ...], weak: Rule, recent: RecentMatches) -> Iterator[Matched]:
        """Undoes a provisional match if one of its items now has a partner by id, or by the exact date.

        Two equal fares that reach the two sides on different days would otherwise cross, and leave two false breaks.
        """
        index = self.piles.index(_CARD_AND_AMOUNT, (pl.col("item_date") == self.day.date).alias("is_new"))
        wanted = index["fingerprint"].filter(index["is_new"])
        known = recent.provisional.select(_CARD_AND_AMOUNT).collect()
        wanted = known.join(wanted.to_frame(), on="fingerprint", how="semi").to_series()
        matched = self.shards.collect_compacted(recent.provisional.filter(_CARD_AND_AMOUNT.is_in(wanted.implode())))
        if matched.is_empty():
            return
        matched = matched.join(recent.undone(), on="match_id", how="anti", maintain_order="left")
        matched = matched.with_columns(controls.CARD.literal, rails.CARD.literal, by_hand=False)
        items = self.piles.take(
            index.join(matched.select(_CARD_AND_AMOUNT), on="fingerprint", how="semi", maintain_order="left")
        )

        steps = [Step.on(self.day, rule) for rule in stronger]
        # An item whose partner came with it has no claim on an older one.
        items = yield from self._left_by(
            [step for step in steps if not step.rule.identifies and "card_id" in step.rule.keys], items
        )
        postings, records = by_side(items)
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
            old_postings, old_records = by_side(held)
            beaten.append(old_records["match_id"][pair(postings, old_records, criteria)["record"]])
            beaten.append(old_postings["match_id"][pair(old_postings, records, criteria)["posting"]])
        freed = matched.filter(pl.col("match_id").is_in(pl.concat(beaten).implode()))
        if freed.height:
            yield Matched(matches=(match_rows(freed, self.day.date, "stronger_evidence", _REPLACED, undone=True),))
            items = yield from self._left_by(steps, pl.concat([items, ITEM.conform(freed)]))
        self.piles.put_back(items)

    def _left_by(self, steps: list[Step], items: pl.DataFrame) -> Generator[Matched, None, pl.DataFrame]:
        tables = ApplyRules(tuple(steps))(by_side(items))
        yield self._keep_differences(as_matched(tables))
        return pl.concat([tables["postings"], tables["records"]])


def _on_both_sides(ledger: pl.LazyFrame, network: pl.LazyFrame, column: str) -> pl.Series:
    """The values of a column that postings and records share."""
    fewer, more = sorted(
        (in_memory(pile.select(column).drop_nulls()).to_series() for pile in (ledger, network)), key=len
    )
    return more.filter(more.is_in(fewer.implode()))
