"""Faults that are made to look like an honest day. Each is planted if the scenario has the break that exposes it."""

from collections.abc import Callable

from recon_assets.simulator.business_days import DAY, NEVER, business_day_after
from recon_assets.simulator.script import OPENING_FUNDS, Batch, Row, Script
from recon_assets.simulator.shapes import CHECK_WINDOW_DAYS, ach, settle


def _unsettled_wire(script: Script, amount: int) -> None:
    day = script.early_day()
    wire = script.transfer("wire", amount, script.customer_in_first_currency())
    script.overdue_item("TRANSFER_NOT_SETTLED", script.post(wire, day), wire["currency"], -amount, day)


def _unexplained_entry(script: Script, amount: int, description: str) -> None:
    """On the day of the posting that was added last."""
    day, currency = script.rows[-1]["day"], script.scenario.currencies[0]
    window = CHECK_WINDOW_DAYS if "CHECK" in description else None
    entry = script.bank(day, amount, currency, description)
    script.overdue_item("BANK_ENTRY_UNMATCHED", entry, currency, amount, day, window_days=window)


def paid_check_for_a_wire_that_never_left(script: Script) -> None:
    amount = -script.round_amount()
    _unsettled_wire(script, amount)
    _unexplained_entry(script, amount, "CHECK PAID")


def round_wires_that_add_up_to_a_stray_entry(script: Script) -> None:
    for amount in (-4_000_00, -6_000_00):
        _unsettled_wire(script, amount)
    _unexplained_entry(script, -10_000_00, "WIRE OUT")


def entry_of_a_posting_that_comes_later(script: Script) -> None:
    day, amount, lost, quoted = script.early_day(), -script.amount(), script.group(), script.group()
    posting = ach(script, amount, lost)
    script.post(posting, day)
    script.overdue_item("TRANSFER_NOT_SETTLED", lost, posting["currency"], -amount, day)
    settle(script, [(ach(script, amount, quoted), day + DAY)], [(amount, day, "ACH DEBIT", quoted)])


def credit_that_is_reversed_and_posted_again(script: Script) -> None:
    day, amount, first, second = script.early_day(), script.round_amount(), script.group(), script.group()
    customer, again = script.cardless_customer(script.scenario.start - DAY), business_day_after(day, 2)
    script.one_payment(
        script.post(ach(script, amount, first, customer), day),
        script.post(ach(script, -amount, first, customer), again),
    )
    script.post(ach(script, amount, second, customer), again)
    script.overdue_item("TRANSFER_NOT_SETTLED", second, customer["currency"], -amount, day)


def uncollected_credit_that_is_wired_out(script: Script) -> None:
    day, group, amount = script.early_day(), script.group(), 20 * OPENING_FUNDS
    customer, collected = script.cardless_customer(script.scenario.start - DAY), business_day_after(day, 2)
    settle(script, [(ach(script, amount, group, customer), day)], [(amount, collected, "ACH CREDIT", group)])
    settle(script, [(script.transfer("wire", -amount, customer), day)], [(-amount, day, "WIRE OUT", None)])
    script.spent_uncollected.append((customer["currency"], amount, day, collected))


def fees_that_take_the_customers_money(script: Script) -> None:
    scenario, day = script.scenario, script.early_day()
    taken = 10_000_00 * max(scenario.balances, scenario.purchases)
    customer = script.cardless_customer(scenario.start - DAY, taken)
    script.post(script.transfer("program", -taken, customer) | {"type": "fee"}, day)
    script.bank(day, -taken, customer["currency"], "PROGRAM REVENUE", "RESERVE SWEEP")


def _busy_batch(script: Script) -> Batch:
    day = script.early_day()
    return script.batch_of(script.matched_purchase(day), day)


def paid_check_for_a_batch(script: Script) -> None:
    if (batch := _busy_batch(script)) not in script.funding:
        script.funding[batch] = NEVER
        script.imitated_batches.add(batch)


def settlement_a_cent_short(script: Script) -> None:
    if (batch := _busy_batch(script)) not in script.funding:
        script.funding[batch] = business_day_after(batch[2])
        script.short_batches[batch] = script.random.random() < 0.5


def purchase_with_another_code(script: Script) -> None:
    day = script.early_day()
    purchase: Row = script.purchase(day) | {"amount": -20_000_00, "arn": None, "network_txn_id": None, "pair": None}
    currency, amount = purchase["currency"], purchase["amount"]
    script.overdue_item("POSTED_NOT_SETTLED", script.post(purchase, day, auth_code=111111), currency, -amount, day)
    script.overdue_item("SETTLED_NOT_POSTED", script.clear(purchase, day, auth_code=999999), currency, amount, day)


_FRAUDS: dict[Callable[[Script], None], set[str]] = {
    paid_check_for_a_wire_that_never_left: {"TRANSFER_NOT_SETTLED", "BANK_ENTRY_UNMATCHED"},
    round_wires_that_add_up_to_a_stray_entry: {"TRANSFER_NOT_SETTLED", "BANK_ENTRY_UNMATCHED"},
    entry_of_a_posting_that_comes_later: {"TRANSFER_NOT_SETTLED"},
    credit_that_is_reversed_and_posted_again: {"TRANSFER_NOT_SETTLED"},
    uncollected_credit_that_is_wired_out: {"FBO_SHORTFALL"},
    fees_that_take_the_customers_money: {"PROGRAM_DEBITS_HIGH"},
    paid_check_for_a_batch: {"SETTLEMENT_NOT_FUNDED", "BANK_ENTRY_UNMATCHED"},
    settlement_a_cent_short: {"AMOUNT_MISMATCH"},
    purchase_with_another_code: {"POSTED_NOT_SETTLED", "SETTLED_NOT_POSTED"},
}


def plant_frauds(script: Script) -> None:
    scenario = script.scenario
    for fraud, codes in _FRAUDS.items():
        lacks_records = fraud is purchase_with_another_code and scenario.network_files == "totals"
        if codes <= scenario.faults and not lacks_records:
            fraud(script)
