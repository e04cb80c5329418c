"""What holds for every request: hosts, origins, sizes, headers, errors and the log."""

import json

import pytest
import sqlalchemy as sa
from fastapi import FastAPI

from recon_schemas.errors import TieoutError, UsageError
from tests.workbench.forms import is_signed_in, log_in
from tests.workbench.sites import PASSWORD
from workbench.access.pages import account
from workbench.app import MAX_BODY_BYTES, require_guards
from workbench.serving import choose_port, listen

CARD = "4111111111111111"


def test_the_application_does_not_start_with_a_route_that_nobody_guards():
    app = FastAPI()
    app.get("/forgotten")(lambda: None)
    with pytest.raises(TypeError, match="/forgotten"):
        require_guards(app)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"X-CSRF-Token": "0" * 64},
    ],
    ids=str,
)
def test_a_form_from_elsewhere_changes_nothing(shared_site, headers):
    client = shared_site.client("viewer")
    assert client.post("/logout", headers=headers).status_code == 403
    assert is_signed_in(client)


def test_another_site_cannot_sign_a_browser_in(shared_site):
    client = shared_site.client()
    assert client.post("/login", data={"username": "viewer", "password": PASSWORD}).status_code == 403
    client.headers["Origin"] = "https://other.example"
    assert log_in(client, "viewer").status_code == 403


def test_behind_tls_the_public_name_is_answered_and_cookies_are_bound_to_it(site):
    def headers_at(host):
        return site.client(headers={"Host": host}).get("/login")

    assert [headers_at(host).status_code for host in ("localhost:1", "[::1]", "recon.example", "[")] == [
        200,
        200,
        400,
        400,
    ]
    site.configure(url='"https://recon.example"')
    assert headers_at("other.example").status_code == 400

    client = site.client(base_url="https://recon.example", headers={"Origin": "https://recon.example"})
    answer = log_in(client, "viewer")
    assert all(line.startswith("__Host-") and "Secure" in line for line in answer.headers.get_list("set-cookie"))
    assert "max-age" in answer.headers["strict-transport-security"]
    assert is_signed_in(client)


def test_a_mistake_saved_in_the_settings_leaves_the_last_good_ones_in_use(site):
    client = site.client("viewer")
    site.configure(idle_minutes='"soon"')
    assert is_signed_in(client)


def test_pages_and_errors_alike_forbid_frames_foreign_scripts_and_caches(shared_site):
    client = shared_site.client("viewer")
    for path in ("/account", "/nothing", "/admin/log", "/api/v1/nothing"):
        headers = client.get(path).headers
        assert "default-src 'none'; script-src 'self'" in headers["content-security-policy"]
        assert "frame-ancestors 'none'" in headers["content-security-policy"]
        assert (headers["cache-control"], headers["x-content-type-options"]) == ("no-store", "nosniff")


def test_bodies_are_limited_and_a_strangers_is_not_read(shared_site):
    def never_read():
        raise AssertionError("The body was read.")
        yield

    large = {"name": "x" * MAX_BODY_BYTES}
    refused = shared_site.client("admin").post("/admin/users", data=large)
    assert (refused.status_code, "<h1>Too large</h1>" in refused.text) == (413, True)
    assert shared_site.client().post("/login", data={"password": "x" * 20_000}).status_code == 413
    assert shared_site.api().post("/api/v1/comments", json=large).json()["error"]["code"]
    for path in ("/admin/users", "/api/v1/anything", "/static/workbench.css", "/metrics"):
        assert shared_site.client().post(path, content=never_read()).status_code in (401, 404, 405)


@pytest.mark.parametrize(
    ("error", "status"), [(ValueError(f"bad {CARD}"), 500), (sa.exc.OperationalError("", None, OSError(CARD)), 503)]
)
def test_no_card_number_or_secret_reaches_the_log_or_an_error_page(shared_site, monkeypatch, capsys, error, status):
    def fail(*_):
        raise error

    monkeypatch.setattr(account, "list_sessions", fail)
    admin, stranger, key = shared_site.client("admin"), shared_site.client(), shared_site.key()
    answers = [
        admin.get(f"/account?q={CARD}"),
        admin.get(f"/admin/users/{CARD}"),
        admin.get(f"/admin/log?before=x{CARD}"),
        admin.get(f"/{CARD}"),
        admin.post("/admin/users", data={"name": CARD, "role": "viewer"}),
        admin.post("/admin/keys", data={"program": "acme", "label": CARD}),
        admin.post(f"/admin/keys/{key}/revoke"),
        admin.get("/admin/keys"),
        log_in(stranger, CARD, PASSWORD),
        stranger.get("/api/v1/nothing", headers={"Authorization": f"Bearer {key}"}),
        admin.get("/admin/log"),
    ]

    log = capsys.readouterr().err
    lines = [json.loads(line) for line in log.splitlines()]
    assert [answer.status_code for answer in answers[:4]] == [status, 404, 422, 404]
    assert "Traceback" in lines[0]["exception"] and "Traceback" not in answers[0].text
    assert {"route": "/admin/users/{name}", "who": "admin", "status": 404}.items() <= lines[2].items()
    for secret in (CARD, PASSWORD, key, admin.cookies["tieout_session"]):
        assert secret not in log + "".join(answer.text for answer in answers)


def test_a_card_number_in_a_search_is_not_in_the_way_back_to_it(shared_site):
    search = f"/queue?program=acme&q={CARD}"
    signed_out = shared_site.client().get(search)
    refused = shared_site.client("viewer").get("/nothing", headers={"Referer": f"http://127.0.0.1{search}"})
    for page in (signed_out, refused):
        assert "/queue?program=acme&amp;q=" in page.text
        assert CARD not in page.text + str(page.url)


def test_only_staff_are_told_why_tieout_failed(shared_site, monkeypatch):
    def fail(*_):
        raise TieoutError("lake/zenith is damaged.")

    monkeypatch.setattr(account, "list_sessions", fail)
    assert ["zenith" in shared_site.client(name).get("/account").text for name in ("viewer", "partner")] == [
        True,
        False,
    ]


def test_only_a_port_that_nobody_asked_for_gives_way():
    with listen("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        assert choose_port("127.0.0.1", port, besides=0, is_fixed=False) != port
        with pytest.raises(UsageError, match="Cannot listen"):
            choose_port("127.0.0.1", port, besides=0, is_fixed=True)
