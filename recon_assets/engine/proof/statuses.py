"""How each control came out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import polars as pl

from recon_assets.engine.day import Day
from recon_assets.engine.findings import CONTROL_OF_CODE
from recon_assets.engine.gaps import gaps_that_stop, list_awaited
from recon_schemas.controls import CONTROLS, FBO_PROOF, Control
from recon_schemas.features import Feature
from recon_schemas.tables.proof import CONTROL_RESULTS, STANDS


@dataclass(frozen=True, kw_only=True)
class Readiness:
    """What a control says of itself, beyond the files that are missing."""

    had_input: bool = True
    """False if it had nothing to compare."""
    awaits: tuple[str, ...] = ()
    """Files that are not yet missing, and without which some of its findings are held back."""


def grade_controls(
    day: Day,
    *,
    breaks: pl.DataFrame,
    findings: pl.DataFrame,
    proof: pl.DataFrame,
    readiness: Mapping[Control, Readiness],
    features: Collection[Feature],
) -> pl.DataFrame:
    """The `controls` table. `features` are the optional parts that the program uses."""
    standing = breaks.filter(STANDS).select("break_id", "code")
    standing = standing.join(findings.select("break_id", "control"), on="break_id", how="left", validate="1:1")
    failed = standing.select(pl.coalesce("control", CONTROL_OF_CODE)).to_series()
    readiness = {**readiness, FBO_PROOF: Readiness(had_input=proof.height > 0 and "not_run" not in proof["status"])}
    rows = []
    for control in CONTROLS.values():
        own, open_breaks = readiness.get(control, Readiness()), int(failed.eq(control.name).sum())
        if control.feature and control.feature not in features and not open_breaks:
            continue
        gaps = gaps_that_stop(day, control)
        if control.is_optional and not own.had_input:  # Only a file of its own can show that it is meant to be used.
            gaps = [gap for gap in gaps if gap.stops_only(control)]
        awaited = [*(gap.subject for gap in gaps), *own.awaits]
        if awaited:
            status = "not_run"
        elif not own.had_input:
            status = "not_used" if control.is_optional else "not_run"
        elif open_breaks or (control is FBO_PROOF and "breaks" in proof["status"]):
            status = "failed"
        else:
            status = "passed"
        rows.append(
            {
                "control": control.name,
                "status": status,
                "open_breaks": open_breaks,
                "waiting_for": list_awaited(awaited),
            }
        )
    return CONTROL_RESULTS.from_rows(rows)
