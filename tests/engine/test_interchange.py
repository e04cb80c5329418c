"""Interchange that is paid separately, foreign purchases, and holds."""

import pytest

from tests.engine.programs import Books


def earning(*amounts, window=2, **settings):
    """A purchase of 100.00 a day from Monday on, each funded that day and earning one of these."""
    b = Books(interchange="separate", windows={"interchange": window}, **settings)
    for day, amount in enumerate(amounts, 2):
        b.buy(day, str(day), 100, interchange=amount).book(day, f"e{day}", -100, text="VISA SETTLEMENT")
    return b


def test_interchange_is_in_transit_until_one_payment_settles_several_days():
    b = (
        earning(2.40, -0.50, 1.10)
        .book(4, "pay", 1.90, text="VISA INTERCHANGE NOV")
        .book(5, "rest", 1.10, "Interchange")
    )

    assert b.run(5).is_clean()
    assert b.proof("program_funds", "in_transit", day=3) == ("1.90", "-1.90")


def test_a_short_payment_leaves_the_rest_with_its_age():
    b = earning(2.40, 1.00).book(3, "pay", 1.10, "INTERCHANGE")

    assert b.run(4).breaks() == {}
    assert b.run(5).breaks() == {"INTERCHANGE_NOT_PAID:visa": "-1.30"}
    assert b.run(6).breaks() == {"INTERCHANGE_NOT_PAID:visa": "-2.30"}
    assert b.controls()["interchange"] == "failed"


def test_a_payment_that_names_its_network_does_not_cover_for_another():
    b = earning(window=1).buy(2, "m", 50, network="mastercard", interchange=3).buy(3, "v", 70, interchange=3)
    b.book(2, "em", -50, "mastercard/2026-11-02").book(3, "ev", -70, "visa/2026-11-03")
    b.book(3, "pay", 3, text="VISA INTERCHANGE")

    assert b.run(4).breaks() == {"INTERCHANGE_NOT_PAID:mastercard": "-3.00"}


@pytest.mark.parametrize("network", ["american express", "american_express"])
def test_a_networks_name_may_have_several_words(network):
    b = earning(3, window=1).buy(3, "x", 70, network=network, interchange=3).book(3, "ex", -70, f"{network}/2026-11-03")
    b.book(3, "pay", 3, text="AMERICAN EXPRESS INTERCHANGE")

    assert b.run(4).breaks() == {"INTERCHANGE_NOT_PAID:visa": "-3.00"}


def test_a_withdrawal_called_interchange_is_not_taken_for_money_that_the_network_owes():
    b = earning(2.40, window=9).book(2, "theft", -5000, "INTERCHANGE").run(4)

    assert b.breaks() == {"BANK_ENTRY_UNMATCHED:theft": "-5000.00", "FBO_SHORTFALL:USD": "-4997.60"}


def test_a_debit_settles_interchange_that_the_program_owes():
    assert earning(-1.50, funds=10).book(3, "pay", -1.50, "INTERCHANGE").run(3).is_clean()


def test_an_overpayment_is_one_difference_once_its_window_ends():
    b = earning(2.40).book(2, "pay", 5, "INTERCHANGE")

    assert b.run(3).breaks() == {}
    assert b.run(4).breaks() == {"AMOUNT_MISMATCH:pay": "2.60"}


@pytest.mark.parametrize("account", ["1001", "4004"])
def test_a_payment_that_includes_a_day_whose_records_are_missing_makes_no_break(account):
    b = earning(2.40, window=1, bank_accounts={"4004": "operating"}).lose("network", 3)
    b.book(3, "pay", 3.50, "INTERCHANGE", account=account).run(6)

    assert (b.breaks(), b.controls()["interchange"], *b.proof("in_transit")) == ({}, "not_run", "1.10")


def test_records_that_go_missing_after_a_credits_window_do_not_resolve_its_break():
    b = earning(-0.50, window=30, funds=500).book(2, "stray", 9, "INTERCHANGE").lose("network", 10)

    standing = b.run(9).breaks()

    assert standing == {"BANK_ENTRY_UNMATCHED:stray": "9.00"}
    assert b.run(10).breaks() == standing


def test_interchange_that_refunds_took_back_is_never_due():
    assert earning(2.40, -2.40).run(5).is_clean()


def test_interchange_may_be_paid_into_the_operating_account():
    b = earning(2.40, bank_accounts={"4004": "operating"}).book(3, "pay", 2.40, "INTERCHANGE", account="4004")

    assert b.run(3).is_clean()
    assert b.proof("program_funds") == ("0.00",)


def abroad(**settings):
    b = Books(funds=500, currency="GBP", accounts={("1002", "USD"): 500}, **settings)
    b.buy(2, "1", 86, settlement_amount=-108, settlement_currency="USD", interchange=1.50)
    return b.book(2, "e", -106.50, text="VISA SETTLEMENT", account="1002", currency="USD")


def test_a_foreign_purchase_opens_a_position_in_both_currencies():
    b = abroad().run(3)

    assert b.is_clean()
    assert b.proof("conversion", "program_funds", currency="GBP") == ("86.00", "0.00")
    assert b.proof("conversion", "program_funds") == ("-108.00", "501.50")


@pytest.mark.parametrize("has_both_legs", [True, False])
def test_an_exchange_closes_the_position_only_with_both_its_legs(has_both_legs):
    b = abroad(conversion_references=["FX*"]).book(2, "sold", -86, "FX1")
    if has_both_legs:
        b.book(3, "bought", 108.40, "FX1", account="1002", currency="USD")

    assert b.run(4).breaks() == ({} if has_both_legs else {"BANK_ENTRY_UNMATCHED:sold": "-86.00"})
    assert b.proof("conversion") == ("0.40" if has_both_legs else "-108.00",)


def test_holds_must_add_up_and_change_no_figure():
    b = Books().send("balances", 2, balance_id="a", available=8960, held=40)
    b.send("balances", 3, balance_id="a", available=8960, held=0).send(
        "balances", 4, balance_id="a", available=9000, held=0
    )

    assert b.run(2).is_clean()
    assert b.run(3).breaks() == {"AVAILABLE_MISMATCH:a": "40.00"}
    assert (b.controls()["roll_forward"], *b.proof("in_breaks")) == ("failed", "0.00")
    assert b.run(4).breaks() == {}
