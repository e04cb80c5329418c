"""One planted fault for each break code.

Every story is told whether or not its fault is switched on, and draws the same numbers either way: `wrong` only decides
whether the sender makes the mistake. Where a break can resolve itself, a second story has it do so.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import date

from recon_assets.simulator.business_days import DAY, NEVER, business_day_after
from recon_assets.simulator.rows import balance_id
from recon_assets.simulator.script import OPENING_FUNDS, Outstanding, Row, Script


def _late(script: Script, day: date) -> date:
    """A business day by which an item of this date has been a break for a while."""
    return business_day_after(script.overdue(day))


def posted_not_settled(script: Script, wrong: bool) -> None:
    for heals in (False, True):
        day = script.early_day()
        purchase, until = script.purchase(day), _late(script, day) if heals else NEVER
        if wrong:
            subject = script.post(purchase, day, matched_on=until)
            script.overdue_item("POSTED_NOT_SETTLED", subject, purchase["currency"], -purchase["amount"], day, until)
        elif heals:
            script.post(purchase, until, matched_on=until)
        script.clear(purchase, until, matched_on=until)


def settled_not_posted(script: Script, wrong: bool) -> None:
    for heals in (False, True):
        day = script.early_day()
        purchase, late = script.purchase(day), _late(script, day) if heals else NEVER
        posted = late if wrong else day
        subject = script.clear(purchase, day, matched_on=posted)
        script.post(purchase, posted, matched_on=posted)
        script.overdue_item("SETTLED_NOT_POSTED", subject, purchase["currency"], purchase["amount"], day, posted)


def duplicate_posting(script: Script, wrong: bool) -> None:
    day = script.early_day()
    purchase = script.matched_purchase(day - DAY)
    if wrong:
        subject = script.post(purchase, day, id=purchase["id"] + 1)
        script.overdue_item("DUPLICATE_POSTING", subject, purchase["currency"], -purchase["amount"], day)


def card_amount_mismatch(script: Script, wrong: bool) -> None:
    for evidence, tip, heals in (("arn", 1, False), ("arn", 9_00, True), ("network_txn_id", 15_00, False)):
        day = script.early_day()
        purchase, short = script.purchase(day), tip * wrong
        until = day + 2 * DAY if heals else NEVER
        # With only the network's id in common, the rest may be a split that is still to come.
        found = script.overdue(day) if wrong and evidence != "arn" else day
        arn = purchase["arn"] if evidence == "arn" else None
        subject = script.post(purchase, day, amount=purchase["amount"] + short, arn=arn, matched_on=found)
        script.clear(purchase, day, matched_on=found)
        if wrong:
            script.post(purchase, until, id=purchase["id"] + 1, amount=-short, matched_on=until)
            script.outstanding.append(
                Outstanding(purchase["currency"], -short, day, until, found, "AMOUNT_MISMATCH", subject)
            )


def totals_amount_mismatch(script: Script, wrong: bool) -> None:
    """With no records, a purchase that was never posted shows as a difference on its settlement date."""
    day = script.early_day()
    earliest, first = script.purchase(day), max(day - 2 * DAY, script.scenario.start)
    script.post(earliest, first, transaction_date=first, settlement_date=day)
    script.clear(earliest, day)
    script.in_transit(earliest["currency"], -earliest["amount"], first, day)
    lost = script.purchase(day) | {name: earliest[name] for name in ("balance", "currency", "network")}
    script.clear(lost, day)
    if wrong:
        found = Outstanding(
            lost["currency"], lost["amount"], day, NEVER, script.overdue(day), "AMOUNT_MISMATCH", str(day)
        )
        script.outstanding.append(found)
    else:
        script.post(lost, day)


def wrong_card(script: Script, wrong: bool) -> None:
    day, cycle = script.early_day(), len(script.scenario.currency_cycle)
    purchase = script.purchase(day)
    card = purchase["balance"]
    neighbour = card - cycle if card >= cycle else card + cycle
    subject = script.post(purchase, day, balance=neighbour if wrong else card, matched_on=day)
    script.clear(purchase, day, matched_on=day)
    if wrong:
        script.difference("WRONG_CARD", subject, purchase["currency"], 0, day)


def settlement_not_funded(script: Script, wrong: bool) -> None:
    for heals in (False, True):
        day = script.early_day()
        purchase = script.matched_purchase(day)
        if wrong:
            script.funding.setdefault(script.batch_of(purchase, day), _late(script, day) if heals else NEVER)


def network_totals_mismatch(script: Script, wrong: bool) -> None:
    day = script.early_day()
    purchase, extra = script.matched_purchase(day), -script.amount()
    if wrong and script.scenario.network_files == "both":
        network, currency, _ = batch = script.batch_of(purchase, day)
        script.overstated_totals[batch] = extra
        script.difference("NETWORK_TOTALS_MISMATCH", f"{network}/{day}", currency, extra, day)


def _batch(script: Script) -> tuple[list[Row], str, str]:
    """Two ACH withdrawals, with their settlement group and currency."""
    customer, group = script.customer(), script.group()
    postings = [script.transfer("ach", -script.amount(), customer) | {"settlement_group_id": group} for _ in range(2)]
    return postings, group, customer["currency"]


def transfer_not_settled(script: Script, wrong: bool) -> None:
    day = script.early_day()
    wire = script.transfer("wire", -script.amount())
    if wrong:
        script.overdue_item("TRANSFER_NOT_SETTLED", script.post(wire, day), wire["currency"], -wire["amount"], day)
    postings, group, currency = _batch(script)
    total, booked = sum(posting["amount"] for posting in postings), _late(script, day) if wrong else day
    ids = [script.post(posting, day) for posting in postings]
    script.one_payment(script.bank(booked, total, currency, "ACH SETTLEMENT", group), *ids)
    script.overdue_item("TRANSFER_NOT_SETTLED", group, currency, -total, day, booked)


def batch_amount_mismatch(script: Script, wrong: bool) -> None:
    day = script.early_day()
    postings, group, currency = _batch(script)
    entry = script.bank(day, sum(posting["amount"] for posting in postings), currency, "ACH SETTLEMENT", group)
    script.one_payment(entry, *(script.post(posting, day) for posting in postings[wrong:]))
    if wrong:
        script.difference("AMOUNT_MISMATCH", group, currency, postings[0]["amount"], day)


def bank_entry_unmatched(script: Script, wrong: bool) -> None:
    day, amount, currency = script.early_day(), -script.amount(), script.customer()["currency"]
    if wrong:
        subject = script.bank(day, amount, currency, "DEBIT MEMO", "MISC0001")
        script.overdue_item("BANK_ENTRY_UNMATCHED", subject, currency, amount, day)
    postings, group, currency = _batch(script)
    total, posted = sum(posting["amount"] for posting in postings), _late(script, day) if wrong else day
    subject = script.bank(day, total, currency, "ACH SETTLEMENT", group)
    script.one_payment(subject, *(script.post(posting, posted) for posting in postings))
    script.overdue_item("BANK_ENTRY_UNMATCHED", subject, currency, total, day, posted)


def balance_mismatch(script: Script, wrong: bool) -> None:
    for balance, heals in zip(script.random.sample(range(script.scenario.balances), 2), (False, True), strict=True):
        day, excess = script.early_day(), script.random.randrange(1, 500_00)
        until, currency = day + 2 * DAY if heals else NEVER, script.scenario.currency_of(balance)
        if wrong:
            script.misreported.append((balance, excess, day, until))
            script.difference("BALANCE_MISMATCH", balance_id(balance), currency, -excess, day, until)


def balance_missing(script: Script, wrong: bool) -> None:
    for heals in (False, True):
        day, held = script.early_day(), script.amount()
        dormant, until = script.cardless_customer(script.scenario.start - DAY, held), day + DAY if heals else NEVER
        if wrong:
            script.misreported.append((dormant["balance"], None, day, until))
            script.difference("BALANCE_MISSING", balance_id(dormant["balance"]), dormant["currency"], held, day, until)


def internal_imbalance(script: Script, wrong: bool) -> None:
    day, amount, customer = script.early_day(), script.amount(), script.customer()
    payment, receipt = script.transfer("internal", -amount, customer), script.transfer("internal", amount, customer)
    script.post(payment, day)
    if wrong:
        script.difference("INTERNAL_IMBALANCE", customer["currency"], customer["currency"], amount, day)
    else:
        script.post(receipt, day)


def statement_gap(script: Script, wrong: bool) -> None:
    day, gap, currency = script.early_day(), script.random.randrange(1, 900_00), script.customer()["currency"]
    if wrong:
        script.gaps[day, currency] = -gap
        script.difference("STATEMENT_GAP", currency, currency, -gap, day)


def fbo_mismatch(script: Script, wrong: bool) -> None:
    script.opening_funds[script.scenario.currencies[0]] -= script.amount() * wrong


def fbo_shortfall(script: Script, wrong: bool) -> None:
    """A customer wires out more than the program's own funds can cover. Everything matches, and yet money is short."""
    day, customer = script.early_day(), script.cardless_customer(script.scenario.start - DAY)
    overdraft = (
        script.amount(4 * OPENING_FUNDS, 5 * OPENING_FUNDS) + script.scenario.purchases * script.scenario.days * 60
    )
    repaid = script.random.choice([business_day_after(day, 2), NEVER])
    for amount, booked in ((-overdraft, day), (overdraft, repaid)):
        wire = script.transfer("wire", amount, customer)
        if wrong:
            entry = script.bank(booked, amount, customer["currency"], "WIRE IN" if amount > 0 else "WIRE OUT")
            script.one_payment(script.post(wire, booked), entry)


