"""Approving with a trial first, and signing days off."""

import re
from datetime import date

import sqlalchemy as sa

from recon_assets.casework.preview import preview_approval
from recon_assets.casework.service import Casework
from recon_assets.pipeline import reconcile
from recon_assets.review.history import History
from recon_assets.review.restatements import Restatements
from recon_home.database.base import metadata
from tests.stories import Story, november
from tests.workbench.reading import (  # noqa: F401
    ALONE,
    DAY,
    FEE,
    answer,
    files_taken_in,
    jobs_in_a_thread,
    propose,
    review,
    text_of,
    value_of,
)
from tests.workbench.sites import OPERATOR, PASSWORD, Site
from workbench.access.users import add_user

SIGN_OFF = "/programs/acme/sign-off"


def all_that_is_kept(site):
    with site.home.database.connect() as connection:
        tables = {name: connection.execute(sa.select(table)).all() for name, table in metadata.tables.items()}
    return tables, site.home.lake.entries("_store"), site.home.lake.names("fbo_proof")


def statuses(site):
    return dict(Casework(site.home).decisions("acme")["id", "status"].rows())


def test_a_trial_changes_nothing_and_foretells_what_the_run_then_does(site):
    numbers = [propose(site, "match", "t-wire", "e-wire", day=date(2026, 11, 9)), propose(site, "write_off", FEE)]
    before = all_that_is_kept(site)
    preview = preview_approval(site.home, "acme", numbers)
    assert all_that_is_kept(site) == before

    for number in numbers:
        propose(site, "approve", str(number), by="approver")
    reconcile(site.home, "acme")
    restated = Restatements(History.open(site.home, "acme")).of_day
    happened = [(day, each[-1].moves, each[-1].break_moves(50)) for day, each in reversed(restated.items()) if each]
    assert [(each.day, each.moves, each.breaks) for each in preview.days] == happened
    assert (preview.days_moved, preview.first_moved) == (2, date(2026, 11, 9))
    assert ("program funds in USD", "0.00", "-3.00", "-3.00") in preview.days[0].moves


def test_an_approver_sees_who_asked_why_and_what_would_move_and_the_figures_are_then_pending(site):
    number, approver = propose(site, "write_off", FEE, reason="The bank's monthly fee"), site.client("approver")
    assert "The bank's monthly fee" in text_of(approver.get("/approvals"))
    assert "pending" not in text_of(approver.get(DAY))
    page = review(approver, number)
    assert "Asked by analyst" in text_of(page)
    assert "Program funds in USD 0.00 -3.00 -3.00" in text_of(page)

    assert "Decision 1 is approved" in text_of(answer(approver, page))
    assert "The figures of acme are pending" in text_of(approver.get(DAY))
    reconcile(site.home, "acme")
    page = approver.get(DAY)
    assert "pending" not in text_of(page)
    assert "Program funds -3.00" in text_of(page)


def test_nobody_approves_their_own_and_an_analyst_can_only_take_their_own_back(site):
    mine, theirs = propose(site, "write_off", FEE, by="approver"), propose(site, "write_off", ALONE)
    analyst, approver = site.client("analyst"), site.client("approver")
    page = review(approver, mine)
    assert 'value="approve"' not in page.text
    assert answer(approver, page).status_code == 403
    assert answer(analyst, page).status_code == answer(analyst, page, "revoke", "No").status_code == 403
    page = review(analyst, theirs)
    assert answer(analyst, page, "revoke").status_code == 422
    assert "taken back" in text_of(answer(analyst, page, "revoke", "A slip"))
    assert statuses(site) == {mine: "pending", theirs: "revoked", 3: "in_force"}


def test_in_bulk_each_has_its_own_result_and_the_trial_leaves_out_ones_own(site):
    propose(site, "write_off", FEE, by="approver"), propose(site, "write_off", ALONE)
    approver = site.client("approver")
    page = approver.get("/programs/acme/approvals?every=true")
    assert "Program funds in USD 0.00 31.00" in text_of(page)
    both = {"action": "approve", "decision": [1, 2], "seen": value_of(page, "seen")}
    results = text_of(approver.post("/programs/acme/approvals", data=both))
    assert "1 of 2 decisions approved" in results
    assert "Not approved Decision 1 is your own" in results
    assert statuses(site) == {1: "pending", 2: "in_force"}


