"""Two programs that use every optional part between them, from their files to what an auditor reads."""

import re

import polars as pl
import pytest

from recon_assets.onboarding.opening import find_opening
from recon_assets.review.history import History
from recon_assets.review.report.pages import day_page
from recon_assets.review.verify.days import check_day
from recon_assets.review.verify.home import with_opening_day
from recon_assets.review.verify.verdict import Verdict
from recon_home.snapshot import Snapshot
from tests.commands import Commands
from tests.stories import Story, november
from tieout.definitions import build

TRACE = "091000010000001"
SETTINGS = """
fbo_accounts = ["1001"]
bank_accounts = { "9001" = "sweep", "4004" = "operating" }
interchange = "separate"
ledger = "credit"
seasoning_days = 1
window_days = 1
opening_program_funds = { USD = "500.00" }
"""


def statement(account, opening, entries=(), currency="USD"):
    rows = [{"type": "entry", "entry_id": id_, "amount": x, "reference": quoted} for id_, x, quoted in entries]
    closing = opening + sum(x for _, x, _ in entries)
    rows = [{"type": "opening", "amount": f"{opening:.2f}"}, *rows, {"type": "closing", "amount": f"{closing:.2f}"}]
    return [row | {"currency": currency, "account": account} for row in rows]


@pytest.fixture(scope="module")
def acme(tmp_path_factory):
    """It starts with 40.00 of non-posted cash, and a debt of 300.00 of which 100.00 is sold."""
    story = Story(tmp_path_factory.mktemp("parts"), SETTINGS)
    story.post(2, "t1", "-86.00", arn="A")
    story.clear(2, "r1", "-86.00", arn="A", interchange="2.40", settlement_amount="-87.00", settlement_currency="USD")
    story.post(3, "p1", "120.00", "ach", trace_number=TRACE)
    story.post(3, "w1", "40.00", "wire")
    usd, cash = {"currency": "USD"}, {"transaction_id": "w1", "amount": "40.00", "currency": "USD"}
    entry = usd | {"entry_id": "n1", "amount": "120.00", "trace_number": TRACE, "batch_id": "B1"}
    back = entry | {"entry_id": "n2", "amount": "-120.00", "type": "return", "return_reason": "R01", "batch_id": "B2"}
    sale = usd | {"balance_id": "b1"}
    for day, balance in enumerate(("-300.00", "-386.00", "-226.00", "-226.00"), 1):
        story.write(
            "balances", day, [usd | {"balance_id": "b1", "balance": balance, "available": balance, "held": "0"}]
        )
        for kind in ("transactions", "network") if day > 1 else ():
            story.write(kind, day, story.rows[kind, day])
    story.write("non_posted", 1, [cash])
    story.write("non_posted", 4, [cash | {"transaction_id": "w2", "amount": "9.99"}])
    story.write("sales", 1, [sale | {"sale_id": "s0", "principal": "100.00", "price": "0"}])
    story.write("sales", 3, [sale | {"sale_id": "s1", "principal": "286.00", "price": "287.48"}])
    story.write("ach", 3, [entry])
    story.write("ach", 4, [back | {"trace_number": "7" * 15, "original_trace_number": TRACE}])
    moves = [("e1", -87, "visa/2026-11-02"), ("e2", -50, "SWEEP"), ("e3", -10, "OPS")]
    others = statement("9001", 0, [("e4", 50, "SWEEP")]) + statement("4004", 7000, [("e5", 10, "OPS")])
    story.write("fbo", 2, statement("1001", 340, moves) + others)
    paid = [("e6", 287.48, "s1"), ("e7", 120, ""), ("e8", 1.10, "INTERCHANGE")]
    story.write("fbo", 3, statement("1001", 193, paid) + statement("9001", 50))
    story.write("fbo", 4, statement("1001", 601.58, [("e9", 9.99, "w2")]) + statement("9001", 50))
    return story.run()


