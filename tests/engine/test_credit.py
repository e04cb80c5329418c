"""Credit ledgers, and sales of receivables."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recon_assets.engine.day import Decision
from recon_schemas.money import in_major_units
from tests.engine.programs import Books
from tests.stories import november

FIGURES = ("fbo_balance", "customer_balances", "receivables_sold", "program_funds", "bank_income")


def credit(seasoning_days=1, balances=None, **more):
    return Books(balances or {"a": 0}, ledger="credit", seasoning_days=seasoning_days, **more)


def debt(b, balance="a"):
    rows = in_major_units(b.table("receivables")).filter(balance_id=balance)
    return rows.select("held", "sold", "charges", "overpaid").row(0)


def test_the_worked_example():
    b = credit(3).spend(2, "1", 1000).pay(4, "p", 200).sell(5, "s", 1000, 1001.48).run(6)

    assert b.proof(*FIGURES, day=3) == ("-1000.00", "-1000.00", "0.00", "0.00", "0.00")
    assert b.proof(*FIGURES, day=4) == ("-800.00", "-800.00", "0.00", "0.00", "0.00")
    assert b.proof(*FIGURES, day=5) == ("201.48", "-800.00", "800.00", "200.00", "1.48")
    assert b.is_clean()


def test_a_bank_may_sell_only_what_is_still_owed():
    assert credit().spend(2, "1", 1000).pay(2, "p", 200).sell(3, "s", 800, 801.48).run(4).is_clean()


def test_what_is_repaid_of_sold_debt_is_the_programs_to_take():
    b = credit(program_funds_references=["OWN"]).spend(2, "1", 1000).sell(3, "s", 1000).post(3, "fee", -25, "program")
    b.pay(4, "p", 425).book(4, "e", -425, "OWN").run(4)

    assert debt(b) == ("0.00", "600.00", "0.00", "0.00")
    assert b.is_clean()


def test_a_returned_payment_is_not_new_lending():
    b = credit().spend(2, "1", 1000).sell(2, "s", 1000).pay(3, "p", 300).pay(4, "back", -300).run(6)

    assert debt(b) == ("0.00", "1000.00", "0.00", "0.00")
    assert b.is_clean()


def test_a_cash_advance_is():
    b = credit().spend(2, "1", 1000).sell(2, "s", 1000).pay(3, "p", 300).pay(3, "advance", -200)

    assert b.run(5).breaks() == {"RECEIVABLE_NOT_SOLD:a": "200.00"}


def test_fees_are_never_sold_and_are_no_raid_on_deposits():
    b = credit().post(2, "fee", -95, "program").run(4)

    assert debt(b) == ("0.00", "0.00", "95.00", "0.00")
    assert b.is_clean()


def test_only_what_is_past_its_seasoning_is_a_break():
    b = credit().spend(2, "1", 100).spend(3, "2", 70).run(4)

    assert (b.breaks(3), b.breaks()) == ({}, {"RECEIVABLE_NOT_SOLD:a": "100.00"})
    assert b.controls()["receivables"] == "failed"


@pytest.mark.parametrize("kind", ["sales", "transactions"])
def test_a_missing_file_neither_opens_a_break_nor_resolves_one(kind):
    b = (
        credit(balances={"a": 0, "b": 0, "c": 0})
        .spend(2, "1", 100)
        .sell(2, "s", 30, balance="b")
        .spend(3, "2", 70, "c")
    )

    assert b.run(4).breaks() == {"RECEIVABLE_NOT_SOLD:a": "100.00", "RECEIVABLE_OVERSOLD:b": "30.00"}
    assert b.lose(kind, 5).run(6).breaks() == b.breaks(4)
    assert b.controls()["receivables"] == "not_run"


def test_seasoning_runs_from_the_settlement_date():
    b = credit().post(2, "t", -100, "ach", settlement_date=november(3)).book(3, "e", -100, "t")

    assert (b.run(4).breaks(), b.run(5).breaks()) == ({}, {"RECEIVABLE_NOT_SOLD:a": "100.00"})


def test_a_bank_that_keeps_its_receivables_sells_nothing():
    assert credit(None).spend(2, "1", 100).run(5).is_clean()


@pytest.mark.parametrize(("principal", "excess"), [(900, None), (1000, "100.00")])
def test_a_refund_during_seasoning_lowers_what_may_be_sold(principal, excess):
    b = credit().spend(2, "1", 1000).spend(3, "2", -100).sell(3, "s", principal)

    assert b.run(3).breaks().get("RECEIVABLE_OVERSOLD:a") == excess


@pytest.mark.parametrize("principal", [400, 500])
def test_a_refund_may_be_for_a_purchase_that_is_sold_already(principal):
    b = credit().spend(2, "1", 1000).sell(2, "s1", 1000).spend(3, "2", 500).spend(4, "3", -100).sell(4, "s2", principal)

    assert b.run(5).is_clean()


def test_a_debt_sold_twice_stays_a_break_whatever_is_lent_later():
    b = credit().spend(2, "1", 100).sell(2, "s1", 100).sell(3, "s2", 100).spend(4, "2", 500).run(4)

    assert b.breaks() == {"RECEIVABLE_OVERSOLD:a": "100.00"}


def test_one_entry_pays_for_a_days_sales():
    b = credit(balances={"a": -100.10, "b": -200.20}).sell(2, "s1", 100.10, paid=False)
    b.sell(2, "s2", 200.20, 200.50, "b", paid=False).book(3, "e", 300.60)

    assert b.run(3).is_clean()


def test_a_sale_that_is_not_paid_for_fails_the_receivables_control():
    b = credit().spend(2, "1", 100).sell(2, "s", 100, 101, paid=False).run(4)

    assert b.breaks() == {"TRANSFER_NOT_SETTLED:s": "-101.00"}
    assert (b.controls()["receivables"], b.controls()["transfer"]) == ("failed", "passed")


def test_an_overpaid_balance_is_covered_while_the_bank_lends_to_others():
    b = credit(None).spend(2, "1", 1000).pay(2, "p", 100, "b").post(2, "slow", 50, "ach")

    assert b.run(2).breaks() == {}
    assert b.proof("positive_balances", "receivables_held", "cover") == ("100.00", "950.00", "0.00")


def test_taking_money_out_of_the_account_is_found_though_the_cover_is_only_for_overpaid_balances():
    b = credit(None, bank_accounts={"4004": "operating"}).pay(2, "p", 100, "b").post(2, "fee", -5000, "program")
    b.book(3, "e", -5000, "X").book(3, "o", 5000, "X", account="4004").run(4)

    assert b.breaks() == {"PROGRAM_FUNDS_OVERDRAWN:USD": "-5000.00", "FBO_SHORTFALL:USD": "-100.00"}


def test_a_write_off_cannot_hand_the_banks_money_to_the_program():
    b = credit(None).book(2, "e", -5000, "OUT")
    (break_id,) = b.run(4).table("breaks").filter(code="BANK_ENTRY_UNMATCHED")["break_id"]
    b.decisions.append(
        Decision(id=1, action="write_off", effective_date=november(5), break_id=break_id, amount_minor=-5000_00)
    )

    assert b.run(6).breaks() == {"PROGRAM_FUNDS_OVERDRAWN:USD": "-5000.00"}


def test_a_posting_under_a_sales_reference_does_not_pay_for_it():
    b = credit(None).spend(2, "1", 100).post(2, "p", -100, "wire", "G")
    b.send("sales", 2, sale_id="s", balance_id="a", principal=100, price=100, reference="G")

    assert b.run(4).breaks() == {"TRANSFER_NOT_SETTLED:G": "100.00", "TRANSFER_NOT_SETTLED:s": "-100.00"}


def test_an_exchange_at_a_loss_cannot_take_the_banks_money():
    b = credit(None, conversion_references=["FX*"], accounts={("2002", "EUR"): 0})
    b.book(2, "out", -5000, "FX1").book(2, "in", 0.01, "FX1", account="2002", currency="EUR")

    assert b.run(3).breaks() == {"PROGRAM_FUNDS_OVERDRAWN:USD": "-5000.00"}


def test_the_bank_takes_its_income():
    b = credit(bank_income_references=["FEE*"]).spend(2, "1", 100).sell(2, "s", 100, 101.48).book(3, "e", -1.48, "FEE1")

    assert b.run(3).is_clean()
    assert b.proof("bank_income", "program_funds") == ("0.00", "0.00")


def test_a_live_program_says_what_was_sold_before_its_start():
    b = credit(balances={"a": -1000}, accounts={("1001", "USD"): -300})
    b.send("sales", 1, sale_id="before", balance_id="a", principal=700, price=0).sell(3, "s", 300).run(3)

    assert b.proof("receivables_sold", day=2) == ("700.00",)
    assert b.is_clean()


def test_a_sale_on_a_deposit_ledger_says_what_is_wrong():
    b = Books().sell(2, "s", 100).run(2)

    assert b.breaks() == {"RECEIVABLE_OVERSOLD:a": "100.00"}
    assert 'ledger = "credit"' in b.explanation("a")


@settings(max_examples=12)
@given(
    st.lists(
        st.tuples(
            st.integers(2, 4), st.sampled_from(["card", "ach", "program", "sale"]), st.sampled_from([-70, -30, 30, 70])
        ),
        max_size=8,
    )
)
def test_whatever_happens_the_parts_of_a_debt_add_up_and_no_money_is_unexplained(events):
    b = credit(balances={"a": -50})
    for number, (day, what, amount) in enumerate(events):
        b.sell(day, f"s{number}", amount) if what == "sale" else b.post(day, f"t{number}", amount, what)
    parts = b.run(4).table("receivables").sum()

    assert (
        parts["overpaid_minor"] - parts["held_minor"] - parts["sold_minor"] - parts["charges_minor"]
    ).item() == b.balances["a"]
