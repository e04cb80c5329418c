from datetime import date

import mt940
import pytest

from tests.statements.files import MT940

ENTRIES = {
    "2611231123C1,5NTRFNONREF": 150,
    "261123    D2,NTRFNONREF": -200,
    "2612310102RC3,01NTRFNONREF": -301,
    "261123RD4,00NTRFNONREF": 400,
    "261123DR5,00NTRFNONREF": -500,
    "2602300301RCR6,00N024NONREF": -600,
    "261123C1051NTRF23-11-2026": 105100,
}
BUSY = "\n".join([":20:X", ":25:1", ":60F:C261122EUR0,", *(f":61:{e}" for e in ENTRIES), ":62F:C261123EUR1040,49"])


def test_marks_dates_and_amounts_in_all_their_spellings(files):
    assert files.amounts(BUSY)[1:-1] == list(ENTRIES.values())


def test_the_mt940_library_agrees(files):
    (statement,) = mt940.parse_statements(BUSY, options=mt940.Options(reversal_sign=True))
    assert files.amounts(BUSY)[1:-1] == [entry.data["amount"].amount * 100 for entry in statement]


def test_envelopes_and_banners_are_passed_over(files):
    swift = "{1:F01BANKUS33}{2:O940BANKUS33N}{4:" + MT940.replace("\n-\n", "\n-}{5:}\n")
    rows = files.read("BANKUS33\n940\n" + MT940 + swift)
    assert rows["amount_minor"].to_list() == files.amounts(MT940) * 2
    assert rows["statement"].to_list() == [1] * 4 + [2] * 4


@pytest.mark.parametrize("heading", ["", ":20:X\n:25:0012345\n"])
def test_pages_are_statements_that_follow_on(files, heading):
    text = MT940.replace(":61:261123D", f":62M:C261123USD125,\n{heading}:60M:C261123USD125,\n:61:261123D")
    assert files.amounts(text) == [10000, 2500, 12500, 12500, -15050, -2550]


def test_a_statement_of_several_days_belongs_to_its_last(files):
    text = MT940.replace("C261122", "C261116").replace("2611231123", "2611171117")
    assert set(files.read(text)["business_date"]) == {date(2026, 11, 23)}


@pytest.mark.parametrize(
    ("short", "narrative", "expected"),
    [
        ("NONREF", "166?00CREDIT?20EREF+BATCH-2026-?2111-23?22SVWZ+Pay?30BANK", "BATCH-2026-11-23"),
        ("EREF", "/EREF/BATCH-2026-\n11-23/REMI/Pay", "BATCH-2026-11-23"),
        ("PAYROLL-2026-11-", "/EREF/PAYROLL-2026-11-23", "PAYROLL-2026-11-23"),
        ("OWN-REFERENCE-THAT-IS-LONG", "/EREF/OTHER", "OWN-REFERENCE-THAT-IS-LONG"),
        ("NONREF", "/EREF/NOTPROVIDED/REMI/Pay", "B1"),
    ],
)
def test_the_reference_is_the_customers_fullest(files, short, narrative, expected):
    assert files.entry(MT940.replace("ACH-77", short).replace("Payroll", narrative))[1] == expected


def test_free_text_may_look_like_a_tag_and_be_in_any_encoding(files):
    text = MT940.replace("Payroll", "Paid at 10\n:15:07\n- caf\xe9").replace("\n-\n", "\n:86:About the statement\n")
    descriptions = files.read(text.encode("latin-1"))["description"].drop_nulls().to_list()
    assert descriptions == ["Paid at 10 :15:07 - caf\ufffd", "Visa settlement"]


WRONG = {
    "an entry lost": (MT940.replace(":61:261123D", ":86:"), "STATEMENT_UNBALANCED", 9),
    "no closing": (MT940.replace(":62F:", ":64:"), "NO_BALANCE", 1),
    "a fraction of a cent": (MT940.replace("25,00", "25,001"), "TOO_MANY_DECIMALS", 5),
    "two commas": (MT940.replace("25,00", "2,5,00"), "BAD_AMOUNT", 5),
    "no mark": (MT940.replace("3C25", "325"), "BAD_ROW", 5),
    "two currencies": (MT940.replace("USD25", "EUR25"), "BAD_CURRENCY", 9),
    "no such day": (MT940.replace("D261123", "D261323"), "BAD_DATE", 9),
    "an interim report": (MT940.replace(":60F:", ":34F:"), "UNSUPPORTED", 1),
}


@pytest.mark.parametrize(("text", "code", "line"), WRONG.values(), ids=WRONG)
def test_a_wrong_file_is_refused_at_its_line(files, text, code, line):
    problem = files.refusal(text)
    assert (problem.code, problem.line) == (code, line)
