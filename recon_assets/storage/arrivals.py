"""The record of every file that was ever taken in."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import sqlalchemy as sa

from recon_assets.storage.parts import Part
from recon_assets.storage.tables import files
from recon_schemas.problems import Problem, Rejected


@dataclass(frozen=True)
class Arrival:
    """Some bytes under some name, and what reading them gave."""

    id: int
    kind: str
    name: str
    sha256: str
    size: int
    stamp: str
    reading: str
    """A hash of the reader's version and the settings it read with."""
    received_at: str
    present: bool
    """Whether these are the bytes now in the landing folder under this name."""
    days: dict[date, list[Part]]
    repeats_ids: bool
    rejected: Rejected | None


def accepted_content(days: dict[date, list[Part]], repeats_ids: bool) -> dict[str, Any]:
    return {"days": {str(day): parts for day, parts in sorted(days.items())}, "repeats_ids": repeats_ids}


def rejected_content(rejected: Rejected) -> dict[str, Any]:
    return {"problems": [vars(problem) for problem in rejected.problems], "count": rejected.count}


def read_arrivals(database: sa.Engine, program: str) -> list[Arrival]:
    """In the order of their arrival."""
    with database.connect() as connection:
        rows = connection.execute(sa.select(files).filter_by(program=program).order_by(files.c.id)).all()
    arrivals = []
    for row in rows:
        content = row.content
        days = {date.fromisoformat(d): [Part(*part) for part in parts] for d, parts in content.get("days", {}).items()}
        problems = [Problem(**problem) for problem in content.get("problems", ())]
        rejected = Rejected(*problems, count=content["count"]) if problems else None
        arrivals.append(
            Arrival(row.id, row.kind, row.name, row.sha256, row.size, row.stamp, row.reading, row.received_at,
                    row.present, days, content.get("repeats_ids", False), rejected)
        )  # fmt: skip
    return arrivals
