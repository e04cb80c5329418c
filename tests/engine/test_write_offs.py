"""A file that goes missing later takes away no break, and so no write-off."""

import pytest

from recon_assets.engine.day import Decision
from tests.engine.programs import Books
from tests.stories import november


def write_off(b, code, day):
    (found,) = b.run(day - 1).table("breaks").filter(code=code).to_dicts()
    b.decisions.append(
        Decision(1, "write_off", november(day), break_id=found["break_id"], amount_minor=found["amount_minor"])
    )


@pytest.mark.parametrize("kind", ["sales", "transactions"])
def test_what_was_oversold_stays_written_off_and_what_is_newly_oversold_waits(kind):
    b = Books({"a": 0}, ledger="credit").sell(2, "s", 30).sell(5, "s2", 4)
    write_off(b, "RECEIVABLE_OVERSOLD", 3)

    b.lose(kind, 4).run(6)

    assert b.table("breaks").filter(code="RECEIVABLE_OVERSOLD")["status"].to_list() == ["written_off"]
    assert b.proof("program_funds", "in_breaks", "in_transit") == ("30.00", "0.00", "4.00")


def test_an_internal_imbalance_stays_written_off_when_it_grows():
    b = Books(funds=100).post(2, "t", 5, "internal").post(5, "u", 2, "internal")
    write_off(b, "INTERNAL_IMBALANCE", 3)

    b.lose("transactions", 4).run(6)

    assert (b.proof("program_funds"), b.breaks()) == (("95.00",), {"INTERNAL_IMBALANCE:USD": "-2.00"})
