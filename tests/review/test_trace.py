import hashlib
import json
import subprocess
import sys

import pytest

from recon_assets.review.trace import sources
from recon_assets.storage import parts
from tests.review.worked import ARN, CARD_NUMBER, MARKUP
from tests.stories import november


def story_of(tieout, id_):
    (story,) = json.loads(tieout("trace", id_, "--json").stdout)["stories"]
    return story


def items_of(match):
    return [item["item_id"] for item in match["items"]]


def why_not(story):
    return {each["item_id"]: " ".join(each["why_not"]) for each in story["open_items"][0]["candidates"]}


def test_a_posting_leads_to_its_line_its_run_and_its_partner(worked):
    story = story_of(worked, "0001")

    (row,), (match,) = story["rows"], story["matches"]
    landed = (worked.path / "landing" / row["file"]).read_bytes()
    assert row["sha256"] == hashlib.sha256(landed).hexdigest()
    assert landed.splitlines()[row["line"] - 1].startswith(b"0001,")
    assert (row["status"], row["layout_version"], row["run_id"]) == ("in_force", "standard/1", "run-1")
    assert (match["rule"], items_of(match)) == ("arn", ["0001", "r1"])
    partner = match["items"][1]["source"]
    assert (partner["file"], partner["line"]) == ("acme/network/network_20261102.csv", 2)


@pytest.mark.parametrize(
    ("id_", "known_as", "items"),
    [
        ("r1", ["record_id"], ["0001", "r1"]),
        (ARN, ["arn"], ["0001", "r1"]),
        ("e1", ["entry_id"], ["e1", "pay1", "pay2"]),
        ("G1", ["settlement_group_id", "reference"], ["e1", "pay1", "pay2"]),
        ("visa/2026-11-02", ["batch"], ["visa3", "visa/2026-11-02"]),
        ("2026-11-03:card:meal", ["match_id"], ["meal", "r3"]),
        ("acme:AMOUNT_MISMATCH:meal", ["break_id"], ["meal", "r3"]),
    ],
)
def test_each_kind_of_id_leads_to_its_match(worked, id_, known_as, items):
    story = story_of(worked, id_)

    assert (story["known_as"], [items_of(match) for match in story["matches"]]) == (known_as, [items])
    assert all(item in worked("trace", id_).stdout for item in items)


def test_an_open_item_has_its_nearest_candidates_and_why_each_failed(worked):
    assert "ARNs differ" in why_not(story_of(worked, "lost"))[MARKUP]
    assert why_not(story_of(worked, "twice"))["r1"] == "It is already in match 2026-11-02:card:0001."
    assert why_not(story_of(worked, "wire"))["e2"] == "The amounts differ by 1.00 USD."


def test_candidates_that_no_rule_reaches_or_that_tie_say_so(story, tieout):
    story.post(2, "early", "-5.00", transaction_date="2026-10-20")
    story.clear(2, "late", "-5.00")
    story.post(2, "w1", "8.00", "wire")
    story.post(2, "w2", "8.00", "wire", balance_id="b2")
    story.enter(2, "one", "8.00")
    story.run(2)

    assert "card_amount_date: 13 days apart, and it allows 1" in why_not(story_of(tieout, "early"))["late"]
    assert ["nothing is guessed" in why for why in why_not(story_of(tieout, "one")).values()][:2] == [True, True]


def test_a_wire_that_came_into_the_operating_account_is_a_candidate_that_says_so(story, tieout):
    story.configure('fbo_accounts = ["1001"]\nbank_accounts = { "4004" = "operating" }')
    story.post(2, "wire", "8.00", "wire")
    lines = [("1001", "opening", None, 2000), ("1001", "closing", None, 2000)]
    lines += [("4004", "opening", None, 0), ("4004", "entry", "astray", 8), ("4004", "closing", None, 8)]
    columns = ("currency", "account", "type", "entry_id", "amount")
    story.land(2).write("fbo", 2, [dict(zip(columns, ("USD", *line), strict=True)) for line in lines])
    story.run()

    assert why_not(story_of(tieout, "wire")) == {
        "astray": "It is in the operating account, which is outside the proof."
    }


