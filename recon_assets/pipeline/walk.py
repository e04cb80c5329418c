"""Goes through a plan stage by stage and day by day, and computes what no stored result covers."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import polars as pl

from recon_assets.engine.day import Day
from recon_assets.pipeline.known import Results
from recon_assets.pipeline.plan import Plan, sources_of, upstream
from recon_assets.pipeline.reads import EarlierResults
from recon_assets.pipeline.stage import Stage, Work, gaps_from_notes
from recon_assets.pipeline.stages.rows import gaps_in
from recon_assets.pipeline.standing import Standing
from recon_assets.progress import Progress
from recon_assets.storage.digests import digest
from recon_assets.storage.parts import PartStore
from recon_assets.storage.results import Result, ResultStore, find_results
from recon_home.home import Home
from recon_schemas.errors import RECORD_DAMAGED


@dataclass(frozen=True, kw_only=True)
class Walk:
    plan: Plan
    standing: Standing
    home: Home
    parts: PartStore
    store: ResultStore
    run_id: str | None
    progress: Progress

    def go(self, last: Stage, save: Callable[[Result], None] | None) -> Results:
        """Goes through the days that do not stand. A stored result holds if all that it was made from is the same.

        With `save`, the others are computed.
        """
        plan, standing = self.plan, self.standing
        results = Results(plan, upstream(last), standing, partial(find_results, self.home.database, plan.program))
        stored = self.store.by_key([day for day in plan.files if day not in standing and day not in plan.closed])
        for stage in upstream(last):
            for day in (day for day in plan.days(stage) if day not in standing):
                if signed := plan.closed.get(day):
                    results.add(signed.result(stage.name, stage.tables))
                    continue
                sources = [results.fingerprints.get((source, day)) for source in sources_of(stage)]
                key, earlier = plan.key(stage, day, sources), results.before(stage, day)
                known = stored.get(key, [])
                result = next((each for each in known if any(map(earlier.are_as_in, each.bases))), None)
                if result and all(map(self.parts.holds, result.tables.values())):
                    results.add(result)
                elif save:
                    result = _as_known(self._work(stage, day, key, earlier), known, lost=result)
                    save(result)
                    results.add(result)
        return results

    def _work(self, stage: Stage, day: date, key: str, earlier: EarlierResults) -> Result:
        plan = self.plan
        self.progress(f"{stage.name.replace('_', ' ')} for {day}")
        files = plan.files_for(stage, day)
        for use in files:
            if use.status == "in_force" and (missing := self.parts.missing(part.path for part in use.parts)):
                raise RECORD_DAMAGED.error(
                    f"The lake's file {min(missing)}, which holds the rows of {use.subject}, is damaged or gone. Put "
                    "back a copy from a backup, or land the original again."
                )
        gaps = gaps_in(earlier.notes("file_gaps", day)) if not stage.reads_files else ()
        if "bank_positions" in stage.inputs:
            gaps += gaps_from_notes(earlier.notes("bank_positions", day)["left_out"])
        settings = earlier.watching(plan.inputs(day).settings)
        today = Day(plan.program, day, settings, gaps, plan.decisions_for(stage, day))
        work = Work(today, files, self.parts, self.home, earlier, self.progress)
        # On a small day, Polars' streaming engine takes longer to start than the work takes.
        with pl.Config(engine_affinity="in-memory") if day < plan.first_large_day else nullcontext():
            stage.compute(work)
        tables = {table: work.tables.get(table, []) for table in stage.tables}
        notes = json.loads(json.dumps(work.notes))  # Later stages get them as they would from the database.
        return Result(stage.name, day, digest(key, tables, notes), tables, notes, self.run_id, key, (earlier.basis(),))


def _as_known(result: Result, known: list[Result], lost: Result | None) -> Result:
    """`known` are on record with its key, and `lost` is the one of them that it was made to replace."""
    if lost:  # Newer libraries may write the same rows in other bytes, and it is the same result all the same.
        return replace(lost, tables=result.tables)
    same = next((each for each in known if (each.tables, each.notes) == (result.tables, result.notes)), None)
    return replace(same, bases=(*result.bases, *same.bases)) if same else result
