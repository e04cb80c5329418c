"""The partner's jobs in a real browser, and the staff's screen of webhooks."""

import re
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from recon_assets.casework.comments import add_comment
from recon_assets.pipeline import reconcile
from tests.stories import Story
from tests.webhooks.partner import Partner
from tests.workbench.sites import Site, add_users, assert_accessible
from tests.workbench.test_api import CARD, HEADER, SHORT
from tests.workbench.test_api_webhooks import URL, stored
from webhook_assets.announce import announce
from webhook_assets.delivery.endpoints import add_endpoint, update_endpoint
from webhook_assets.delivery.running import deliver_until_idle
from workbench.filters import with_code

HOSTILE = "<img src=x onerror=alert(1)>\"'{{7*7}}"


def test_a_partner_works_a_break_checks_a_file_and_manages_webhooks(site, browser):
    def press(name):
        page.get_by_role("button", name=name, exact=True).first.click()

    def follow(name):
        page.get_by_role("link", name=name).first.click()

    def deliver():
        with ThreadPoolExecutor(1) as thread:  # Playwright has this thread's event loop.
            thread.submit(deliver_until_idle, site.home, quiet=True).result()

    page = site.sign_in(browser, "partner", then="/portal")
    main = page.get_by_role("main")
    assert_accessible(page)
    follow("at different amounts")
    follow("t-short")
    expect(page.get_by_role("row", name="r-short")).to_contain_text("-25.00 USD")
    page.get_by_label("Write to the bank").fill(f"It is a tip.\n{HOSTILE}")
    press("Contest")
    expect(main).to_contain_text("Awaits an answer")
    add_comment(site.home.database, "acme", SHORT, kind="answer", author="analyst", text="Then post the tip.")
    page.reload()
    expect(page.get_by_role("listitem")).to_contain_text([HOSTILE, "Then post the tip."])
    assert_accessible(page)

    follow("Files")
    follow("Check a file")
    for amount, said in (("ten", "BAD_AMOUNT"), ("10.00", "It has 1 row for 2026-11-11")):
        content = f"{HEADER}t1,b1,{amount},USD,ach\n".encode()
        page.get_by_label("File").set_input_files({"name": "t_20261111.csv", "mimeType": "text/csv", "buffer": content})
        press("Check")
        expect(main).to_contain_text(said)
    assert_accessible(page)

    follow("Webhooks")
    page.get_by_label("URL").fill("https://127.0.0.1/hooks")
    press("Add")
    expect(page.get_by_role("alert")).to_contain_text("public internet")
    page.get_by_label("URL").fill(URL)
    press("Add")
    first_secret = page.locator("#secret").inner_text()
    follow("Go to the endpoint")
    page.get_by_text("Rotate the secret").click()
    press("Make a new secret")
    expect(page.locator("#secret")).to_have_text(re.compile(f"^(?!{re.escape(first_secret)})whsec_"))
    follow("Go to the endpoint")

    with Partner() as receiver:
        # Only the bank can aim it at loopback, and this test sends nowhere else.
        update_endpoint(site.home, stored(site).id, url=receiver.url(), allow_private=True)
        receiver.answers["hook"] = 500
        press("Send a test event")
        expect(main).to_contain_text("No attempt has been made yet")
        deliver()
        follow("Refresh")
        expect(page.get_by_role("row", name="Attempt 1")).to_contain_text("Failed")
        receiver.answers["hook"] = 204
        press("Resend")
        expect(main).to_contain_text("Queued 1 event")
        deliver()
    page.reload()
    expect(page.get_by_role("row", name="Attempt 2")).to_contain_text("Delivered")
    assert_accessible(page)

    site.sign_in(page, "admin", then=f"/programs/acme/webhooks/{stored(site).id}")
    expect(main).to_contain_text("HTTP 500")
    page.get_by_text("Change the settings").click()
    assert_accessible(page)


def test_only_staff_allow_a_private_address_and_not_on_a_page_that_has_gone_stale(site):
    endpoint_id = add_endpoint(site.home, "acme", f"{URL}?token=abc", events=["break.*"])["id"]
    admin, partner = site.client("admin"), site.client("partner")
    form = {"events": ["break.opened", "break.updated", "break.resolved"], "allow_private": "true", "revision": 1}

    assert partner.post("/portal/webhooks", data=form | {"url": "http://127.0.0.1/"}).status_code == 403
    assert partner.post(f"/portal/webhooks/{endpoint_id}", data=form).status_code == 403
    partner.post(f"/portal/webhooks/{endpoint_id}", data={"events": form["events"], "concurrency": "3"})
    assert admin.post(f"/programs/acme/webhooks/{endpoint_id}", data=form).status_code == 409
    assert not stored(site).allow_private

    admin.post(f"/programs/acme/webhooks/{endpoint_id}", data=form | {"revision": 2, "concurrency": "3"})

    row = stored(site)
    assert (row.allow_private, row.url, row.events, row.concurrency) == (True, f"{URL}?token=abc", ["break.*"], 3)
    assert "partner.example" not in partner.get(f"/portal/webhooks/{endpoint_id}").text


def test_hostile_text_in_any_field_stays_text(tmp_path):
    story = Story(tmp_path, "window_days = 0\n[programs.zenith]\nstart_date = 2026-11-02")
    story.post(2, f"{HOSTILE}/../?#", "-1.00", description=HOSTILE)
    story.land(3).write("accounts", 3, [{"account_id": "a", "entity_id": "e", "status": HOSTILE}], HOSTILE)
    with Site(tmp_path) as site:
        add_users(site.home)
        reconcile(site.home, "acme")
        endpoint_id = add_endpoint(site.home, "acme", "https://partner.example/<img>\"'")["id"]
        announce(site.home, "acme")
        partner = site.client("partner")
        listed = partner.get("/portal/breaks", params={"code": "POSTED_NOT_SETTLED"})
        (address,) = re.findall(r'href="(/portal/breaks/[^"]+)"', listed.text)
        (found,) = site.api().get("/api/v1/breaks?code=POSTED_NOT_SETTLED").json()["data"]
        checked = {"file": ("t_20261103.csv", f"{HEADER}t1,b1,<img src=x>,USD,ach\n")}

        pages = [
            listed,
            partner.post("/portal/comments", data={"break_id": found["break_id"], "text": HOSTILE}),
            partner.get("/portal/breaks", params={"q": f"{HOSTILE} {CARD}"}),
            partner.post("/portal/check", data={"kind": "transactions"}, files=checked),
            partner.post("/portal/webhooks", data={"url": HOSTILE, "events": "break.opened"}),
            *map(partner.get, (address, "/portal", "/portal/files", "/portal/days/2026-11-03")),
            *map(partner.get, ("/portal/webhooks", f"/portal/webhooks/{endpoint_id}")),
        ]

    for page in pages:
        content = page.text.partition("<main")[2]
        assert ("&lt;img" in content, "<img" in content, CARD in content) == (True, False, False), page.url
    assert with_code("<b> `<i>` `") == "&lt;b&gt; <code>&lt;i&gt;</code> `"
