"""Closed days change only when two people say so."""

import json
import sqlite3
from contextlib import closing

import pytest

from recon_assets.casework import closing as closing_days
from recon_assets.pipeline import held, plan, runner, undated, versions, walk
from recon_assets.pipeline.runner import lock_program
from recon_assets.review.verify.pack import hash_files, list_hashes
from recon_assets.storage import closed_days
from tests.commands import Commands
from tests.record.conftest import copy_of
from tests.stories import november

HELD = "CLOSED_PERIOD_CHANGE"


def days(books, last):
    return {day: entry for day, entry in books.head.days.items() if day <= november(last)}


def upgrade(monkeypatch):
    for module in (plan, runner, versions, held, undated, closing_days):
        monkeypatch.setattr(module, "ENGINE_VERSION", 99)


def worked_on(books):
    """The days for which a run computes anything."""
    messages = []
    with lock_program(books.home, "acme", progress=messages.append) as writer:
        writer.take_in()
        writer.update(writer.plan())
    return sorted({message[-2:] for message in messages if " for " in message})


def test_a_name_before_the_subcommand_is_refused_and_not_passed_over(story):
    refusal = Commands(story.path)("close", "--as", "analyst", "recheck", "--reason", "Upgraded.", status=2)

    assert "Give the options after `recheck`" in refusal.stderr


def test_closing_takes_a_second_person_and_restates_nothing(books):
    before, versions = books.head.days, books.versions()

    said = books.tieout("close", "--through", november(3), "--reason", "Month end.", "--as", "analyst").stderr
    assert "close 2026-11-02 to 2026-11-03 (days reconciled: " in said
    assert "OWN_DECISION" in books.tieout("decide", "approve", 1, "--as", "Analyst", status=2).stderr
    assert books.status.closed_through is None
    books.approve(1)

    assert worked_on(books) == []
    assert (books.head.days, books.versions(), books.news()) == (before, versions, [])
    [close] = books.status.signings
    assert (close.through, close.made_by, close.approved_by) == (november(3), "analyst", "approver")
    assert close.signature in said and close.signature in books.tieout("verify").stdout
    assert "DAY_CLOSED" in books.refusal("close", "--through", november(3))
    assert "DAY_NOT_RECONCILED" in books.refusal("close", "--through", november(5))


def test_only_the_figures_that_were_seen_can_be_signed(books):
    number = books.propose("close", "--through", november(3))
    books.correct()
    assert "RUN_NEEDED" in books.refusal("close", "--through", november(3))

    books.run()

    assert "2026-11-03 has been restated since" in books.approve(number, status=2)


def test_a_correction_is_held_until_two_people_let_it_in(books, tmp_path):
    never_closed = copy_of(books, tmp_path / "open")
    never_closed.correct()
    books.close(4)  # No open day is left to carry the break.
    before = books.head.days
    books.correct()

    assert books.run().head.days == before
    assert "USD in_breaks from -1.00 to 0.00" in books.cause(HELD)
    assert [(event["type"], event["data"]["code"]) for event in books.news() if "code" in event["data"]] == [
        ("break.opened", HELD)
    ]
    files = books.tieout.rows("files", "--date", november(3))
    assert [row["status"] for row in files if row["kind"] == "network"] == ["in_force", "held"]
    assert "2026-11-03: USD" in books.tieout("close", "status").stdout
    assert "cannot be accepted" in books.refusal("decide", "accept", november(4), "--until", november(9))

    number = books.propose("close", "let-in")
    assert books.run().head.days == before
    books.approve(number)
    books.tieout("verify")

    assert books.run().head.days == never_closed.run().head.days
    assert HELD not in books.codes() and books.status.closed_through == november(4)
    restated = books.restated()
    assert [each["business_date"] for each in restated] == ["2026-11-03", "2026-11-04"]
    assert {"name": "in_breaks", "currency": "USD", "before": "-1.00", "after": "0.00"} in restated[0]["changes"]
    assert {"name": "card", "currency": None, "before": "failed", "after": "passed"} in restated[0]["changes"]
    anew = f"restated the closed days 2026-11-03 to 2026-11-04, with signature {books.status.signings[1].signature}"
    assert anew in books.tieout("verify").stdout
    assert "ACTION_NOT_ALLOWED" in books.refusal("decide", "revoke", number)


