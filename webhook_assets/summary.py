"""How a day came out, as a partner is told."""

from datetime import date

import polars as pl

from recon_home.snapshot import Snapshot
from recon_schemas.events import DaySummary, Proof
from recon_schemas.figures import FIGURES
from recon_schemas.money import in_major_units
from webhook_assets.withheld import kinds_of


def summarise(
    snapshot: Snapshot, day: date, standing: pl.DataFrame, own_failures: pl.DataFrame, version: int
) -> DaySummary:
    """`standing` has the `code` of each break that the partner is told of, and `own_failures` the other breaks."""
    figures = snapshot.read("fbo_proof", day).with_columns(figure.value for figure in FIGURES.values())
    proofs = in_major_units(figures).sort("currency")
    used = snapshot.read("controls", day).filter(pl.col("status") != "not_used")
    controls = {row["control"]: row["status"] for row in used.sort("control").iter_rows(named=True)}
    files = snapshot.read("landed_files", day).select("kind", "status").unique().sort("kind")
    by_code = standing["code"].value_counts().sort("code")
    outcomes = {*controls.values(), *proofs["status"]}
    tied_out = standing.is_empty() and outcomes <= {"passed", "reconciled"}
    is_incomplete = "not_run" in outcomes or not controls or own_failures.height > 0
    return DaySummary(
        program=snapshot.program,
        version=version,
        business_date=day,
        status="not_run" if is_incomplete else "reconciled" if tied_out else "breaks",
        open_breaks=standing.height,
        open_breaks_by_code=dict(zip(by_code["code"], by_code["count"], strict=True)),
        controls=controls,
        fbo=[Proof(**proof) for proof in proofs.to_dicts()],
        missing_files=[kind for kind in files.filter(status="missing")["kind"] if kind not in kinds_of(own_failures)],
        rejected_files=files.filter(status="rejected")["kind"].to_list(),
    )