def test_the_proof_has_every_figure_and_the_opening_figures_agree(acme):
    proof = acme.proof()

    assert acme.closes() and acme.breaks() == set()
    assert [proof[name] for name in ("non_posted", "conversion", "receivables_sold", "bank_income")] == [
        "9.99",
        "-1.00",
        "226.00",
        "1.48",
    ]
    assert find_opening(acme.home, "acme").funds == {"USD": 500_00}
    owners = acme.export("ownership")
    assert owners["amount"].str.replace(".", "", literal=True).cast(int).sum() == int(
        proof["fbo_balance"].replace(".", "")
    )


def test_a_pack_of_any_of_its_days_verifies_and_its_report_shows_the_parts(acme, tmp_path):
    tieout = Commands(acme.path)
    tieout("verify")
    tieout("audit", "--program", "acme", "--from", "2026-11-03", "--to", "2026-11-04", "--output", tmp_path / "pack")
    tieout("verify", tmp_path / "pack")

    page = "".join(path.read_text() for path in (tmp_path / "pack").rglob("*.html"))
    assert all(
        words in page
        for words in ("Sweep account", "Operating, ending in 4004", "Held by the bank", "Interchange not yet paid")
    )


def test_only_a_line_in_transit_is_called_unpaid(acme):
    pages = (day_page(History.open(acme.home, "acme"), november(day)) for day in (2, 3))
    lines = set(re.findall(r'data-figure="(\w+)" data-source="(?:interchange|sale)"><th>([^<\n]+)', "".join(pages)))

    assert lines == {
        ("program_funds", "Interchange"),
        ("bank_income", "Sale"),
        ("in_transit", "Interchange not yet paid"),
    }


def test_the_cover_adds_what_the_bank_has_lent(acme):
    assert "non-posted, plus 286.00 lent by the bank." in day_page(History.open(acme.home, "acme"), november(2))


@pytest.mark.parametrize(
    ("table", "column", "fault"),
    [
        ("receivables", "held_minor", "parts of balance b1"),
        ("sales", "price_minor", "price of the day's sales"),
        ("sales", "principal_minor", "principal sold"),
        ("non_posted_cash", "amount_minor", "non-posted cash"),
        ("network", "settlement_amount_minor", "conversion"),
        ("ach", "amount_minor", "ach item n1"),
        ("open_items", "amount_minor", "interchange that is paid or unpaid"),
    ],
)
def test_verify_notices_a_cent_in_any_part(acme, table, column, fault):
    history = History.open(acme.home, "acme")

    class Altered(Snapshot):
        def scan(self, name, days):
            rows = super().scan(name, days)
            return rows.with_columns(pl.col(column) + 1) if name == table and list(days) == [day] else rows

    books, verdict = with_opening_day(history), Verdict("")
    for day in history.head.days:
        check_day(Altered(books.lake, books.program, books.days), day, history.version(day)["settings"], verdict)

    assert fault in str(verdict)


@pytest.mark.parametrize(
    ("id_", "told"),
    [
        (TRACE, ["rule trace_number", "rule ach_total", "return R01  -120.00 USD  about entry n1"]),
        ("w1", ["rule posted_from_list", "non_posted_20261101.csv, line 2"]),
        ("s1", ["receivables control", "in bank income"]),
        ("visa/2026-11-02/interchange", ["pays 1.10 USD of interchange", "1.30 USD"]),
        ("e3", ["moved from the FBO account to the operating account"]),
        ("b1", ["Who is owed its debt"]),
    ],
)
def test_trace_follows_each_part(acme, id_, told):
    story = Commands(acme.path)("trace", id_).stdout

    assert [words for words in told if words not in story] == [], story


def test_dagster_has_only_the_parts_that_are_used(acme, story):
    def names(home):
        graph = build(home).resolve_asset_graph()
        return {key.to_user_string() for key in graph.get_all_asset_keys()} | {
            key.name for key in graph.asset_check_keys
        }

    optional = {"ach", "ach_control", "non_posted_cash", "receivables_control", "interchange_control", "undrained"}

    assert optional <= names(acme.home)
    assert optional.isdisjoint(names(story.home))
