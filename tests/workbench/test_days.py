"""Today, a program, a day, and the way down from each figure to a file's row."""

import csv
import io
import re
from collections import defaultdict
from datetime import date
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recon_assets.pipeline import reconcile
from recon_assets.review.figures.proof import Proof
from recon_assets.review.report.charts import FULL
from recon_home.snapshot import head_path
from tests.stories import Story
from tests.workbench.reading import DAY, jobs_in_a_thread, links_of, text_of  # noqa: F401
from tests.workbench.sites import OPERATOR, PASSWORD, Site
from workbench.access.users import add_user
from workbench.days.charts import columns_chart
from workbench.days.paging import PAGE_ROWS, page_of
from workbench.downloads import write_list


def rows_of(answer):
    return list(csv.DictReader(io.StringIO(answer.text)))


def status_today(site):
    """With whether anything on the page is green."""
    page = site.client("viewer").get("/")
    return rows_of(site.client("viewer").get("/?format=csv"))[0]["status"], "chip good" in page.text


def test_a_program_is_green_only_while_its_newest_day_is_the_last_word(tmp_path):
    ended = "end_date = 2026-11-03"
    story = Story(tmp_path, ended)
    add_user(story.home, OPERATOR, "viewer", "viewer", [], password=PASSWORD)
    with Site(tmp_path) as site:
        assert status_today(site) == ("not_run", False)
        story.run(3)
    with Site(tmp_path) as site:
        assert status_today(site) == ("reconciled", True)
        story.configure(f"{ended}\nwindow_days = 9")
        assert status_today(site) == ("pending", False)
        story.configure("end_date = 2026-11-04")
        assert status_today(site) == ("late", False)
        assert "1 day behind" in text_of(site.client("viewer").get("/"))
    story.configure(ended)
    story.write("transactions", 3, [], "_v2")
    with Site(tmp_path) as site:
        assert status_today(site) == ("pending", False)
        assert "1 file that no run has read" in text_of(site.client("viewer").get("/"))


def test_the_most_urgent_program_comes_first_and_damage_hides_no_other(site):
    client = site.client("viewer")
    landing = site.path / "landing" / "zenith" / "balances"
    (landing / "balances_20261110_v2.csv").write_text("balance_id,currency,balance\nb1,USD,9000.00\nb2,USD,1000.00\n")
    reconcile(site.home, "zenith")
    assert re.findall(r'data-program="(\w+)"', (page := client.get("/")).text) == ["zenith", "acme"]
    assert "short of what customers hold" in text_of(page)
    assert "From 2026-11-10" in text_of(page)
    assert "balances_20261110_v2.csv" in text_of(client.get("/programs/zenith"))

    site.home.lake.write(head_path("zenith"), b"{")
    assert re.findall(r'data-program="(\w+)"', (page := client.get("/")).text) == ["acme"]
    assert "The figures of zenith cannot be read" in text_of(page)


@pytest.mark.parametrize("day", ["2026-11-02", "2026-11-10"])
def test_each_figure_leads_to_lines_that_add_up_to_it_and_each_line_to_its_row(shared_site, day):
    client = shared_site.client("viewer")
    proof = rows_of(client.get(f"/programs/acme/days/{day}/export?table=fbo"))[-1]
    addresses = [each for each in links_of(client.get(f"/programs/acme/days/{day}"), "/lines?") if "sign=" not in each]
    located = set()
    for address in addresses:
        lines = rows_of(client.get(f"{address}&format=csv"))
        figure = re.search(r"figure=(\w+)", address)[1]
        assert sum(Decimal(line["amount"]) for line in lines) == Decimal(proof[figure])
        for row in links_of(client.get(address), "/files/rows"):
            marked = re.search(r'<tr data-row aria-current="true".*?</tr>', client.get(row).text, re.DOTALL)[0]
            cells = re.findall(r">([^<>]+)<", marked)
            names = {"USD"} if "closing" in cells else set(cells) - {"USD", "2026-11-03"}
            (line,) = (line for line in lines if names & set(line["item_id"].split(":")))
            assert line["amount"].lstrip("-") in [cell.lstrip("-") for cell in cells]
            located.add(figure)
    assert located == {"fbo_balance", "customer_balances", "in_transit" if day.endswith("02") else "in_breaks"}


