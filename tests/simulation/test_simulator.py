"""The simulator and its scoring on their own: a judge has to be sound before it judges."""

from dataclasses import replace
from datetime import date

import polars as pl
import pytest
from click.testing import CliRunner

from recon_assets.simulator import ALL_FAULTS, DEFAULT_FAULTS, PART_FAULTS, Scenario, simulate
from recon_assets.simulator.__main__ import main
from recon_assets.simulator.answers import Proof
from recon_assets.simulator.business_days import is_business_day
from recon_assets.simulator.money import major, major_column
from recon_assets.simulator.scoring import score_matches, wrong_breaks, wrong_proofs
from recon_schemas.break_codes import BREAK_CODES
from recon_schemas.controls import REFERENCE

RICH = Scenario(
    seed=3, days=12, purchases=150, currencies=("USD", "JPY", "KWD"), network_files="both", reference_data=True
)


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    home = tmp_path_factory.mktemp("rich")
    return home, simulate(home, RICH)


def files(home):
    return {str(path.relative_to(home)): path.read_bytes() for path in home.rglob("*") if path.is_file()}


def rows(home, kind):
    return pl.read_csv(home / "landing/acme" / kind / "*.csv", infer_schema=False)


def test_the_same_scenario_gives_the_same_files(rich, tmp_path):
    simulate(tmp_path, RICH)
    assert files(tmp_path) == files(rich[0])


def test_every_break_code_of_the_money_controls_is_planted(rich):
    about_the_record = {"DECISION_REVIEW", "READER_FAILED", "CLOSED_PERIOD_CHANGE", "STRAY_FILE"}
    about_reference_data = {code for code, about in BREAK_CODES.items() if about.control is REFERENCE}
    assert set(BREAK_CODES) - about_the_record - about_reference_data == ALL_FAULTS | PART_FAULTS
    assert {finding.code for finding in rich[1].breaks()} == DEFAULT_FAULTS | {"FBO_MISMATCH"}
    assert {known.status for known in rich[1].breaks().values()} == {"open", "resolved"}


def test_leaving_a_fault_out_corrects_only_the_files_that_it_spoiled(rich, tmp_path):
    answers = simulate(tmp_path, replace(RICH, faults=DEFAULT_FAULTS - {"WRONG_CARD"}))
    changed = {name.split("/")[2] for name, _ in files(tmp_path).items() - files(rich[0]).items()}
    assert changed == {"transactions", "balances"}
    assert [
        finding.code for finding in rich[1].breaks().items() - answers.breaks().items() for finding in finding[:1]
    ] == ["WRONG_CARD"]


def test_the_files_hold_the_awkward_cases(rich):
    home, answers = rich
    postings, records = rows(home, "transactions"), rows(home, "network")
    card = postings.filter(transfer_type="card")
    assert set(postings["transfer_type"]) == {"card", "ach", "wire", "check", "internal", "program"}
    assert set(records["type"]) == {"purchase", "refund", "reversal", "chargeback", "representment", "fee"}
    assert set(records.filter(type="reversal")["arn"]) <= set(records.filter(type="purchase")["arn"])
    assert 0.25 < 1 - card["arn"].str.contains("[1-9]").sum() / card.height < 0.35
    assert "0" * 23 in card["arn"]
    pairs = answers.pairs()
    shapes = pairs.group_by("pair").agg(postings=(pl.col("side") == "ledger").sum(), items=pl.len())
    assert set(shapes.drop("pair").rows()) == {(1, 2), (1, 3), (2, 3)}
    assert pairs["twin"].count()


def test_card_numbers_have_a_true_check_digit_and_a_test_prefix(rich):
    numbers = set(rows(rich[0], "cards")["card_number"])
    assert len(numbers) == RICH.balances
    for number in numbers:
        assert number.startswith(("4111111", "5555555"))
        assert sum(sum(divmod(int(digit) * (1 + at % 2), 10)) for at, digit in enumerate(number[::-1])) % 10 == 0


def test_the_federal_reserve_is_closed_on_ten_weekdays_of_2026():
    year = pl.date_range(date(2026, 1, 1), date(2026, 12, 31), eager=True)
    closed = [f"{day:%m-%d}" for day in year if day.weekday() < 5 and not is_business_day(day)]
    assert closed == ["01-01", "01-19", "02-16", "05-25", "06-19", "09-07", "10-12", "11-11", "11-26", "12-25"]
    assert not is_business_day(date(2027, 7, 5))


@pytest.mark.parametrize(
    ("minor", "currency", "text"),
    [(-5, "USD", "-0.05"), (0, "USD", "0.00"), (-1230, "JPY", "-1230"), (1030, "KWD", "1.030")],
)
def test_amounts_are_written_with_their_currencys_decimals(minor, currency, text):
    frame = pl.DataFrame({"minor": [minor], "currency": [currency]})
    assert frame.select(major_column(pl.col("minor"), RICH.currencies)).item() == major(minor, currency) == text


def test_scoring_lets_twins_swap_partners_and_no_one_else():
    pairs = pl.DataFrame(
        {"pair": [1, 1, 2, 2, 3, 3, 4, 4], "twin": [9] * 4 + [None] * 4, "side": ["ledger", "network"] * 4}
    ).with_columns(item_id=pl.Series(list("aAbBcCdD")))

    def score(*matches):
        made = [(match, item) for match in matches for item in match]
        return score_matches(pl.DataFrame(made, schema=["match_id", "item_id"], orient="row"), pairs)

    assert score("aB", "bA", "cC", "dD") == (1, 1)
    assert score("aA", "bB", "cD", "dC") == (0.5, 0.5)
    assert score("ab", "cC") == (0.5, 0.25)
    with pytest.raises(ValueError, match="twice"):
        score("aA", "aB")


def test_scoring_notices_a_missed_break_a_false_one_and_one_cent(rich):
    answers = rich[1]
    columns = ["code", "subject", "currency", "amount_minor", "status", "opened_on", "resolved_on"]
    breaks = pl.DataFrame([(*key, *known) for key, known in answers.breaks().items()], schema=columns, orient="row")
    columns = ["date", "currency", *(f"{figure}_minor" for figure in Proof._fields)]
    proofs = pl.DataFrame([(*key, *proof) for key, proof in answers.proofs.items()], schema=columns, orient="row")
    assert not [*wrong_breaks(breaks, answers), *wrong_proofs(proofs, answers)]
    assert next(wrong_breaks(breaks[1:], answers)).startswith("missed")
    assert next(wrong_breaks(pl.concat([breaks, breaks[:1]]), answers)).startswith("false")
    assert next(wrong_breaks(breaks.with_columns(pl.col("amount_minor") + 1), answers)).startswith("wrong")
    assert len(list(wrong_proofs(proofs.with_columns(pl.col("in_transit_minor") + 1), answers))) == proofs.height


def test_the_command_adds_a_program_and_never_overwrites_one(tmp_path):
    arguments = [str(tmp_path), "--days", "2", "--faults", "WRONG_CARD"]
    first, second = CliRunner().invoke(main, arguments), CliRunner().invoke(main, arguments)
    assert [line.split(",")[0] for line in first.stdout.splitlines()] == ["code", "WRONG_CARD"]
    assert second.exit_code == 2
    assert "already has a program" in second.stderr


def test_the_command_refuses_shapes_in_leads_files_before_it_writes_any(tmp_path):
    assert CliRunner().invoke(main, [str(tmp_path), "--days", "2", "--lead", "--shapes"]).exit_code == 2
    assert list(tmp_path.iterdir()) == []
