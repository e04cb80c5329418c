"""The roll-forward, and the proof's own findings."""

import polars as pl
import pytest

from recon_schemas.money import total


def report(story, day, **balances):
    rows = [{"balance_id": id_, "currency": "USD", "balance": amount} for id_, amount in balances.items()]
    story.write("balances", day, rows)


def test_a_balance_off_its_running_figure_is_one_break_until_it_is_right_again(story):
    story.land(5)
    for day in (3, 4):
        report(story, day, b1="990.00", b2="1000.00")
    story.run()

    assert story.breaks(3) == story.breaks(4) == {("BALANCE_MISMATCH", "b1", "10.00")}
    assert story.export("breaks").filter(subject="b1")["status"].to_list() == ["resolved"]
    assert story.closes()


def test_an_unreported_balance_is_missing_only_if_it_holds_money(story):
    story.post(2, "out", "-1000.00", "internal")
    story.post(2, "in", "1000.00", "internal", balance_id="new")
    story.land(3)
    report(story, 3, new="1000.00")

    assert story.run().breaks() == {("BALANCE_MISSING", "b2", "1000.00")}
    assert story.closes()


def test_without_openings_they_are_worked_back_and_the_first_day_is_not_passed(story):
    story.post(2, "fee", "-5.00", "program")
    story.land(3).file("balances", 1).unlink()
    story.run()

    statuses = [story.export("controls", day).filter(control="roll_forward")["status"].item() for day in (2, 3)]
    assert (statuses, story.breaks()) == (["not_run", "passed"], set())
    assert story.closes()


def test_a_balances_file_without_rows_is_a_quiet_day(story):
    story.land(3)
    report(story, 3)

    assert (story.run().proof()["customer_balances"], story.proof()["status"]) == ("2000.00", "reconciled")


def test_internal_postings_must_net_to_zero(story):
    story.post(2, "out", "-20.00", "internal")
    story.post(4, "in", "20.00", "internal", balance_id="b2")
    story.run(4)

    assert (story.breaks(3), story.breaks()) == ({("INTERNAL_IMBALANCE", "USD", "20.00")}, set())
    assert story.closes()


def test_an_overdraft_does_not_offset_another_customers_money(story):
    story.post(2, "w1", "-1300.00", "wire")
    story.enter(2, "e1", "-1300.00")

    assert story.run(2).breaks() == {("FBO_SHORTFALL", "USD", "-300.00")}
    assert story.proof()["status"] == "breaks"


def test_a_wrong_opening_figure_is_unexplained_and_never_plugged(story):
    story.configure('opening_program_funds = {USD = "10.00"}')
    story.run(2)

    assert story.proof()["unexplained"] == "-10.00"
    assert story.export("breaks")["code", "amount"].rows() == [("FBO_MISMATCH", "-10.00")]


def test_breaks_that_cancel_out_are_not_reconciled(story):
    story.land(2)
    report(story, 2, b1="990.00", b2="1010.00")

    assert (story.run().proof()["in_breaks"], story.proof()["status"]) == ("0.00", "breaks")


def test_a_sum_that_would_wrap_raises():
    with pytest.raises(pl.exceptions.InvalidOperationError):
        pl.DataFrame({"amount": [2**62] * 2}).select(total("amount"))


def test_a_balance_left_out_on_a_day_without_postings_is_worked_back_when_it_returns(story):
    story.land(5).file("transactions", 3).unlink()
    for day in (3, 4):
        report(story, day, b1="1000.00")

    assert story.run().export("breaks")["code"].to_list() == ["FILE_MISSING"]


def test_a_missing_balance_that_returns_on_a_day_without_postings_leaves_no_difference(story):
    story.land(5).file("transactions", 3).unlink()
    report(story, 2, b1="1000.00")

    assert story.run().breaks(2) == {("BALANCE_MISSING", "b2", "1000.00")}
    assert story.breaks() == {("FILE_MISSING", "transactions/2026-11-03", None)}
