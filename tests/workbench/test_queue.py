"""The queue, a break's page and the match page, used as a browser without JavaScript would."""

import csv
import io
import re
from contextlib import closing

import polars as pl
import pytest
from bs4 import BeautifulSoup

from recon_assets.casework.comments import add_comment, awaiting_answer
from recon_assets.casework.service import Casework
from recon_assets.casework.typed_text import mask_search
from recon_assets.formats.cards import mask
from recon_assets.pipeline import reconcile
from tests.stories import Story
from tests.workbench.reading import ALONE, FEE, links_of, propose, text_of
from tests.workbench.sites import OPERATOR, PASSWORD, Site
from workbench.access.users import add_user
from workbench.filters import break_link
from workbench.index import freshness
from workbench.index.layout import connect, index_file
from workbench.queue import bulk

SHORT = "acme:AMOUNT_MISMATCH:t-short"
WIRE = "acme:TRANSFER_NOT_SETTLED:t-wire:USD"
CARD = "4111111111111111"


def soup_of(page):
    return BeautifulSoup(page.text, "html.parser")


def press(client, page, label, files=None, tick=(), **typed):
    """Sends the form of the first button that starts with this, after ticking the boxes that name these ids."""
    button = next(each for each in soup_of(page).select("main button") if each.text.startswith(label))
    form, data = button.find_parent("form"), {}
    for field in (*form.select("input[name]:not([type=file])"), button):
        is_ticked = field.has_attr("checked") or field.get("aria-label", "").removeprefix("Tick ") in tick
        if field.get("name") and (field.get("type") != "checkbox" or is_ticked):
            data.setdefault(field["name"], []).append(field.get("value", ""))
    return client.post(button.get("formaction") or form["action"], data=data | typed, files=files)


def subjects(page):
    return [each.text.split()[-1] for each in soup_of(page).select("[data-open] small")]


def log_of(site):
    return Casework(site.home).decisions("acme")["decision", "status"].rows()


def correct_the_posting(site, old, new):
    file = site.path / "landing/acme/transactions/transactions_20261102.csv"
    file.write_text(file.read_text().replace(old, new))
    reconcile(site.home, "acme")


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ("code=BANK_ENTRY_UNMATCHED&sort=largest", ["e-wire", "e-fee"]),
        ("min_amount=40&max_amount=149.00&sort=smallest&code=", ["r-alone", "e-wire"]),
        ("q=monthly+fee", ["e-fee"]),
        ("age=4-7&code=POSTED_NOT_SETTLED", ["t-alone"]),
        ("age=0-3&code=POSTED_NOT_SETTLED", []),
        ("assignee=me", []),
    ],
)
def test_the_filters_in_the_address_choose_the_rows(shared_site, filters, found):
    page = shared_site.client("viewer").get(f"/queue?program=acme&{filters}")

    assert [subject for subject in subjects(page) if subject != "USD"] == found
    assert found or "No break passes these filters" in text_of(page)


@pytest.mark.parametrize("filters", ["min_amount=1,50", "age=old", "code=NONE", "sort=x", "after=x"])
def test_a_filter_that_makes_no_sense_is_named_above_the_form(shared_site, filters):
    page = shared_site.client("viewer").get(f"/queue?{filters}")

    assert page.status_code == 422
    assert soup_of(page).select("[role=alert]")
    assert soup_of(page).select("form[role=search]")


def test_a_saved_view_is_its_owners_alone(site):
    analyst = site.client("analyst")
    page = press(analyst, analyst.get("/queue?q=fee&sort=largest"), "Save view", name="Fees")

    assert soup_of(analyst.get("/queue")).find("a", string="Fees")["href"] == "/queue?q=fee&sort=largest"
    assert "Fees" not in text_of(site.client("approver").get("/queue"))
    assert "Fees" not in text_of(press(analyst, page, "Remove this view"))