def test_what_is_turned_down_stays_out_and_the_next_change_is_held_afresh(closed):
    before = closed.head.days
    closed.correct()
    closed.write("transactions", 2, [{**closed.rows["transactions", 2][0], "transaction_id": "t9"}], "_late")
    closed.run().agree("close", "turn-down", "network/2026-11-03")
    assert "RUN_NEEDED" in closed.refusal("close", "let-in")

    assert [change.name for change in closed.run().status.held.pending] == ["transactions/2026-11-02"]
    assert closed.head.days == before
    closed.agree("close", "let-in")

    assert closed.run().codes() >= {"AMOUNT_MISMATCH", "BALANCE_MISMATCH"} and HELD not in closed.codes()
    assert "NOTHING_HELD" in closed.refusal("close", "let-in")
    closed.correct("_v2", "-30.50")
    assert HELD in closed.run().codes()


def test_an_approver_lets_in_only_what_was_proposed(closed):
    closed.correct()
    number = closed.run().propose("close", "let-in")
    closed.correct("_v2", "-3000.00")
    closed.run()

    assert "RECORD_CHANGED" in closed.approve(number, status=2)


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda books: books.agree("decide", "write-off", "t2", "--date", november(3)), "decision/3"),
        (lambda books: books.agree("files", "withdraw", "network_20261103.csv"), "network/2026-11-03"),
        (lambda books: books.configure("window_days = 0"), "setting/window_days"),
        (lambda books: books.configure('opening_program_funds = { USD = "5" }'), "setting/opening_program_funds"),
        (
            lambda books: books.write("balances", 1, [{"balance_id": "b1", "currency": "USD", "balance": 1}]),
            "balances/2026-11-01",
        ),
    ],
)
def test_every_kind_of_change_is_held_and_when_let_in_gives_what_open_days_would(closed, change, name):
    before = days(closed, 3)
    change(closed)

    assert days(closed.run(), 3) == before
    assert HELD in closed.codes() and [each.name for each in closed.status.held.pending] == [name]
    assert len(closed.tieout.rows("decide", "list", "--status", "held")) == name.startswith("decision")

    closed.agree("close", "let-in")
    let_in = closed.run().export("fbo").rows()
    assert days(closed, 3) != before and closed.status.held.changes == []
    closed.tieout("verify")
    closed.agree("decide", "revoke", 1)
    assert (closed.run().export("fbo").rows(), closed.status.closed_through) == (let_in, None)


def test_revoking_a_signed_decision_is_held_too(books):
    number = books.agree("decide", "write-off", "t2", "--date", november(3))
    books.run().close(3)
    books.agree("decide", "revoke", number)

    assert "would no longer apply" in books.run().cause(HELD)
    assert books.breaks(status="written_off")


def test_what_alters_no_closed_day_opens_no_break(closed):
    before, path = days(closed, 3), closed.file("network", 3)
    path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n"))
    closed.file("transactions", 3, "_copy").write_bytes(closed.file("transactions", 3).read_bytes())
    closed.configure("holidays = [2026-12-24]")

    assert HELD not in closed.run().codes()
    assert (days(closed, 3), closed.restated()) == (before, [])


