"""Files: what came, checking and uploading one, withdrawing one, and declaring a day empty."""

import pytest

from recon_assets.formats.cards import mask
from recon_assets.pipeline import reconcile
from recon_home.home import Home
from tests.workbench.reading import answer, files_taken_in, jobs_in_a_thread, links_of, review, text_of, value_of  # noqa: F401

FILES = "/programs/acme/files"
HEADER = "transaction_id,balance_id,amount,currency,transfer_type\n"
GOOD, BAD = f"{HEADER}t-new,b1,12.50,USD,ach\n", f"{HEADER}t-1,b1,1.00,USD,ach\nt-2,b1,twelve,USD,ach\n"


def send(site, name, content=GOOD, kind="transactions", **form):
    form = {"kind": kind, "reason": "From the partner's email"} | form
    return site.client("analyst").post(f"{FILES}/upload", data=form, files={"file": (name, content)})


def landed(site):
    return {name: site.home.landing.read(name) for name in site.home.landing.names("acme")}


def test_a_check_shows_rows_or_problems_by_line_and_keeps_nothing(shared_site):
    before = landed(shared_site), shared_site.home.lake.names("_store")
    assert "For 2026-11-11 Rows 1 They add up to 12.50 USD" in text_of(send(shared_site, "t_20261111.csv"))
    page = send(shared_site, "t_20261111.csv", BAD, keep=True)
    assert (page.status_code, "3 amount" in text_of(page), "BAD_AMOUNT" in page.text) == (422, True, True)
    assert (landed(shared_site), shared_site.home.lake.names("_store")) == before


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("../../zenith/transactions/t_20261111.csv", GOOD, "Give the file a name"),
        (".t_20261111.csv", GOOD, "Give the file a name"),
        ("<b>_20261111.csv", GOOD, "Give the file a name"),
        ("t_20261111.csv.part", GOOD, "as unfinished"),
        ("4111111111111111_20261111.csv", GOOD, "card number"),
        ("t_20621111.csv", GOOD, "far from the program's other files"),
        ("t.csv", GOOD, "NO_DATE"),
        ("transactions_20261110.csv", HEADER.replace("\n", "\r\n"), "The very same file"),
    ],
)
def test_a_file_that_would_do_no_good_is_refused(shared_site, name, content, said):
    before, page = landed(shared_site), send(shared_site, name, content, keep=True)
    assert (page.status_code, said in text_of(page), "4111111111111111" in page.text) == (422, True, False)
    assert landed(shared_site) == before


def test_an_upload_never_overwrites_and_replaces_a_file_only_when_that_is_agreed(site):
    before, name = landed(site), "transactions_20261110.csv"
    page = send(site, name, keep=True)
    assert f"It takes the place of acme/transactions/{name}" in text_of(page)
    assert "It counts as well as" in text_of(send(site, f"more_{name}", keep=True))
    assert (
        send(site, name, GOOD.replace("12.50", "99.00"), keep=True, agreed=value_of(page, "agreed")).status_code == 422
    )
    assert landed(site) == before

    agreed = {"keep": True, "agreed": value_of(page, "agreed")}
    assert "Give a reason" in text_of(send(site, name, **agreed, reason=" "))
    assert "Decision 1 waits for a second person" in text_of(send(site, name, **agreed))
    assert "Decision 1 uploads a file of that name already" in text_of(send(site, name, **agreed))
    assert "NOT_PERMITTED" in answer(site.client("analyst"), review(site.client("analyst"), 1)).text
    assert landed(site) == before

    approver = site.client("approver")
    page = review(approver, 1)
    assert f"_v2.csv (1 row for 2026-11-10), in place of acme/transactions/{name}" in text_of(page)
    assert ("t-new" in text_of(page), "On 2026-11-10" in text_of(page)) == (True, True)
    assert approver.get(download := links_of(page, "/attachments/")[0]).text == GOOD
    assert landed(site) == before

    page = answer(approver, page)
    assert landed(site) == before | {"acme/transactions/transactions_20261110_v2.csv": GOOD.encode()}
    assert "An upload is approved, and no run has read it" in text_of(page)
    assert ("To take it back, withdraw it" in text_of(page), 'value="revoke"' in page.text) == (True, False)
    assert approver.get(download).status_code == 404
    assert "transactions_20261110_v3.csv" in text_of(send(site, name, GOOD.replace("12.50", "99.00")))