def test_each_ticked_break_has_its_own_result_and_all_can_be_undone(site):
    analyst = site.client("analyst")
    page = analyst.get("/queue?program=acme")
    correct_the_posting(site, "-31.00", "-310.00")

    ticks = [ALONE, SHORT, "acme:FBO_MISMATCH:USD", FEE]
    result = press(analyst, page, "Apply", tick=ticks, action="write_off", reason="Small")

    assert "2 recorded, 2 refused" in text_of(result)
    assert "It has changed since you saw it: it is now open at 310.00 USD." in text_of(result)
    assert text_of(analyst.get("/queue")).count("Write-off proposed") == 2
    assert "2 recorded" in text_of(press(analyst, result, "Undo 2", reason="A slip"))
    assert [status for _, status in log_of(site)] == ["revoked", "revoked", "in_force", "in_force"]


def test_the_whole_filter_is_confirmed_first_and_refused_if_it_has_changed_or_is_too_large(site, monkeypatch):
    analyst = site.client("analyst")
    page = analyst.get("/queue?code=BANK_ENTRY_UNMATCHED")
    asked = press(analyst, page, "Apply", action="assign", scope="filter")
    propose(site, "assign", FEE, assignee="approver")

    again = press(analyst, asked, "Confirm for 4 breaks")
    assert (again.status_code, len(log_of(site))) == (409, 1)
    assert "4 recorded" in text_of(press(analyst, again, "Confirm for 4 breaks"))
    assert len(subjects(analyst.get("/queue?assignee=me"))) == 4

    monkeypatch.setattr(bulk, "MAX_BREAKS", 3)
    assert "at most 3 breaks" in text_of(press(analyst, page, "Apply", action="note", scope="filter", reason="x"))


