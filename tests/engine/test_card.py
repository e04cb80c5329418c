"""The card control. Day 2 is a Monday, so an item of that day is in transit through Thursday the 5th."""

import pytest

from tests.stories import november


def test_the_strongest_evidence_present_makes_the_match(story):
    ids = {"arn": "7401", "network_txn_id": "501", "auth_code": "A1"}
    for number, given in enumerate([ids, {"network_txn_id": "502"}, {"auth_code": "A3"}, {"arn": "000"}], 1):
        story.post(2, f"t{number}", f"-{number}.00", **given)
        story.clear(
            2, f"r{number}", f"-{number}.00", arn=f"740{number}", network_txn_id=f"50{number}", auth_code=f"A{number}"
        )

    assert story.run(2).matches() == {
        "r1 t1": "arn", "r2 t2": "network_txn_id", "r3 t3": "card_auth_code", "r4 t4": "card_amount_date",
    }  # fmt: skip


def test_an_item_is_in_transit_through_its_window_and_a_break_until_its_partner_comes(story):
    story.post(2, "t1", "-25.00", arn="1")
    story.clear(9, "r1", "-25.00", arn="1", transaction_date=november(2))
    story.run(9)

    assert story.open_items(5) == {"t1": "in_transit"}
    assert (story.proof(5)["in_transit"], story.proof(5)["status"]) == ("25.00", "reconciled")
    assert story.breaks(6) == {("POSTED_NOT_SETTLED", "t1", "25.00")}
    assert (story.proof(6)["in_breaks"], story.proof(6)["status"]) == ("25.00", "breaks")
    life = story.export("breaks").filter(subject="t1")["status", "opened_on", "resolved_on"].rows()
    assert life == [("resolved", november(6), november(9))]
    assert story.closes()


def test_a_reversal_and_a_dispute_on_the_purchases_arn_each_find_their_own_record(story):
    for day, amount in ((2, "-40.00"), (3, "40.00"), (4, "-40.00")):
        story.post(day, f"t{day}", amount, arn="77")
        story.clear(day + 1, f"r{day}", amount, arn="77", transaction_date=november(day))

    assert story.run(5).matches() == {"r2 t2": "arn", "r3 t3": "arn", "r4 t4": "arn"}


@pytest.mark.parametrize("same", [{}, {"auth_code": "9"}, {"network_txn_id": "5"}])
def test_items_whose_arns_differ_are_never_the_same(story, same):
    story.post(2, "t1", "-5.00", arn="1", **same)
    story.clear(2, "r1", "-5.00", arn="2", **same)
    story.clear(2, "r2", "-5.00", arn="3", **same)

    assert story.run(2).matches() == {}


def test_split_clearings_match_across_days_without_a_passing_break(story):
    story.post(2, "t1", "-48.00", network_txn_id="9")
    story.clear(2, "r1", "-16.00", network_txn_id="9", arn="1")
    story.clear(4, "r2", "-32.00", network_txn_id="9", arn="2")
    story.clear(2, "r3", "-30.00", network_txn_id="8", arn="3")
    story.post(2, "t2", "-10.00", network_txn_id="8")
    story.post(3, "t3", "-20.00", network_txn_id="8")

    assert story.run(4).matches() == {"r1 r2 t1": "network_txn_id_split", "r3 t2 t3": "network_txn_id_split"}
    assert story.export("breaks").is_empty()


def test_a_split_matches_although_its_posting_is_doubled(story):
    for id_ in ("t1", "t2"):
        story.post(2, id_, "-48.00", network_txn_id="9")
    story.clear(2, "r1", "-16.00", network_txn_id="9")
    story.clear(2, "r2", "-32.00", network_txn_id="9")

    assert story.run(6).matches() == {"r1 r2 t1": "network_txn_id_split"}
    assert story.breaks() == {("DUPLICATE_POSTING", "t2", "48.00")}


def test_a_split_whose_rest_is_late_is_one_mismatch_until_it_comes(story):
    story.post(2, "t1", "-48.00", network_txn_id="9")
    story.clear(2, "r1", "-16.00", network_txn_id="9")
    story.clear(9, "r2", "-32.00", network_txn_id="9")
    story.run(9)

    assert story.breaks(6) == {("AMOUNT_MISMATCH", "t1", "32.00")}
    assert (list(story.matches()), story.breaks()) == (["r1 r2 t1"], set())
    assert story.closes()


def test_a_mismatch_is_a_match_and_a_break_that_an_adjustment_resolves(story):
    story.post(2, "t1", "-50.00", arn="1")
    story.clear(2, "r1", "-45.00", arn="1")
    story.post(3, "fix", "5.00", arn="1")
    story.run(3)

    assert (story.matches(day=2), story.breaks(2)) == ({"r1 t1": "arn"}, {("AMOUNT_MISMATCH", "t1", "5.00")})
    assert (list(story.matches()), story.breaks()) == (["fix r1 t1"], set())
    assert story.closes()


def test_a_wrong_card_is_a_break_until_it_is_reposted(story):
    story.post(2, "t1", "-50.00", arn="1", card_id="c2", balance_id="b2")
    story.clear(2, "r1", "-50.00", arn="1")
    story.post(3, "back", "50.00", arn="1", card_id="c2", balance_id="b2")
    story.post(3, "again", "-50.00", arn="1")
    story.run(3)

    assert story.breaks(2) == {("WRONG_CARD", "t1", "0.00")}
    assert story.proof(2)["status"] == "breaks"
    assert (story.breaks(), story.open_items()) == (set(), {})


