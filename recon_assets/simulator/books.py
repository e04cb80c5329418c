"""Plays a scenario day by day, keeping each party's books and, beside them, the answers."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import polars as pl

from recon_assets.simulator import reports
from recon_assets.simulator.answers import Answers, Finding, Proof
from recon_assets.simulator.business_days import DAY, business_day_after, is_business_day
from recon_assets.simulator.faults import plant_faults
from recon_assets.simulator.frauds import plant_frauds
from recon_assets.simulator.parts import plan_parts
from recon_assets.simulator.parts.accounts import SettlementAccount
from recon_assets.simulator.purchases import card_rows, without_coincidences
from recon_assets.simulator.reports import SETTLED_IN, Report
from recon_assets.simulator.rows import ROW, currency_of, draw
from recon_assets.simulator.scenario import Scenario
from recon_assets.simulator.script import FIRST_ACCOUNT, OPENING_FUNDS, Batch, Script
from recon_assets.simulator.shapes import CHECK_WINDOW_DAYS, plant_shapes
from recon_assets.simulator.transfers import bulk_transfers, single_transfers

STORIES_AT_ONCE = 400_000
"""A scenario with no more purchases than this in all is made in one piece, and cleared of coincidences."""

_amount, _day = pl.col("amount"), pl.col("day")
_is_posting, _is_no_repeat = pl.col("side") == "ledger", pl.col("repeat").is_null()


class Books:
    def __init__(self, scenario: Scenario, pairs_from: date) -> None:
        self.scenario, self._pairs_from = scenario, pairs_from
        self.script = script = Script(scenario)
        self.answers = Answers(scenario, payments=script.payments)
        self._rows: dict[date, list[pl.DataFrame]] = defaultdict(lambda: [pl.DataFrame(schema=ROW)])
        self._unfunded: dict[date, dict[Batch, int]] = defaultdict(dict)
        self._program_debits: Counter[tuple[date, str]] = Counter()
        self._add_rows(bulk_transfers(script))
        single_transfers(script)
        plant_faults(script)
        if scenario.shapes:
            plant_shapes(script)
            plant_frauds(script)
        self._parts = plan_parts(script)
        self._settlement_account = next((part for part in self._parts if isinstance(part, SettlementAccount)), None)
        self._add_rows(script.frame())
        self._balances = self._opening_balances()
        for part in self._parts:
            self._balances = part.open(self._balances)
        for currency, held in self._balances.group_by("currency").agg(pl.sum("held")).iter_rows():
            script.accounts[FIRST_ACCOUNT, currency] += held

    def play(self) -> Iterator[Report]:
        """Every file's content, in order of date. `answers` is complete once this is exhausted."""
        scenario = self.scenario
        eve = scenario.start - DAY
        yield self._balances_file(eve, self._reported(eve))
        yield from (report for part in self._parts for report in part.reports(eve))
        step = max(1, STORIES_AT_ONCE // scenario.purchases)
        for offset, day in enumerate(scenario.dates):
            if offset % step == 0:
                self._add_purchases(scenario.dates[offset : offset + step])
            if scenario.reference_data and offset % 7 == 0:
                yield from reports.reference_data(scenario, day, self._balances)
            yield from self._play_day(day)

    def _opening_balances(self) -> pl.DataFrame:
        scenario = self.scenario
        busyness = max(1, scenario.purchases // scenario.balances // 2)
        held = (20_000_00 + draw(scenario.seed, "opening", 40_000_00, key="balance")) * busyness
        with_cards = pl.select(balance=pl.int_range(scenario.balances, dtype=pl.Int32))
        with_cards = with_cards.with_columns(since=pl.lit(scenario.start - DAY), held=held)
        cardless = [(balance, *opening) for balance, opening in self.script.cardless.items()]
        balances = pl.concat([with_cards, pl.DataFrame(cardless, schema=with_cards.schema, orient="row")])
        return balances.with_columns(currency=currency_of(scenario))

    def _add_purchases(self, days: list[date]) -> None:
        rows = card_rows(self.scenario, days)
        if len(days) == self.scenario.days and not self.scenario.identical:
            rows = without_coincidences(rows)
        counts_as = pl.when(_is_posting).then(-_amount).otherwise(_amount)
        waiting = rows.lazy().filter(_day < pl.col("matched_on")).group_by("currency", "day", "matched_on")
        for currency, since, until, amount in waiting.agg(counts_as.sum()).collect().iter_rows():
            self.script.in_transit(currency, amount, since, until)
        self._add_rows(rows)

    def _add_rows(self, rows: pl.DataFrame) -> None:
        for (day,), part in rows.partition_by("day", as_dict=True).items():
            if day <= self.scenario.last:
                self._rows[day].append(part)
        matched = pl.col("matched_on").is_between(self._pairs_from, self.scenario.last) & _is_no_repeat
        matched &= pl.lit(self.scenario.network_files != "totals")
        self.answers.matched.append(rows.select("pair", "twin", "matched_on", "side", "id", "repeat").filter(matched))

    def _play_day(self, day: date) -> Iterator[Report]:
        scenario, script = self.scenario, self.script
        rows = pl.concat(self._rows[day]).lazy()
        del self._rows[day]
        postings, records = rows.filter(_is_posting), rows.filter(~_is_posting)
        for part in self._parts:
            records = part.clear(day, records)
        settled = records.filter(_is_no_repeat)
        if "foreign" in scenario.parts:
            settled = settled.with_columns(amount=pl.coalesce("settlement_amount", "amount"), currency=SETTLED_IN)
        moved, earned, batches = pl.collect_all(
            [
                postings.filter(_is_no_repeat).group_by("balance").agg(_amount.sum()),
                postings.filter(pl.col("transfer_type") == "program").group_by("currency").agg(-_amount.sum()),
                settled.group_by("network", "currency").agg(pl.sum("amount", "interchange")),
            ]
        )
        balances = self._balances.join(moved, on="balance", how="left", maintain_order="left")
        self._balances = balances.with_columns(pl.col("held") + _amount.fill_null(0)).drop("amount")
        for currency, amount in earned.iter_rows():
            script.move(day, "program_funds", currency, amount)
            self._program_debits[day, currency] = amount
        totals = [self._settle(day, *batch) for batch in sorted(batches.iter_rows())]
        for part in self._parts:
            part.book(day, postings, totals)
        reported = self._reported(day)

        yield reports.transactions(scenario, day, postings)
        yield self._balances_file(day, reported)
        if scenario.network_files != "totals":
            yield reports.network(scenario, day, records)
        if scenario.network_files != "records":
            yield reports.network_totals(scenario, day, totals)
        if is_business_day(day):
            yield reports.fbo(scenario, day, list(self._statements(day)))
        script.figures.update(script.moves.pop(day, {}))
        for part in self._parts:
            yield from part.reports(day)
            part.assess(day)
        self._prove(day, reported)

    def _balances_file(self, day: date, reported: pl.DataFrame) -> Report:
        report = reports.balances(self.scenario, day, reported)
        for part in self._parts:
            report = replace(report, rows=part.report_balances(day, report.rows))
        return report

    def _settle(self, day: date, network: str, currency: str, amount: int, interchange: int) -> reports.Total:
        """Books one batch, and has the bank fund it."""
        script, batch = self.script, (network, currency, day)
        # Visa's charges show only in its totals. Mastercard collects its own as records.
        fees = -(25 + abs(amount) // 2000) if network == "visa" and self.scenario.network_files != "records" else 0
        amount += script.overstated_totals.get(batch, 0)
        worth = amount + fees + (0 if "interchange" in self.scenario.parts else interchange)
        script.move(day, "program_funds", currency, interchange + fees)
        funded = script.funding.get(batch, business_day_after(day))
        name = f"{network}/{day}"
        if batch in script.funding:
            is_short = batch in script.short_batches
            reference = name if script.short_batches.get(batch) else None
            entry = script.bank(funded, worth + is_short, currency, f"{network.upper()} SETTLEMENT", reference)
            script.one_payment(entry, f"{name} {currency}")
            if is_short:
                script.difference("AMOUNT_MISMATCH", name, currency, 1, funded)
        else:
            self._unfunded[funded][batch] = worth
            funded = self._settlement_account.drawn_on(funded) if self._settlement_account else funded
        if batch in script.imitated_batches:
            paid = business_day_after(day)
            check = script.bank(paid, worth, currency, "CHECK PAID")
            script.overdue_item("BANK_ENTRY_UNMATCHED", check, currency, worth, paid, window_days=CHECK_WINDOW_DAYS)
        script.overdue_item("SETTLEMENT_NOT_FUNDED", name, currency, -worth, day, funded)
        return reports.Total(network, currency, amount, interchange, fees)

    def _fund_batches(self, day: date) -> None:
        """One entry for each network and currency or, on some days, for each currency."""
        together: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        for (network, currency, cleared_on), worth in self._unfunded.pop(day, {}).items():
            payee = self.scenario.networks[0] if day in self.script.joint_funding else network
            together[payee, currency][f"{network}/{cleared_on} {currency}"] = worth
        for (payee, currency), batches in together.items():
            worth, description = sum(batches.values()), f"{payee.upper()} SETTLEMENT"
            if worth and self._settlement_account:
                self.script.one_payment(*self._settlement_account.fund(day, worth, currency, description), *batches)
            elif worth:
                self.script.one_payment(self.script.bank(day, worth, currency, description), *batches)

    def _statements(self, day: date) -> Iterator[reports.Line]:
        script, bank = self.script, self.script.accounts
        self._fund_batches(day)
        entries = sorted(script.entries[day])
        for account, currency in bank:
            edge = {"entry_id": None, "currency": currency, "reference": None, "description": None, "account": account}
            opening = bank[account, currency] + script.gaps.get((day, currency), 0) * (account == FIRST_ACCOUNT)
            own = [entry for entry in entries if (entry.account, entry.currency) == (account, currency)]
            bank[account, currency] = opening + sum(entry.amount for entry in own)
            yield reports.Line(type="opening", amount=opening, **edge)  # type: ignore[arg-type]
            for entry in own:
                if entry.reference.startswith("RESERVE") and entry.reference not in script.customers_references:
                    script.move(day, "program_funds", currency, entry.amount)
                yield reports.Line(type="entry", **entry._asdict())
            yield reports.Line(type="closing", amount=bank[account, currency], **edge)  # type: ignore[arg-type]

    def _reported(self, day: date) -> pl.DataFrame:
        held = pl.col("held")
        for balance, excess, since, until in self.script.misreported:
            if since <= day < until:
                held = held + pl.when(pl.col("balance") == balance).then(pl.lit(excess, pl.Int64)).otherwise(0)
        return self._balances.with_columns(held).filter(pl.col("since") <= day, pl.col("held").is_not_null())

    def _prove(self, day: date, reported: pl.DataFrame) -> None:
        """Adds the day's proofs and its standing breaks to the answers."""
        script = self.script
        script.outstanding = [item for item in script.outstanding if day < item.until]
        current = [item for item in script.outstanding if item.since <= day]
        standing: dict[Finding, int | None] = {
            Finding(item.code, item.subject, item.currency): item.amount for item in current if item.breaks_on <= day
        }
        sums = reported.group_by("currency").agg(pl.sum("held"), positive=pl.col("held").clip(0).sum())
        for currency, customers, positive in sums.iter_rows():
            items = [item for item in current if item.currency == currency and item.in_proof]
            in_transit = sum(item.amount for item in items if day < item.breaks_on)
            in_breaks = sum(item.amount for item in items if day >= item.breaks_on)
            inside = (key for key in script.accounts if script.roles.get(key[0]) not in ("operating", "reserve"))
            bank = sum(script.accounts[account, of] for account, of in inside if of == currency)
            funds = script.figures["program_funds", currency]
            further = {name: script.figures[name, currency] for name in Proof._field_defaults}
            if bank != customers + funds + sum(further.values()) + in_transit + in_breaks:
                raise RuntimeError(f"the simulator's own {currency} books do not add up on {day}: {self.scenario}")
            unexplained = OPENING_FUNDS - script.opening_funds[currency]
            proof = Proof(bank, customers, funds - unexplained, in_transit, in_breaks, unexplained, **further)
            self.answers.proofs[day, currency] = proof
            if unexplained or any(item.amount for item in items if day >= item.breaks_on):
                standing[Finding("FBO_MISMATCH", currency, currency)] = in_breaks + unexplained
            owed = sum(max(item.amount, 0) for item in items if day >= item.breaks_on)
            spent = sum(
                x for of, x, since, until in script.spent_uncollected if of == currency and since <= day < until
            )
            free = bank - in_transit - owed - further["non_posted"]
            if script.lent:  # Only overpaid balances need cover, and the bank's loans count towards it.
                cover = max(0, free + script.lent[currency]) - positive
            else:
                cover = free - positive - spent
                if debits := self._high_program_debits(day, currency):
                    standing[Finding("PROGRAM_DEBITS_HIGH", currency, currency)] = -debits
            if cover < 0:
                standing[Finding("FBO_SHORTFALL", currency, currency)] = cover
        self.answers.standing[day] = standing

    def _high_program_debits(self, day: date, currency: str) -> int:
        """The net debits of 30 days if they pass 5% of the most that customers held before one of them, else 0."""
        debits, held_before = 0, 0
        for each in (day - DAY * back for back in reversed(range(30))):
            debits += self._program_debits[each, currency]
            if self._program_debits[each, currency] > 0:
                held_before = max(held_before, self.answers.proofs[each, currency].customer_balances + debits)
        return debits if debits * 20 > held_before else 0