def test_each_term_of_the_cover_says_where_its_lines_are():
    terms = Proof(defaultdict(lambda: 1, cover_minor=0, fbo_balance_minor=4)).cover_terms

    assert [(term.figure.name if term.figure else term.table, term.sign) for term in terms] == [
        ("customer_balances", "positive"),
        ("in_transit", None),
        ("in_breaks", "positive"),
        ("non_posted", None),
        ("in_transit", None),
        ("receivables", None),
    ]


def test_each_cell_of_the_ageing_leads_to_its_own_items(shared_site):
    client = shared_site.client("viewer")
    cells = re.findall(r'href="([^"]*/items\?[^"]*)">([\d.]+)</a><small>(\d+) item', client.get(DAY).text)
    assert len(cells) == 4
    for address, amount, count in cells:
        items = rows_of(client.get(address.replace("&amp;", "&") + "&format=csv"))
        assert (sum(abs(Decimal(item["amount"])) for item in items), len(items)) == (Decimal(amount), int(count))


def test_a_day_links_to_its_partition_in_dagster(shared_site):
    (address,) = links_of(shared_site.client("admin").get(DAY), "/assets/")
    assert address.endswith("/assets/fbo_proof?view=partitions&partition=2026-11-10%7Cacme")


def test_a_trace_shows_both_rows_of_a_match_and_never_repeats_a_card_number(shared_site):
    client = shared_site.client("viewer")
    page = client.get("/programs/acme/trace?id=t-short")
    assert "network_20261102.csv, line 3" in text_of(page)
    assert links_of(page, "/breaks/") == ["/breaks/acme:AMOUNT_MISMATCH:t-short"]
    for address in ("/programs/acme/trace?id=", f"{DAY}/lines?figure=in_breaks&q="):
        page = client.get(f"{address}4111111111111111")
        assert (page.status_code, "4111111111111111" in page.text) == (200, False)


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/programs/acme/days/2026-11-11", 404),
        ("/programs/acme/days/yesterday", 422),
        ("/programs/acme?through=0001-01-01", 200),
        (f"{DAY}/lines?figure=nothing", 404),
        (f"{DAY}/lines?figure=in_breaks&currency=EUR", 404),
        (f"{DAY}/lines?figure=in_breaks&page=999", 200),
        (f"{DAY}/export?table=users", 404),
        ("/programs/acme/files?kind=&status=&date=", 200),
        ("/programs/acme/files/rows?file=../../tieout.toml", 404),
        ("/programs/acme/approvals?decision=99999999999999999999", 404),
    ],
)
def test_an_address_that_was_edited_by_hand_gets_a_plain_answer(shared_site, address, status):
    assert shared_site.client("viewer").get(address).status_code == status


def test_pages_hold_each_row_once_in_order_of_size():
    rows = pl.DataFrame({"amount": [(n * 37) % 11 - 5 for n in range(2 * PAGE_ROWS + 1)]}).with_row_index()
    pages = [page_of(rows.lazy(), number, pl.col("amount").abs()).rows for number in (1, 2, 3)]
    assert pl.concat(pages).equals(rows.sort(-pl.col("amount").abs(), "index"))


def test_an_export_has_major_units_and_no_formula(tmp_path):
    rows = pl.LazyFrame({"id": ["=1+1", "-5"], "amount_minor": [-1230, 5], "currency": ["USD", "JPY"]})
    write_list(rows, tmp_path / "list", "csv")
    assert (tmp_path / "list").read_text() == "id,amount,currency\n'=1+1,-12.30,USD\n-5,5,JPY\n"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.none() | st.integers(-(10**18), 10**18) | st.integers(-9, 9), min_size=1, max_size=40))
def test_a_chart_shows_every_amount_on_its_own_side_of_zero(values):
    days = {date.fromordinal(700_000 + n): None if v is None else {"cover": v} for n, v in enumerate(values)}
    chart = columns_chart(days, 2)
    assert 2 <= len(chart.ticks) <= 6
    for value, column in zip(values, chart.columns, strict=True):
        assert 0 <= column.left < column.left + column.width <= FULL
        assert (column.blocks is None, bool(column.blocks)) == (value is None, bool(value))
        for block in column.blocks or ():
            assert block.height > 0
            assert chart.zero == (block.top + block.height if value > 0 else block.top)