def duplicate_id(script: Script, wrong: bool) -> None:
    day = script.early_day()
    resent, reused = script.matched_purchase(day - DAY), script.matched_purchase(day - DAY)
    other: Row = script.purchase(day) | {"id": reused["id"], "repeat": True}
    network_too = script.scenario.resent_records and script.scenario.network_files != "totals"
    # A row that is sent again unchanged is no fault.
    originals = [row for row in script.rows if row.get("pair") == resent["pair"]]
    script.rows += [row | {"day": day, "repeat": True} for row in originals if network_too or row["side"] == "ledger"]
    if wrong:
        for subject in [script.post(other, day)] + ([script.clear(other, day)] if network_too else []):
            found = Outstanding(other["currency"], other["amount"], day, NEVER, day, "DUPLICATE_ID", subject)
            script.outstanding.append(replace(found, in_proof=False))


def _file_fault(code: str) -> Callable[[Script, bool], None]:
    """Early, so that the items which the file would have matched have time to fall due."""

    def plant(script: Script, wrong: bool) -> None:
        network = "network_totals" if script.scenario.network_files == "totals" else "network"
        kind, day = script.random.choice(["transactions", network, "fbo"]), script.early_day()
        # Without the file that first used an id, nobody could tell that the next day's row repeats it.
        if any(row.get("repeat") and row["day"] == day + DAY for row in script.rows):
            kind = "fbo"
        if wrong:
            script.spoiled[kind, day] = code

    return plant


