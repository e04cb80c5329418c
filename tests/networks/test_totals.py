from datetime import date

import pytest

from tests.networks.files import (
    base2,
    draft,
    framed,
    ipm,
    ipm_fee,
    logical,
    message,
    position,
    visa_fee,
    vss_cells,
    vss_print,
    vss_records,
)

CELLS, HALF = vss_cells(), vss_cells(-50_000, 0, 700, 0)
FIGURES = (-100_000, 1_000, -70)
CHILD, SIBLING = "1000000002", "1000000003"


def reports(*each, **more):
    return framed(base2(*([record] for report in each for record in report), per_batch=99, **more))


def test_one_base2_file_gives_records_and_totals_that_agree(files):
    summary = ([record] for record in vss_records(CELLS))
    data = framed(base2(draft(amount=100_000, fee=15_000_000), visa_fee(), *summary, header={9: "26326"}), "cp037")
    detail, totals = files.read(data), files.read(data, "network_totals")
    assert files.totals(data) == [FIGURES]
    assert (detail["amount_minor"].sum(), detail["interchange_minor"].sum()) == FIGURES[:2]
    assert sum(FIGURES) == CELLS["T", "9"]
    assert totals["business_date"].to_list() == detail["business_date"].unique().to_list() == [date(2026, 11, 22)]


@pytest.mark.parametrize(
    "data",
    [
        vss_print(CELLS),
        b"\x0c1" + vss_print(CELLS).replace(b"\n", b"\r\n "),
        b"REPORT ID: VSS-100-W\n TOTAL ISSUER 1.00 0.00 1.00CR\n" + vss_print(CELLS),
        framed(vss_records(CELLS), end="\n"),
    ],
    ids=["print", "print with carriage controls", "print after another report", "bare records"],
)
def test_each_form_of_vss_110_gives_the_same_totals(files, data):
    rows = files.read(data, "network_totals")
    assert rows.select("network", "currency", "business_date").rows() == [("visa", "USD", date(2026, 11, 23))]
    assert files.totals(data) == [FIGURES]
    assert files.totals(data, visa={"totals_received": "DB"}) == [tuple(-figure for figure in FIGURES)]
    assert "network_totals" in files.refusal(data, "network").remedy


def test_only_the_funds_transfer_entity_counts(files):
    monthly = vss_records(HALF, at={64: "M"})
    assert files.totals(reports(vss_records(HALF, CHILD), vss_records(CELLS), monthly, vss_records(CELLS))) == [FIGURES]
    assert files.totals(vss_print(HALF, CHILD) + vss_print({}, SIBLING) + vss_print(CELLS)) == [FIGURES]


def test_without_it_the_highest_reports_count(files):
    grandchild = vss_records(HALF, "1000000004", above=CHILD)
    data = reports(grandchild, vss_records(CELLS, CHILD), vss_records(HALF, SIBLING))
    assert files.totals(data) == [FIGURES, (-50_000, 700, 0)]


def test_each_settlement_service_counts(files):
    national = vss_print(CELLS, service="NATIONAL NET SETTLEMENT SERVICE")
    assert files.totals(vss_print(CELLS) + national) == [FIGURES] * 2
    assert files.totals(reports(vss_records(CELLS), vss_records(CELLS, at={47: "002"}))) == [FIGURES] * 2


def test_a_day_without_activity_totals_zero(files):
    assert files.totals(vss_print({})) == [(0, 0, 0)]
    assert files.totals(reports(vss_records({(" ", " "): 0}, at={53: "Y"}))) == [(0, 0, 0)]


def test_yen_totals_follow_the_setting_for_drafts(files):
    data = reports(vss_records(vss_cells(charges=0), at={50: "392"}))
    assert files.refusal(data, "network_totals").code == "AMBIGUOUS"
    assert files.totals(data, visa={"amount_decimals": "two"}) == [(-1000, 10, 0)]
    assert files.totals(data, visa={"amount_decimals": "currency"}) == [(-100_000, 1000, 0)]


POSITIONS = [position(PDS0372="1240200"), position(amount=-500, fee=0, PDS0372="1740783")]
SUMMARY = position("688", -1730)


def test_one_ipm_file_gives_records_and_totals_that_agree(files):
    detail = [message(PDS0146=ipm_fee("29", 20)), message("1740", "783", "19", 500)]
    data = ipm(logical(*detail, *POSITIONS, position(PDS0165="C")) + logical(SUMMARY, sequence=2), blocked=True)
    assert files.money(data) == [(-1230, 20), (0, -500)]
    assert files.totals(data) == [(-1230, 20, 0), (0, -500, 0)]
    assert files.totals(data, mastercard={"positions": "688", "totals_received": "D"}) == [(1730, -20, 0)]


def test_settlement_positions_count_where_they_stand_alone(files):
    data = ipm(logical(SUMMARY))
    assert files.totals(data) == [(-1730, 20, 0)]
    assert files.totals(data, mastercard={"positions": "685"}) == []


WRONG = {
    "modes do not add up": (reports(vss_records(CELLS | {("F", "2"): 1, ("T", "2"): -100_069})), "CONTROL_TOTAL"),
    "types do not add up": (vss_print(CELLS | {("C", "2"): -71, ("C", "9"): -71}), "CONTROL_TOTAL"),
    "a net with the wrong mark": (vss_print(CELLS).replace(b"15.00CR", b"15.00DB"), "CONTROL_TOTAL"),
    "a net with no mark": (vss_print(CELLS).replace(b"15.00CR", b"15.00"), "BAD_VALUE"),
    "a damaged row": (vss_print(CELLS).replace(b"15.00CR", b"15.0OCR"), "BAD_ROW"),
    "records cut short": (framed(vss_records(CELLS)[:-1]), "CONTROL_TOTAL"),
    "print cut short": (vss_print(CELLS)[:-40], "CONTROL_TOTAL"),
    "two versions of a report": (vss_print(CELLS) + vss_print(HALF), "AMBIGUOUS"),
    "no such day": (vss_print(CELLS).replace(b"23NOV", b"31NOV"), "BAD_DATE"),
    "an endless line": (vss_print(CELLS) + b" " * 2000, "LIMIT_EXCEEDED"),
    "base2 without reports": (framed(base2(draft())), "UNSUPPORTED"),
    "a visa test file": (reports(vss_records(CELLS), header={30: "TEST"}), "TEST_FILE"),
    "ipm without positions": (ipm(logical(message())), "UNSUPPORTED"),
    "688 differs from 685": (ipm(logical(POSITIONS[0], SUMMARY)), "CONTROL_TOTAL"),
    "a wrong net total": (ipm(logical(position(PDS0396=f"D{1:016d}"))), "CONTROL_TOTAL"),
    "a wrong net amount": (ipm(logical(position(PDS0390=f"D{9:016d}", PDS0391=f"C{1:016d}"))), "CONTROL_TOTAL"),
}


@pytest.mark.parametrize(("data", "code"), WRONG.values(), ids=WRONG)
def test_totals_that_cannot_be_trusted_are_refused(files, data, code):
    assert files.refusal(data, "network_totals").code == code