def test_an_exported_sheet_is_filled_in_and_handed_back_unless_it_has_gone_stale(site):
    analyst = site.client("analyst")
    rows = list(csv.DictReader(io.StringIO(analyst.get("/queue/export?program=acme&q=alone").text)))
    assert (rows[0]["break_id"], rows[0]["amount"]) == (ALONE, "31.00")
    correct_the_posting(site, "-31.00", "-310.00")

    def hand_back(rows):
        writer = csv.DictWriter(sheet := io.StringIO(), list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(row | {"action": "Write off", "reason": "Small"} for row in rows)
        return press(analyst, analyst.get("/queue/import"), "Import", files={"sheet": ("Book 1.csv", sheet.getvalue())})

    assert f"Line 2 {ALONE} has changed since you saw it" in text_of(hand_back(rows))
    assert log_of(site) == []
    assert "1 recorded" in text_of(hand_back(rows[1:]))


def test_a_break_shows_both_sides_with_what_differs_and_each_rows_file_and_line(shared_site):
    viewer = shared_site.client("viewer")
    page = viewer.get(break_link(SHORT))

    assert [mark.text for mark in soup_of(page).select("mark")] == ["-20.00 USD", "-25.00 USD"]
    posting, record = links_of(page, "/files/rows")
    assert "transactions_20261102.csv&line=3" in posting
    assert "r-short" in text_of(viewer.get(record))
    assert not soup_of(page).select("main form[action^='/breaks']")


def test_every_kind_of_break_has_a_page_and_leads_on_to_the_next(shared_site):
    analyst = shared_site.client("analyst")
    listed = analyst.get("/queue?program=acme&status=all&sort=largest")
    first, *rest = links_of(listed, "/breaks/")
    followed, page = [], analyst.get(first)
    while following := soup_of(page).select("a[rel=next]"):
        followed.append(following[0]["href"])
        page = analyst.get(followed[-1])

    assert followed == rest
    assert analyst.get("/breaks/acme:NONE:x").status_code == 404


def test_a_suggestion_is_taken_in_one_step_and_stays_on_the_timeline_once_the_break_is_resolved(site):
    analyst = site.client("analyst")

    proposed = press(analyst, analyst.get(break_link(WIRE)), "Propose match")
    assert "leaving an AMOUNT_MISMATCH of -1.00 USD" in text_of(proposed)
    assert "Propose match" not in text_of(proposed)
    propose(site, "approve", "1", by="approver")
    reconcile(site.home, "acme")

    (left_over,) = links_of(analyst.get("/queue?program=acme&q=e-wire"), "/breaks/")
    for page in (analyst.get(break_link(WIRE)), analyst.get(left_over)):
        assert "Match bank e-wire 149.00 USD, ledger t-wire 150.00 USD" in text_of(page)
        assert "Approved by approver" in text_of(page)
    assert "Undoing proposed by analyst" in text_of(press(analyst, page, "Undo it", reason="Not the same"))


def test_the_pages_record_each_decision_of_the_command_line(site):
    analyst = site.client("analyst")
    for address, button, typed in (
        (break_link(ALONE), "Assign", {}),
        (break_link(ALONE), "Accept", {"until": "2026-11-20"}),
        (break_link(FEE), "Propose to classify", {"effective_date": "2026-11-09"}),
        (break_link(SHORT), "Propose to unmatch", {}),
        ("/programs/acme/match", "Propose to classify", {"tick": ["e-wire"]}),
        ("/programs/acme/match", "Propose to unmatch", {"name": "r-matched"}),
    ):
        press(analyst, analyst.get(address), button, reason="A reason", **typed)

    assert Casework(site.home).decisions("acme")["decision", "effective_date"].rows() == [
        (f"assign {ALONE} to analyst", "2026-11-10"),
        (f"accept {ALONE} (31.00 USD) until 2026-11-20", "2026-11-10"),
        ("classify bank e-fee -3.00 USD as program funds", "2026-11-09"),
        ("unmatch ledger t-short -20.00 USD, network r-short -25.00 USD", "2026-11-10"),
        ("classify bank e-wire 149.00 USD as program funds", "2026-11-10"),
        ("unmatch ledger t-matched -10.00 USD, network r-matched -10.00 USD", "2026-11-10"),
    ]


def test_a_stale_page_is_refused_and_shows_the_break_as_it_is_with_the_reason_kept(site):
    analyst = site.client("analyst")
    page = analyst.get(break_link(ALONE))
    correct_the_posting(site, "-31.00", "-310.00")

    refused = press(analyst, page, "Propose to write off 31.00", reason="Too small to chase")

    assert (refused.status_code, log_of(site)) == (409, [])
    assert "Too small to chase" in text_of(refused)
    assert "Propose to write off 310.00 USD" in text_of(refused)


def test_a_contest_shows_in_the_queue_until_it_is_answered(site):
    analyst = site.client("analyst")
    add_comment(site.home.database, "acme", ALONE, kind="contest", author="partner", text="It did settle.")
    add_comment(site.home.database, "acme", FEE, kind="comment", author="partner", text="What is this?")
    assert subjects(analyst.get("/queue?partner=contested")) == ["t-alone"]

    page = press(analyst, analyst.get(break_link(ALONE)), "Send to the partner", reason="On which day?")

    assert text_of(page).index("It did settle.") < text_of(page).index("On which day?")
    assert subjects(analyst.get("/queue?partner=waiting")) == ["e-fee"]
    assert list(awaiting_answer(site.home.database, "acme")) == [FEE]


def test_what_was_said_about_a_break_outlives_a_correction_that_erases_it(site):
    analyst = site.client("analyst")
    propose(site, "note", ALONE, reason="Asked the processor")
    add_comment(site.home.database, "acme", ALONE, kind="comment", author="partner", text="We resent the file.")
    correct_the_posting(site, "t-alone", "t-renamed")

    (address,) = links_of(analyst.get("/queue?partner=waiting"), "/breaks/")
    page = press(analyst, analyst.get(address), "Send to the partner", reason="Thank you.")

    assert all(text in text_of(page) for text in ("This break is gone", "Asked the processor", "Thank you."))
    assert awaiting_answer(site.home.database, "acme") == {}


def test_no_page_has_sqlite_read_a_whole_table(shared_site, monkeypatch):
    """Speed is for the benchmark. This finds the usual cause of losing it."""
    analyst, statements = shared_site.client("analyst"), set()
    analyst.get("/queue")

    def traced(file):
        (connection := connect(file)).set_trace_callback(statements.add)
        return connection

    monkeypatch.setattr(freshness, "connect", traced)
    for address in ("/queue?age=1-", "/queue?q=fee", "/queue?min_amount=5", break_link(WIRE), "/programs/acme/match"):
        assert analyst.get(address).status_code == 200

    with closing(connect(index_file(shared_site.home, "acme"))) as index:
        queries = (text for text in statements if text.startswith("select"))
        steps = {step["detail"] for query in queries for step in index.execute(f"explain query plan {query}")}
    assert any("breaks_by_age" in step for step in steps)
    assert not [
        step for step in steps if re.match(r"SCAN (breaks|items|suggest\w+)( |$)|SEARCH breaks .*\(status=\?\)", step)
    ]


def test_a_match_is_proposed_only_at_a_difference_that_the_person_has_seen(site):
    analyst = site.client("analyst")
    page = analyst.get(links_of(analyst.get(break_link(WIRE)), "/match?")[0])
    page = press(analyst, page, "Find", tick=["e-wire"], right_q="monthly")
    assert soup_of(page).select_one("output").text == "-1.00"

    unseen = press(analyst, page, "Propose match", tick=["e-fee"], reason="Less the fee")
    assert (unseen.status_code, soup_of(unseen).select_one("output").text) == (409, "-4.00")
    press(analyst, unseen, "Propose match", reason="Less the fee")

    assert [described.rpartition(" of ")[2] for described, _ in log_of(site)] == ["-4.00 USD"]
    assert "Suggested pairs" not in text_of(analyst.get("/programs/acme/match"))
    assert "Suggested pairs" in text_of(analyst.get("/programs/zenith/match"))


def test_a_break_is_matched_by_hand_although_the_time_in_its_id_passes_for_a_card_number(tmp_path):
    story, posting = Story(tmp_path, "window_days = 0"), "TX-20261102123001"
    assert mask(posting) != posting
    story.post(2, posting, "-31.00")
    add_user(story.run(3).home, OPERATOR, "analyst", "analyst", [], password=PASSWORD)
    with Site(tmp_path) as site:
        analyst = site.client("analyst")
        (address,) = links_of(analyst.get(break_link(f"acme:POSTED_NOT_SETTLED:{posting}")), "/match?")
        page = press(analyst, analyst.get(address), "Find")
    assert (soup_of(page).select_one("output").text, "Back to the break" in page.text) == ("31.00", True)


def test_an_id_with_a_time_in_it_can_be_searched_for(tmp_path):
    story, posting = Story(tmp_path, "window_days = 0"), "TX-20261102123001"
    story.post(2, posting, "-31.00")
    add_user(story.run(3).home, OPERATOR, "analyst", "analyst", [], password=PASSWORD)
    add_user(story.home, OPERATOR, "partner", "partner", ["acme"], password=PASSWORD)
    with Site(tmp_path) as site:
        analyst = site.client("analyst")
        pages = {
            "queue": analyst.get("/queue", params={"q": posting}),
            "part of it": analyst.get("/queue", params={"q": posting[3:]}),
            "match": press(analyst, analyst.get("/programs/acme/match"), "Find", left_q=posting),
            "lines": analyst.get("/programs/acme/days/2026-11-03/lines", params={"figure": "in_breaks", "q": posting}),
            "portal": site.client("partner").get("/portal/breaks", params={"q": posting}),
        }
    for name, page in pages.items():
        assert "31.00" in page.text, name
        assert not re.search(r"(\*|%2A)3001", page.text), name


@pytest.mark.parametrize("written", [CARD, CARD.zfill(23), "TX-4111 11111111 1111", "7 004111-1111-1111-1111 2026"])
def test_a_search_hides_a_card_number_however_it_is_grouped(written):
    assert mask_search(written) == mask(written) != written


def test_a_card_number_that_is_typed_reaches_no_page_address_or_file(site):
    analyst = site.client("analyst")
    note = analyst.get(break_link(ALONE))
    pages = [
        analyst.get("/queue", params={"q": f"card {CARD}", "min_amount": CARD}),
        analyst.get("/programs/acme/match", params={"left_q": CARD}),
        press(analyst, analyst.get("/programs/acme/match"), "Find", right_q=CARD, left_amount=CARD),
        press(analyst, analyst.get("/queue?q=fee"), "Save view", name=CARD),
        press(analyst, note, "Add note", reason=CARD, files={"file": (f"{CARD}.txt", f"Card {CARD}")}),
        press(analyst, note, "Accept", reason=CARD, until=CARD),
        press(analyst, note, "Send to the partner", reason=CARD),
        press(analyst, analyst.get("/queue"), "Apply", action="note", scope="filter", reason=CARD),
    ]

    assert [page.status_code for page in pages] == [422, 200, 422, 200, 200, 422, 200, 200]
    assert not [page.url for page in pages if CARD in page.text + str(page.url)]
    assert not [path for path in site.path.rglob("*") if path.is_file() and CARD.encode() in path.read_bytes()]


HOSTILE = "=1+1 <i x='y'>\"&/../?#% @x"


def test_hostile_text_stays_text_on_an_s3_lake_with_postgres(tmp_path, postgres, bucket, monkeypatch):
    monkeypatch.setenv("TIEOUT_DATABASE_URL", postgres.new_database())
    story = Story(tmp_path / "home", "window_days = 0", top=f'lake = "s3://{bucket}/lake"\nworkbench.catch_up = false')
    story.post(2, HOSTILE, "150.00", "wire", description=HOSTILE, settlement_group_id=f"{HOSTILE}G")
    story.post(2, "second", "50.00", "wire", settlement_group_id=f"{HOSTILE}G")
    story.enter(2, f"{HOSTILE}E", "199.00")
    add_user(story.run(3).home, OPERATOR, "analyst", "analyst", [], password=PASSWORD)
    with Site(story.path) as site:
        analyst = site.client("analyst")
        pages = [analyst.get("/queue", params={"q": HOSTILE, "code": "TRANSFER_NOT_SETTLED"})]
        pages.append(press(analyst, pages[-1], "Save view", name=HOSTILE))
        pages.append(analyst.get(links_of(pages[-1], "/breaks/")[0]))
        pages.append(press(analyst, pages[-1], "Assign", assignee=HOSTILE))
        pages.append(press(analyst, pages[-1], "Add note", reason=HOSTILE, files={"file": ("<i>é'.txt", "<i>")}))
        download = analyst.get(links_of(pages[-1], "/attachments/")[0])
        pages.append(analyst.get(links_of(pages[-1], "/match?")[0]))
        pages.append(
            press(analyst, pages[-1], "Propose match", tick=[f"{HOSTILE}E"], difference="-100", reason=HOSTILE)
        )
        pages.append(analyst.get("/queue", params={"assignee": HOSTILE}))
        sheet = analyst.get("/queue/export", params={"assignee": HOSTILE, "format": "xlsx"})
        text = analyst.get("/queue/export", params={"assignee": HOSTILE}).text

        assert [status for _, status in log_of(site)] == ["in_force", "in_force", "pending"]
    for page in pages:
        assert (page.status_code, HOSTILE in soup_of(page).main.text, soup_of(page).select("i")) == (200, True, [])
    assert (download.content, download.headers["content-type"]) == (b"<i>", "application/octet-stream")
    assert download.headers["content-disposition"] == "attachment; filename*=UTF-8''%3Ci%3E%C3%A9%27.txt"
    assert pl.read_excel(io.BytesIO(sheet.content))["assignee", "note"].rows() == [(HOSTILE, HOSTILE)]
    assert next(csv.DictReader(io.StringIO(text)))["note"] == f"'{HOSTILE}"