_CARD_FAULTS = (
    ("POSTED_NOT_SETTLED", posted_not_settled),
    ("SETTLED_NOT_POSTED", settled_not_posted),
    ("DUPLICATE_POSTING", duplicate_posting),
    ("AMOUNT_MISMATCH", card_amount_mismatch),
    ("WRONG_CARD", wrong_card),
)
_OTHER_FAULTS = (
    ("SETTLEMENT_NOT_FUNDED", settlement_not_funded),
    ("NETWORK_TOTALS_MISMATCH", network_totals_mismatch),
    ("TRANSFER_NOT_SETTLED", transfer_not_settled),
    ("AMOUNT_MISMATCH", batch_amount_mismatch),
    ("BANK_ENTRY_UNMATCHED", bank_entry_unmatched),
    ("BALANCE_MISMATCH", balance_mismatch),
    ("BALANCE_MISSING", balance_missing),
    ("INTERNAL_IMBALANCE", internal_imbalance),
    ("STATEMENT_GAP", statement_gap),
    ("FBO_MISMATCH", fbo_mismatch),
    ("FBO_SHORTFALL", fbo_shortfall),
    ("DUPLICATE_ID", duplicate_id),
    ("FILE_MISSING", _file_fault("FILE_MISSING")),
    ("FILE_REJECTED", _file_fault("FILE_REJECTED")),
)


def plant_faults(script: Script) -> None:
    has_records = script.scenario.network_files != "totals"
    for code, plant in _OTHER_FAULTS + (
        _CARD_FAULTS if has_records else (("AMOUNT_MISMATCH", totals_amount_mismatch),)
    ):
        plant(script, code in script.scenario.faults)
