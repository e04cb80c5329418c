"""The ways in which real programs settle. None is a break. Where a person would choose a round amount, it is one."""

from datetime import date

from recon_assets.simulator.business_days import DAY, business_day_after
from recon_assets.simulator.script import SECOND_ACCOUNT, Row, Script

CHECK_WINDOW_DAYS = 10


def ach(script: Script, amount: int, group: str | None, customer: Row | None = None) -> Row:
    return script.transfer("ach", amount, customer or script.customer_in_first_currency()) | {
        "settlement_group_id": group
    }


def settle(script: Script, postings: list[tuple[Row, date]], entries: list[tuple[int, date, str, str | None]]) -> None:
    """One payment: postings with their days, and entries with their amount, day, description and reference."""
    currency, ids = postings[0][0]["currency"], []
    complete = max([*(day for _, day in postings), *(day for _, day, _, _ in entries)])
    for posting, day in postings:
        ids.append(script.post(posting, day))
        script.in_transit(currency, -posting["amount"], day, complete)
    for amount, day, description, reference in entries:
        ids.append(script.bank(day, amount, currency, description, reference))
        script.in_transit(currency, amount, day, complete)
    script.one_payment(*ids)


def groups_in_one_entry(script: Script) -> None:
    day, credit, debit = script.early_day(), script.amount(5_000_00, 9_000_00), -script.amount()
    postings = [(ach(script, amount, script.group()), day) for amount in (credit, debit)]
    settle(script, postings, [(credit + debit, script.soon(day), "ACH SETTLEMENT", None)])


def group_in_gross_entries(script: Script) -> None:
    day, group = script.early_day(), script.group()
    credits, debit, booked = [script.amount(), script.amount()], -script.amount(), script.soon(day)
    postings = [(ach(script, amount, group), day) for amount in (*credits, debit)]
    settle(script, postings, [(sum(credits), booked, "ACH CREDITS", None), (debit, booked, "ACH DEBITS", None)])


def group_over_two_days(script: Script) -> None:
    day, group = script.early_day(), script.group()
    postings = [(ach(script, amount, group), day) for amount in (-50_00, 2_100_00)]
    settle(
        script, postings, [(-50_00, day, "ACH DEBIT", group), (2_100_00, business_day_after(day), "ACH CREDIT", group)]
    )


def ungrouped_postings_in_one_entry(script: Script) -> None:
    day, amounts = script.early_day(), [script.amount() for _ in range(script.random.randint(2, 6))]
    postings = [(ach(script, amount, None), day) for amount in amounts]
    settle(script, postings, [(sum(amounts), script.soon(day), "ACH CREDITS", None)])


def round_wire_under_the_banks_reference(script: Script) -> None:
    day, amount = script.early_day(), -script.round_amount()
    wire = script.transfer("wire", amount, script.customer_in_first_currency()) | {
        "settlement_group_id": script.group()
    }
    settle(script, [(wire, day)], [(amount, script.soon(day), "WIRE OUT", None)])


def equal_wire_and_check(script: Script) -> None:
    """Only their rails tell them apart. The check is paid after the usual window, but inside its own."""
    day, amount = script.early_day(), -script.round_amount()
    late = business_day_after(day, script.scenario.window_days + 2)
    for rail, booked, description in (("wire", script.soon(day), "WIRE OUT"), ("check", late, "CHECK PAID")):
        posting = script.transfer(rail, amount, script.customer_in_first_currency())
        settle(script, [(posting, day)], [(amount, booked, description, None)])


def payment_dated_ahead(script: Script) -> None:
    day, amount = script.early_day(), -script.amount()
    settles = business_day_after(day, script.scenario.window_days + 3)
    posting = ach(script, amount, script.group()) | {"settlement_date": settles}
    settle(script, [(posting, day)], [(amount, settles, "ACH DEBIT", None)])


def reversed_wire(script: Script) -> None:
    day, amount, customer = script.early_day(), script.round_amount(), script.customer_in_first_currency()
    wire, reversal = (script.transfer("wire", signed, customer) for signed in (-amount, amount))
    settle(script, [(wire, day), (reversal, day + DAY)], [])


def wire_that_looks_like_the_programs_own(script: Script) -> None:
    day, amount, reference = script.early_day(), script.round_amount(), "RESERVE STREET LLC"
    wire = script.transfer("wire", amount, script.customer_in_first_currency())
    script.customers_references.add(reference)
    settle(script, [(wire, day)], [(amount, day, "WIRE IN", reference)])


def move_between_own_accounts(script: Script) -> None:
    day, amount, currency = script.early_day(), script.round_amount(), script.scenario.currencies[0]
    arrives = script.soon(day)
    leaves = script.bank(day, -amount, currency, "BOOK TRANSFER")
    script.one_payment(leaves, script.bank(arrives, amount, currency, "BOOK TRANSFER", account=SECOND_ACCOUNT))
    script.in_transit(currency, -amount, day, arrives)


def one_debit_for_all_networks(script: Script) -> None:
    script.joint_funding.update(business_day_after(script.early_day()) for _ in range(2))


def backed_out_hold(script: Script) -> None:
    day = script.early_day()
    purchase: Row = script.purchase(day) | {"arn": None}
    backed_out = day + DAY
    hold: Row = purchase | {"pair": purchase["pair"] + 4, "matched_on": script.overdue(day)}
    script.post(hold, day, id=purchase["id"] + 1, amount=-75_00)
    script.post(hold, backed_out, id=purchase["id"] + 2, amount=75_00)
    script.in_transit(purchase["currency"], 75_00, day, backed_out)
    script.post(purchase, backed_out, matched_on=backed_out)
    script.clear(purchase, backed_out, matched_on=backed_out)


def records_that_cancel(script: Script) -> None:
    day = script.early_day()
    purchase: Row = script.purchase(day) | {"matched_on": script.overdue(day)}
    script.clear(purchase, day)
    script.clear(purchase | {"id": purchase["id"] + 1, "amount": -purchase["amount"], "type": "reversal"}, day + DAY)
    script.in_transit(purchase["currency"], purchase["amount"], day, day + DAY)


def won_dispute(script: Script) -> None:
    day = script.early_day()
    purchase = script.matched_purchase(day - DAY)
    back: Row = purchase | {"id": purchase["id"] + 1, "amount": -purchase["amount"], "pair": None}
    script.post(back, day, transfer_type="program", type="refund")
    repaid = day + DAY * script.random.randint(0, 8)
    script.clear(back, repaid, type="chargeback")
    script.move(repaid, "program_funds", purchase["currency"], back["amount"])


def plant_shapes(script: Script) -> None:
    script.accounts[SECOND_ACCOUNT, script.scenario.currencies[0]] = 0
    script.windows["check"] = CHECK_WINDOW_DAYS
    for shape in (
        groups_in_one_entry, group_in_gross_entries, group_over_two_days, ungrouped_postings_in_one_entry,
        round_wire_under_the_banks_reference, equal_wire_and_check, payment_dated_ahead, reversed_wire,
        wire_that_looks_like_the_programs_own, move_between_own_accounts, one_debit_for_all_networks,
    ):  # fmt: skip
        shape(script)
    if script.scenario.network_files != "totals":
        for shape in (backed_out_hold, records_that_cancel, won_dispute):
            shape(script)