def test_candidates_are_judged_by_the_rules_in_force_on_the_newest_day(story, tieout):
    story.configure('[programs.acme.effective.2026-11-03]\nrules = [{ name = "week", keys = ["card_id"], days = 7 }]')
    story.post(2, "early", "-5.00", transaction_date="2026-10-20")
    story.clear(2, "late", "-5.00")
    story.run(3)

    assert why_not(story_of(tieout, "early"))["late"] == "No rule applies (week: 13 days apart, and it allows 7)."


def test_a_match_says_why_and_an_item_shows_its_relatives(story, tieout):
    story.post(2, "buy", "-5.00", auth_code="A1")
    story.clear(2, "r1", "-5.00", auth_code="A1", arn=ARN)
    story.clear(3, "back", "5.00", arn=ARN, type="chargeback")
    story.clear(3, "stranger", "5.00", arn="7" * 23)
    story.run(3)

    told, text = story_of(tieout, "buy"), tieout("trace", "buy").stdout

    (why,) = set(story.export("matches").filter(control="card")["why"])
    assert "authorisation code" in why and told["matches"][0]["why"] == why and why in text
    assert [row["values"]["record_id"] for row in told["relatives"]] == ["back"]
    assert "network back  5.00 USD  chargeback  acme/network/network_20261103.csv, line 2" in text


