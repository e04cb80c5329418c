"""What every control finds, and the FBO proof with the lines behind each figure."""

from datetime import timedelta
from functools import partial
from itertools import chain

import polars as pl

from recon_assets.engine.controls.bank_accounts import assess_accounts
from recon_assets.engine.controls.bank_positions import assess_positions
from recon_assets.engine.controls.carried_figures import assess_carried_figures
from recon_assets.engine.controls.files import assess_files
from recon_assets.engine.controls.holds import assess_holds
from recon_assets.engine.controls.non_posted import assess_non_posted
from recon_assets.engine.controls.open_items import assess_items, lines_in_transit
from recon_assets.engine.controls.receivables import assess_receivables, sum_receivables
from recon_assets.engine.controls.roll_forward import assess_balances, sum_balances
from recon_assets.engine.findings import Assessment, gather_findings
from recon_assets.engine.proof.cover import PROGRAM_DEBIT_DAYS, sum_spent_uncollected
from recon_assets.engine.proof.fbo import Credit, Customers, list_lines, prove
from recon_assets.engine.proof.write_offs import write_off
from recon_assets.pipeline.stage import Stage, Work
from recon_schemas.break_codes import PROGRAM_FUNDS_OVERDRAWN


def prove_fbo(work: Work) -> None:
    """Notes: `unfit_decisions` of the day."""
    day, balances, open_items = work.day, work.scan("roll_forward"), work.scan("open_items")
    sums = sum_balances(balances) if work.notes_of("roll_forward")["reported"] else None
    findings_before = partial(work.scan, "findings", work.yesterday)
    assessments = [
        assess_positions(day, work.read("bank_positions")),
        assess_balances(day, balances, sums),
        assess_carried_figures(work.read("fbo_proof", work.yesterday), work.read("fund_movements")),
        assess_items(day, open_items, work.read("differences")),
        assess_files(day, work.read("file_gaps"), work.scan("set_aside")),
        Assessment(findings=[work.read("reference_findings")]),
        assess_accounts(day, work.read("undrained"), work.read("bank_positions")),
        assess_holds(day, work.scan("balances") if work.parts("balances") else None, findings_before),
        assess_non_posted(day, work.read("non_posted_cash")),
    ]
    credit = None
    if day.settings.is_credit or work.parts("receivables"):
        owed = sum_receivables(work.scan("receivables"))
        assessments.append(assess_receivables(day, work.scan("receivables"), owed, findings_before))
        credit = _credit(work, owed) if day.settings.is_credit else None
    findings = gather_findings([rows for each in assessments for rows in each.findings])
    write_offs = write_off(day, work.read("write_offs", work.yesterday), findings)
    lines = list_lines([rows for each in assessments for rows in each.proof_lines], findings, write_offs.in_force)
    with work.shards(work.parts("open_items")) as shards:
        work.write("proof_items", chain([lines], shards.batches(lines_in_transit(open_items))))
    customers = None
    if sums is not None:
        customers = Customers(
            positive_balances={row["currency"]: row["positive"] for row in sums.to_dicts()},
            # A payment towards a debt is not money that the customer has spent.
            spent_uncollected={} if credit else sum_spent_uncollected(open_items, balances),
        )
    earlier = work.scan_between("fbo_proof", day.date - timedelta(PROGRAM_DEBIT_DAYS - 1), work.yesterday).collect(
        engine="in-memory"
    )
    proof = prove(day, work.store.scan("proof_items", work.tables["proof_items"]), customers, earlier, credit)

    work.write("fbo_proof", proof.table)
    work.write("findings", [findings, gather_findings([proof.findings])])
    work.write("write_offs", write_offs.in_force)
    work.notes = {"unfit_decisions": list(write_offs.unfit_decisions)}


def _credit(work: Work, owed: pl.DataFrame) -> Credit:
    overdrawn = set(work.scan("findings", work.yesterday).filter(PROGRAM_FUNDS_OVERDRAWN.rows).collect()["currency"])
    # What was taken on a day that could not be proved is looked for on the next.
    unproved = work.read("fbo_proof", work.yesterday).filter(status="not_run")["currency"]
    return Credit(
        held=dict(owed.select("currency", "held_minor").rows()),
        charges=dict(owed.select("currency", "charges_minor").rows()),
        overdrawn_before=overdrawn | set(unproved),
    )


_MONEY = ("open_items", "differences", "roll_forward", "bank_positions", "non_posted_cash", "receivables")
STAGE = Stage(
    "proof",
    prove_fbo,
    {
        "findings": (*_MONEY, "reference_findings", "file_gaps", "set_aside", "balances", "undrained"),
        "write_offs": ("findings",),
        "proof_items": (*_MONEY, "fund_movements", "findings", "write_offs"),
        "fbo_proof": ("proof_items", "open_items", "roll_forward", "receivables"),
    },
    settings=("program_debits_percent", "settlement_float", "reserve_floor"),
    decisions=("write_off",),
)