def test_the_trial_of_an_upload_reaches_a_day_that_no_run_has(site):
    send(site, "t_20261111.csv", keep=True)
    assert "On 2026-11-11" in text_of(review(site.client("approver"), 1))


def test_a_rejected_file_shows_its_problems_and_one_person_withdraws_it(site):
    (site.path / "landing/acme/transactions/transactions_20261110_v2.csv").write_text(BAD)
    reconcile(site.home, "acme")
    analyst = site.client("analyst")
    (address,) = links_of(analyst.get(f"{FILES}?status=rejected"), "_v2.csv")
    page = analyst.get(address)
    assert "3 amount" in text_of(page)
    assert ",3,amount" in analyst.get(f"{address}&format=csv").text
    form = {"file": value_of(page, "file"), "sha256": value_of(page, "sha256"), "reason": "Sent in error"}
    assert "Decision 1 is in force" in text_of(analyst.post(f"{FILES}/withdraw", data=form))


def test_a_file_is_exported_although_the_time_in_its_name_passes_for_a_card_number(site):
    site.home.landing.write(name := "acme/transactions/t_20261110123001.csv", GOOD.encode())
    assert mask(name) != name
    reconcile(site.home, "acme")
    viewer = site.client("viewer")
    (export,) = links_of(viewer.get(f"{FILES}/rows", params={"file": name}), "format=csv")
    assert "t-new" in viewer.get(export).text


def test_withdrawing_a_file_that_counts_takes_two_and_is_refused_once_the_file_has_changed(site):
    analyst, name = site.client("analyst"), "acme/balances/balances_20261110.csv"
    form = {"file": name, "sha256": value_of(analyst.get(f"{FILES}/rows?file={name}"), "sha256"), "reason": "Wrong"}
    site.home.landing.write(name, site.home.landing.read(name) + b"b3,USD,0.00\n")
    assert "a run must read first" in text_of(analyst.post(f"{FILES}/withdraw", data=form))
    reconcile(site.home, "acme")
    assert "A newer version has come" in text_of(analyst.post(f"{FILES}/withdraw", data=form))
    form["sha256"] = value_of(analyst.get(f"{FILES}/rows?file={name}"), "sha256")
    assert "waits for a second person" in text_of(analyst.post(f"{FILES}/withdraw", data=form))


def test_a_file_past_its_cutoff_is_missing_before_any_run_and_its_day_can_be_declared_empty(site):
    analyst, approver = site.client("analyst"), site.client("approver")
    listed = f"{FILES}?kind=network&date=2026-11-11&format=csv"
    assert ",missing," in analyst.get(listed).text
    analyst.post(f"{FILES}/empty", data={"kind": "network", "date": "2026-11-11", "reason": "A holiday"})
    assert ",missing," in analyst.get(listed).text
    answer(approver, review(approver, 1))
    assert ",declared_empty," in analyst.get(listed).text


def test_a_bad_statement_in_another_programs_folder_is_not_shown(site):
    settings = site.path / "tieout.toml"
    settings.write_text(settings.read_text().replace("[programs.acme]", '[programs.acme]\nfbo_accounts = ["1001"]'))
    site.home.landing.write(name := "zenith/fbo/fbo_20261112.csv", b"type,amount,currency\nopening,zenith-only,USD\n")
    with Home(site.path) as home:
        reconcile(home, "acme")
    assert site.client("viewer").get(f"{FILES}/rows?file={name}").status_code == 404