def test_refusing_in_bulk_does_not_take_back_ones_own(site):
    mine, theirs = propose(site, "write_off", FEE, by="approver"), propose(site, "write_off", ALONE)
    approver = site.client("approver")
    page = review(approver, mine, theirs)
    assert "Your own, so it is left out below" in text_of(page)
    answer(approver, page, "revoke", "Chase it first")
    assert (statuses(site)[mine], statuses(site)[theirs]) == ("pending", "revoked")


def test_the_days_to_sign_are_not_green_while_their_figures_are_pending(tmp_path):
    story = Story(tmp_path).run(2)
    Casework(story.home).close("acme", "analyst", november(2), "Checked")
    add_user(story.home, OPERATOR, "approver", "approver", [], password=PASSWORD)
    with Site(tmp_path) as site:
        assert "chip good" in review(site.client("approver"), 1).text
        story.configure("window_days = 9")
        page = review(site.client("approver"), 1)
    assert ("The days that would be signed" in page.text, "chip good" in page.text) == (True, False)


def test_a_review_goes_stale_with_another_approval_or_a_file_and_not_with_a_proposal_or_a_run(site):
    first, approver = propose(site, "write_off", FEE), site.client("approver")
    page = review(approver, first)
    second = propose(site, "write_off", ALONE)
    propose(site, "note", FEE)
    assert value_of(review(approver, first), "seen") == value_of(page, "seen")

    propose(site, "approve", str(second), by="admin")
    assert answer(approver, page).status_code == 409
    page = review(approver, first)
    reconcile(site.home, "acme")
    assert value_of(review(approver, first), "seen") == value_of(page, "seen")

    (site.path / "landing/acme/transactions/late_20261110.csv").write_text("not, a, file")
    reconcile(site.home, "acme")
    assert answer(approver, page).status_code == 409
    assert statuses(site)[first] == "pending"


def test_the_trial_says_when_a_decision_no_longer_fits(site):
    number = propose(site, "write_off", ALONE)
    cleared = "record_id,network,amount,currency,card_id,transaction_date\nr-late,visa,-31.00,USD,c1,2026-11-02\n"
    (site.path / "landing/acme/network/network_20261103_v2.csv").write_text(cleared)
    reconcile(site.home, "acme")
    page = review(site.client("approver"), number)
    assert "Decision 1 cannot be approved" in text_of(page)
    assert re.findall(r'name="action" value="(\w+)"', page.text) == ["revoke"]


def test_days_are_signed_by_two_and_a_later_change_is_held_until_two_let_it_in(site):
    analyst, approver = site.client("analyst"), site.client("approver")

    def send(address, page, **form):
        return analyst.post(address, data={"seen": value_of(page, "seen"), "reason": "Checked"} | form)

    stale = analyst.get(SIGN_OFF)
    assert "waits for a second person" in text_of(send(SIGN_OFF, stale, through="2026-11-10"))
    page = review(approver, 1)
    assert "The days that would be signed" in text_of(page)
    answer(approver, page)
    assert "Through 2026-11-10" in text_of(analyst.get("/"))

    page = review(approver, propose(site, "write_off", FEE))
    assert "Signed days stay as they are" in text_of(page)
    assert "No figure, status or break would move" in text_of(page)
    answer(approver, page)
    reconcile(site.home, "acme")
    page = analyst.get(SIGN_OFF)
    assert "Program funds in USD 0.00 -3.00" in text_of(page)
    assert send(f"{SIGN_OFF}/held", stale, action="let_in", change="decision/3").status_code == 409
    assert send(SIGN_OFF, stale, through="2026-11-10").status_code == 409
    assert send(f"{SIGN_OFF}/held", page, action="turn_down").status_code == 422
    send(f"{SIGN_OFF}/held", page, action="let_in", change="decision/3")

    page = review(approver, 5)
    assert "Program funds in USD 0.00 -3.00" in text_of(page)
    answer(approver, page)
    reconcile(site.home, "acme")
    assert "Signed anew" in text_of(analyst.get(SIGN_OFF))
    assert "Program funds -3.00" in text_of(analyst.get(DAY))