def test_an_event_leads_to_its_break_decisions_and_deliveries(worked):
    by_record = story_of(worked, "r3")
    opened, resolved = by_record["events"]

    story = story_of(worked, resolved["event_id"])

    assert (opened["type"], resolved["type"]) == ("break.opened", "break.resolved")
    assert [attempt["status"] // 100 for attempt in resolved["deliveries"][0]["attempts"]] == [2]
    assert [(step["date"], step["status"]) for step in story["breaks"][0]["history"]] == [
        ("2026-11-03", "open"),
        ("2026-11-09", "written_off"),
    ]
    assert [(each["action"], each["actor"]) for each in story["decisions"]] == [
        ("write_off", "analyst"),
        ("approve", "approver"),
    ]
    assert story["matches"] == by_record["matches"]
    assert "attempt 1" in worked("trace", resolved["event_id"]).stdout


def test_a_corrected_row_shows_both_versions(worked):
    story = story_of(worked, "fee")

    assert [(row["status"], row["values"]["amount"]) for row in story["rows"]] == [
        ("replaced", "-2.00"),
        ("in_force", "-3.00"),
    ]
    assert [movement["amount"] for movement in story["program_funds"]] == ["3.00"]


def test_a_balance_shows_the_day_it_went_wrong(worked):
    story = story_of(worked, "acme:BALANCE_MISMATCH:b2:USD")

    differences = {day["date"]: day["difference"] for day in story["balance"]}
    assert (differences["2026-11-03"], differences["2026-11-04"]) == ("0.00", "-1.00")
    assert {row["values"]["transaction_id"] for row in story["postings"]} == {"pay1", "pay2", "fee"}
    assert story_of(worked, "b2")["breaks"] == story["breaks"]


def test_every_break_can_be_traced(worked):
    for row in worked.rows("export", "breaks", "--program", "acme"):
        assert f"  {row['break_id']}: " in worked("trace", row["break_id"]).stdout


def test_new_bytes_under_an_old_name_a_resent_row_and_an_entry_without_an_id(story, tieout):
    story.post(2, "t1", "-1.00")
    story.enter(2, "", "4.00")
    story.run(3)
    (row,) = story.rows["transactions", 2]
    story.write("transactions", 2, [row | {"amount": "-2.00"}])
    story.write("transactions", 3, [row | {"amount": "-2.00"}])
    story.run()

    rows = story_of(tieout, "t1")["rows"]

    assert [row["status"] for row in rows] == ["replaced", "in_force", "set_aside"]
    assert len({row["sha256"] for row in rows[:2]}) == 2
    assert [row["line"] for row in story_of(tieout, "2026-11-02/USD/4.00")["rows"]] == [3]


def test_an_item_brought_in_at_the_start_and_a_match_undone(story, tieout):
    carried = {"item_id": "old", "side": "ledger", "item_date": "2026-10-30", "amount": "-5.00", "currency": "USD"}
    story.write("opening_items", 1, [carried | {"arn": ARN}])
    story.clear(2, "r1", "-5.00", arn=ARN)
    story.run(3)
    (match,) = story_of(tieout, "old")["matches"]
    pinned = [[item["side"], item["item_id"], item["item_date"], -500, "USD"] for item in match["items"]]
    entry = story.decide("unmatch", match_id=match["match_id"], items=pinned, effective_date=november(3))
    story.decide("approve", "approver", decision=entry.id)
    story.run()

    told = story_of(tieout, "old")

    assert told["matches"][0]["undone_on"] == "2026-11-03"
    assert told["open_items"][0]["source"]["kind"] == "opening_items"
    assert "unmatched by hand" in why_not(told)["r1"]
    assert len(told["decisions"]) == 2
    tieout("verify")


def test_a_batch_that_is_funded_in_one_currency_and_open_in_another(story, tieout):
    story.clear(2, "r1", "-5.00")
    story.land(3).write("network", 2, [story.rows["network", 2][0] | {"record_id": "r2", "currency": "EUR"}], "_eur")
    story.run()

    told = story_of(tieout, "visa/2026-11-02")

    assert [match["match_id"] for match in told["matches"]] == ["2026-11-03:settlement:visa/2026-11-02:USD"]
    assert [item["currency"] for item in told["open_items"]] == ["EUR"]


def test_a_later_posting_that_settles_a_difference_is_part_of_the_match(story, tieout):
    story.post(2, "meal", "-30.00", arn=ARN)
    story.clear(2, "r1", "-31.00", arn=ARN)
    story.post(4, "tip", "-1.00", arn=ARN)
    story.run(5)

    for id_ in ("meal", "tip"):
        told = story_of(tieout, id_)
        assert [items_of(match) for match in told["matches"]] == [["meal", "tip", "r1"]]
        assert [each["status"] for each in told["breaks"]] == ["resolved"]


def test_ruling_out_large_parts_changes_no_story(copied, monkeypatch):
    ids = ("0001", "fee", ARN, "b2", "G1")
    plain = [story_of(copied, id_) for id_ in ids]
    monkeypatch.setattr(sources, "_LARGE_ROWS", 1)
    monkeypatch.setattr(parts, "_SMALL_ROWS", 1)

    assert [story_of(copied, id_) for id_ in ids] == plain


def test_all_programs_are_searched_unless_one_is_named(copied):
    with (copied.path / "tieout.toml").open("a") as settings:
        settings.write("[programs.idle]\nstart_date = 2026-11-02\n")

    assert story_of(copied, "lost")["program"] == "acme"
    assert "Nothing in idle" in copied("trace", "lost", "--program", "idle", status=1).stderr
    assert "No program" in copied("trace", "lost", "--program", "nope", status=2).stderr


@pytest.mark.parametrize("words", [[CARD_NUMBER], ["4111", "1111", "1111", "1111"], ["1"], ["acme:X:1111"], [""]])
def test_an_unknown_id_fails_and_is_not_repeated(worked, words):
    result = worked("trace", *words, status=1)

    assert "Nothing in acme has that id" in result.stderr
    assert "1111" not in result.output and not result.stdout


def test_a_files_text_cannot_drive_the_terminal(worked):
    told = worked("trace", "0001").stdout

    assert "\\x1b[2J" in told and CARD_NUMBER not in told


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["trace", "lost"], {"dagster", "pandera"}),
        (["export", "fbo", "--program", "acme"], {"dagster", "pandera", "sqlalchemy", "xlsxwriter"}),
    ],
)
def test_commands_import_only_what_they_should(worked, arguments, unwanted):
    script = "import sys; from tieout.cli import main; main(standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", script, *arguments, "--home", worked.path]

    imported = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1].split())

    assert "polars" in imported and not imported & unwanted