def test_currency_and_direction_must_agree(story):
    story.post(2, "t1", "-5.00", arn="1")
    story.clear(2, "r1", "5.00", arn="1")
    story.clear(2, "r2", "-5.00", arn="1", currency="EUR")

    assert story.run(2).matches() == {}


def test_equal_fares_pair_off_in_file_order(story):
    for number in (3, 1, 2):
        story.post(2, f"t{number}", "-2.75")
    for number in (1, 2):
        story.clear(2, f"r{number}", "-2.75", arn=str(number))

    assert set(story.run(2).matches()) == {"r1 t3", "r2 t1"}


def test_the_nearest_date_wins_and_a_tie_is_not_guessed(story):
    story.post(3, "near", "-1.00")
    story.clear(3, "before", "-1.00", transaction_date=november(2))
    story.clear(3, "same", "-1.00")
    story.post(3, "torn", "-2.00")
    story.clear(3, "earlier", "-2.00", transaction_date=november(2))
    story.clear(3, "later", "-2.00", transaction_date=november(4))
    story.post(3, "far", "-3.00")
    story.clear(3, "distant", "-3.00", transaction_date=november(1))

    assert list(story.run(3).matches()) == ["near same"]


def test_a_colliding_authorisation_code_needs_the_same_card_and_amount(story):
    story.post(2, "t1", "-10.00", auth_code="123")
    story.clear(2, "other_card", "-10.00", auth_code="123", card_id="c2")
    story.clear(2, "other_amount", "-11.00", auth_code="123")

    assert story.run(2).matches() == {}


def test_a_weak_match_gives_way_when_the_true_partner_comes(story):
    monday = {"transaction_date": november(2)}
    story.post(2, "bare", "-2.75")
    story.clear(2, "r2", "-2.75", arn="2")
    story.post(3, "t2", "-2.75", arn="2", **monday)
    story.clear(4, "r1", "-2.75", arn="1", **monday)
    story.run(6)

    assert story.matches(day=2) == {"bare r2": "card_amount_date"}
    assert story.matches() == {"r2 t2": "arn", "bare r1": "card_amount_date"}
    assert story.export("breaks").is_empty()
    assert story.closes()


def test_a_file_without_transaction_dates_matches_on_business_dates(story):
    story.post(2, "t1", "-9.00", transaction_date="")
    story.clear(4, "r1", "-9.00", transaction_date="")

    assert list(story.run(4).matches()) == ["r1 t1"]


def test_a_tolerated_difference_is_listed_and_borne_by_the_program(story):
    story.configure('rules = [{name = "arn", keys = ["arn"], tolerance = {USD = "0.02"}}]')
    for number, cleared in ((1, "-10.02"), (2, "-10.03")):
        story.post(2, f"t{number}", "-10.00", arn=str(number))
        story.clear(2, f"r{number}", cleared, arn=str(number))
    story.run(2)

    assert story.matches() == {"r1 t1": "arn_tolerance", "r2 t2": "arn"}
    assert story.breaks() >= {("AMOUNT_MISMATCH", "t2", "-0.03")}
    assert story.export("fund-movements")["source", "amount"].rows() == [("tolerated", "-0.02")]
    assert story.closes()


def test_a_record_without_money_needs_no_posting(story):
    story.configure('opening_program_funds = {USD = "0"}')
    story.clear(2, "fee", "0.00", interchange="1.50", card_id="")
    story.run(6)

    assert (story.open_items(), story.breaks(), story.proof()["program_funds"]) == ({}, set(), "1.50")


def test_a_match_a_day_off_gives_way_to_the_exact_date(story):
    story.post(3, "monday", "-2.75", transaction_date=november(2))
    story.clear(3, "tuesdays", "-2.75")
    story.post(4, "tuesday", "-2.75", transaction_date=november(3))
    story.clear(5, "mondays", "-2.75", transaction_date=november(2))

    assert set(story.run(5).matches()) == {"monday mondays", "tuesday tuesdays"}


def test_twins_with_the_exact_date_displace_a_match_a_day_off(story):
    story.post(3, "monday", "-2.75", transaction_date=november(2))
    story.clear(3, "tuesdays", "-2.75")
    for id_ in ("first", "second"):
        story.post(4, id_, "-2.75", transaction_date=november(3))

    assert list(story.run(4).matches()) == ["first tuesdays"]


def test_a_colliding_authorisation_code_gives_way_to_an_id(story):
    story.clear(2, "grocer", "-3.09", auth_code="1", network_txn_id="8", description="GROCER")
    story.post(2, "tools", "-3.09", auth_code="1", description="TOOLS")
    story.post(3, "groceries", "-3.09", auth_code="1", network_txn_id="8", transaction_date=november(2))
    story.clear(3, "depot", "-3.09", auth_code="1", network_txn_id="9", transaction_date=november(2))

    assert set(story.run(3).matches()) == {"grocer groceries", "depot tools"}


def test_a_colliding_code_days_away_does_not_undo_a_match_by_date(story):
    story.post(2, "t1", "-8.54")
    story.clear(2, "r1", "-8.54", auth_code="1")
    story.post(4, "t2", "-8.54", auth_code="1")

    assert list(story.run(4).matches()) == ["r1 t1"]


def test_a_fare_does_not_take_a_part_of_a_split_that_awaits_its_rest(story):
    story.post(2, "whole", "-8.00", network_txn_id="9")
    story.clear(2, "part", "-2.75", network_txn_id="9")
    story.post(2, "fare", "-2.75")
    story.clear(3, "rest", "-5.25", network_txn_id="9")

    assert (list(story.run(3).matches()), story.open_items(2)["fare"]) == (["part rest whole"], "in_transit")