def test_an_upgrade_computes_only_open_days_and_a_recheck_holds_what_it_would_move(closed, monkeypatch):
    before = days(closed, 3)
    upgrade(monkeypatch)
    # This engine makes a break of an item on the day after its own.
    original = walk.Day
    monkeypatch.setattr(
        walk,
        "Day",
        lambda program, day, settings, *rest: original(
            program, day, settings.model_copy(update={"window_days": 0}), *rest
        ),
    )

    assert worked_on(closed) == ["04"]
    assert closed.matches()["r1 t1"] == "arn"  # An item that was open when its day closed.
    assert (days(closed, 3), HELD in closed.codes()) == (before, False)
    closed.tieout("verify")

    closed.propose("close", "recheck")
    assert "Version 99 of the engine" in closed.run().cause(HELD)
    assert days(closed, 3) == before
    closed.agree("close", "let-in")
    assert closed.run().open_items(3)["t1"] == "break"
    assert closed.status.older_engines == []


def test_an_upgrade_that_moves_nothing_sends_nothing(books, monkeypatch):
    upgrade(monkeypatch)

    assert (worked_on(books), books.news()) == (["01", "02", "03", "04"], [])


def test_days_closed_while_a_run_works_are_not_restated_by_it(books):
    before, number = days(books, 3), books.propose("close", "--through", november(3))
    books.correct()
    with lock_program(books.home, "acme") as writer:
        writer.take_in()
        stale = writer.plan()
        books.approve(number)
        writer.update(stale)

    assert (days(books, 3), HELD in books.codes()) == (before, True)
    books.tieout("verify")


def test_days_reopen_last_first_and_the_start_date_cannot_move(closed):
    closed.close(4)
    assert "Revoke decision 3 first" in closed.refusal("decide", "revoke", 1)
    number = closed.propose("decide", "revoke", 3)
    assert closed.status.closed_through == november(4)
    closed.approve(number)
    assert closed.status.closed_through == november(3)

    settings = closed.path / "tieout.toml"
    settings.write_text(settings.read_text().replace("11-02", "11-04"))
    assert "start_date cannot change" in closed.tieout("run", status=2).stderr


def test_the_pack_has_the_signatures_and_verify_checks_them(closed, tmp_path):
    pack = tmp_path / "pack"
    closed.tieout("audit", "--program", "acme", "--output", pack)
    signatures = json.loads((pack / "signatures.json").read_text())
    assert [(each["day"], each["signed"]["proof"]["USD"]["in_breaks"]) for each in signatures] == [
        ("2026-11-02", "0.00"),
        ("2026-11-03", "-1.00"),
    ]
    assert closed.status.signings[0].signature in closed.tieout("verify", pack).stdout

    def fails_after_rehashing():
        (pack / "SHA256SUMS").write_bytes(list_hashes(hash_files(pack)))
        return closed.tieout("verify", pack, status=1).stdout

    manifest = json.loads((pack / "pack.json").read_text())
    manifest["days"]["2026-11-03"]["tables"]["breaks"] = manifest["days"]["2026-11-02"]["tables"].get("breaks", [])
    (pack / "pack.json").write_text(json.dumps(manifest))
    assert "2026-11-03: breaks are not the tables that were signed" in fails_after_rehashing()
    signatures[0]["signed"]["proof"]["USD"]["in_breaks"] = "1.00"
    (pack / "signatures.json").write_text(json.dumps(signatures))
    assert "2026-11-02: the record that was signed is gone or has been changed" in fails_after_rehashing()
    (pack / "signatures.json").unlink()
    assert "2026-11-03: the record that was signed is gone" in fails_after_rehashing()


def test_an_edit_of_what_was_signed_fails_verification_and_stops_runs(closed, monkeypatch):
    with closing(sqlite3.connect(closed.path / "state/tieout.db")) as database, database:
        database.execute("""update signed_days set content = replace(content, '"-1.00"', '"0.00"')""")
    monkeypatch.setattr(closed_days, "_checked", {})

    assert "2026-11-03: the record that was signed" in closed.tieout("verify", status=1).stdout
    assert "is not what was signed" in closed.tieout("run", status=1).stderr
