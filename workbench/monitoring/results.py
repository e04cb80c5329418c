"""What monitoring needs of a program's results. It is read once for each version of them."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import polars as pl

from recon_assets.review.figures.program import ProgramFigures
from recon_assets.review.figures.proof import Proof
from recon_home.folders import Folder
from recon_home.snapshot import Snapshot, head_path
from recon_schemas.tables.proof import BREAKS, CONTROL_RESULTS, FBO_PROOF, STANDS


class BreakCount(NamedTuple):
    code: str
    status: str
    breaks: int
    oldest: date


@dataclass(frozen=True, kw_only=True)
class Results:
    """Of the newest reconciled day."""

    day: date
    committed_at: float
    proofs: list[Proof]
    last_proved: list[Proof]
    """For each currency, the newest proof that could run. So a shortfall does not pass when the files stop coming."""
    controls: dict[str, str]
    breaks: list[BreakCount]
    stamps: dict[str, str]
    """Of the files that this was read from."""

    def still_holds(self, lake: Folder) -> bool:
        try:
            return all(lake.entry(name).stamp == stamp for name, stamp in self.stamps.items())
        except FileNotFoundError:
            return False


def read_results(lake: Folder, program: str) -> Results | None:
    """None if the program has no reconciled day."""
    try:
        written = lake.entry(head_path(program))
    except FileNotFoundError:
        return None
    head = Snapshot.open(lake, program)
    if head.newest is None:
        return None
    tables = (FBO_PROOF.name, CONTROL_RESULTS.name, BREAKS.name)
    stored = filter(None, (head.days[head.newest], head.undated))
    parts = [part for each in stored for table in tables for part in each.tables.get(table, ())]
    stamps = {head_path(program): written.stamp} | {part: lake.entry(part).stamp for part in parts}

    figures = ProgramFigures.of(head).on(head.newest)
    standing = figures.scan(BREAKS.name).filter(STANDS)
    counts = standing.group_by("code", "status").agg(breaks=pl.len(), oldest=pl.min("opened_on")).sort("code", "status")
    return Results(
        day=head.newest,
        committed_at=written.written,
        proofs=figures.proofs,
        last_proved=[proof for proof in figures.proofs if proof.has_run] + figures.last_proved,
        controls={name: row["status"] for name, row in figures.controls.items()},
        breaks=[BreakCount(**row) for row in counts.collect().to_dicts()],
        stamps=stamps,
    )
