"""Brings a program up to date. Whatever is asked for, and in whatever order, it computes what is stale first."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta

from recon_assets.engine import ENGINE_VERSION
from recon_assets.pipeline.catalog import Catalog
from recon_assets.pipeline.clear_numbers import hide_stored_numbers
from recon_assets.pipeline.held import Change, trial_plan
from recon_assets.pipeline.intake import Intake
from recon_assets.pipeline.known import Results
from recon_assets.pipeline.plan import Plan
from recon_assets.pipeline.planning import make_plan
from recon_assets.pipeline.renames import refuse_if_renamed
from recon_assets.pipeline.signing import day_to_sign
from recon_assets.pipeline.stage import Stage
from recon_assets.pipeline.stages import LAST_STAGE, STAGE_OF, STAGES
from recon_assets.pipeline.standing import Standing, find_standing, seal_of
from recon_assets.pipeline.typed_numbers import settings_on_record
from recon_assets.pipeline.undated import UNDATED_STAGE, Undated, effects_of
from recon_assets.pipeline.versions import as_stored, provenance
from recon_assets.pipeline.walk import Walk
from recon_assets.progress import Progress
from recon_assets.storage import decisions
from recon_assets.storage.arrivals import read_arrivals
from recon_assets.storage.closed_days import ClosedPeriod, SignedDay, save_signed_days
from recon_assets.storage.damage import given_up, lost_parts, sweep
from recon_assets.storage.parts import PartStore
from recon_assets.storage.results import Result, ResultStore, find_results
from recon_home.database.locks import exclusive
from recon_home.home import Home
from recon_home.snapshot import Snapshot, StoredDay, head_path
from recon_schemas.errors import RECORD_DAMAGED, DamagedFile
from recon_schemas.settings.program import Program

_LISTED = 20


def read_catalog(home: Home, program: str, settings: Program | None = None) -> Catalog:
    decided = decisions.in_force(decisions.read_log(home.database, program))
    settings = settings_on_record(home, settings or home.settings.program(program))
    return Catalog(program, settings, read_arrivals(home.database, program), decided)


@contextmanager
def lock_program(
    home: Home, program: str, run_id: str | None = None, progress: Progress | None = None
) -> Iterator["Runner"]:
    """Waits to be the program's one writer."""
    settings = home.settings.program(program)
    home.require_one_record()
    settings_on_record(home, settings)  # What it refuses must stop the run before a file is read.
    with exclusive(home.database, f"program-{program}") as require_lock:
        hide_stored_numbers(home, program)
        runner = Runner(home, program, run_id, progress or (lambda _: None))
        runner.require_lock = require_lock
        if not (runner.head.days or runner.store.recorded_versions()):
            refuse_if_renamed(home, program)
        yield runner


class Runner:
    def __init__(self, home: Home, program: str, run_id: str | None, progress: Progress) -> None:
        self.home, self.program, self.run_id, self.progress = home, program, run_id, progress
        self.parts = PartStore(home.lake, program)
        self.intake = Intake(home, program, self.parts)
        self.store = ResultStore(home, program, self.parts)
        self._standing: tuple[Plan, Standing] | None = None
        self.mended: list[str] = []
        """What was found damaged, and what was done about it."""
        try:
            self.head = Snapshot.open(home.lake, program)
        except DamagedFile:
            self.head = Snapshot(home.lake, program, {})
            self.mended.append(f"{head_path(program)} was damaged, and is written again.")
        self.require_lock: Callable[[], object] = lambda: None
        """Raises if the lock was lost in an outage, after which another writer may have gone further."""

    def take_in(self, settle_seconds: float = 0) -> None:
        """Takes damaged files out of use, then reads the files that are new or have lost their stored rows."""
        self.sweep()
        self.read_new_files(settle_seconds)

    def read_new_files(self, settle_seconds: float = 0) -> None:
        """The second half of `take_in`."""
        if gone := self.intake.take_in(settle_seconds, self.progress):
            stray_days = defaultdict(list)
            for use in read_catalog(self.home, self.program).strays(self.head.newest):
                if use.arrival:
                    stray_days[use.arrival.id].append(use.file_date)
            self.intake.record_departures(gone, stray_days)

    def plan(self, through: date | None = None, settings: Program | None = None) -> Plan | None:
        """The days up to `through`, by default the newest file's, and any later ones that were reconciled before.

        None if there are no such days. Other `settings` make a trial plan, to compute but never to publish.
        """
        settings = settings_on_record(self.home, settings or self.home.settings.program(self.program))
        newest = self.head.newest or self.store.newest_recorded()
        return make_plan(self.home.database, self.head, settings, self.intake.arrivals, through, reconciled=newest)

    def find(self, plan: Plan, stage: Stage = LAST_STAGE) -> Results:
        """The results up to this stage that are stored and known to hold, without computing any."""
        return self._walk(plan).go(stage, save=None)

    def compute(self, plan: Plan, stage: Stage = LAST_STAGE) -> Results:
        """The results of this stage and those before it, for all days. Only the stale ones are worked on."""
        self._require_closed_days(plan)
        with self.store.saving() as save:
            return self._walk(plan).go(stage, save)

    def update(self, plan: Plan, stage: Stage = LAST_STAGE) -> Results:
        """Computes and publishes. After the last stage, all the days become current in one step."""
        try:
            return self._update(plan, stage)
        except DamagedFile:
            # A failing disk leaves a file's time as it was, so the usual sweep passed it over.
            self.sweep(everything=True)
            self.take_in()
            return self._update(self.plan(plan.last) or plan, stage)

    def is_committed(self, plan: Plan) -> bool:
        """Whether the head has this plan's days, and its breaks about no day."""
        return self._is_committed(plan, self.find(plan))

    def is_current(self, plan: Plan) -> bool:
        """Whether every day is computed, published, committed and known to Dagster."""
        results = self.find(plan)
        return (
            self._is_committed(plan, results)
            and all(map(self.store.is_published, results.walked))
            and results.fingerprints.items() <= self.store.reported.items()
            and not self.parts.missing(_closed_parts(plan))
        )

    def as_snapshot(self, plan: Plan, results: Results) -> Snapshot:
        def stored(day: date) -> StoredDay:
            if day in results.standing:
                return self.head.days[day]
            return plan.closed[day].stored if day in plan.closed else as_stored([results[s, day] for s in STAGES])

        days = {day: stored(day) for day in plan.days(LAST_STAGE)}
        return Snapshot(self.home.lake, self.program, days, closing_mark=plan.period.mark)

    def lost_parts(self) -> list[str]:
        """What the record names and no run can make again, less what someone has given up."""
        log = decisions.read_log(self.home.database, self.program)
        standing = self._standing[1] if self._standing else {}
        whole = (fingerprint for stages in standing.values() for fingerprint in stages.values())
        unsure = self.store.recorded_fingerprints().difference(whole)
        lost = lost_parts(self.home.database, self.parts, self.program, self.intake.arrivals, unsure)
        return sorted(lost - given_up(log))

    def require_nothing_lost(self) -> None:
        """For after an update, as what it raises stands in the way of no day."""
        if lost := self.lost_parts():
            more = f" and {len(lost) - _LISTED:,} more" if len(lost) > _LISTED else ""
            raise RECORD_DAMAGED.error(
                f"The days are up to date, but the record has lost {', '.join(lost[:_LISTED])}{more}. No run can make "
                "that again. Put back a copy from a backup. With none, `tieout rebuild` records the loss."
            )

    def _is_committed(self, plan: Plan, results: Results) -> bool:
        return (
            len(results) == sum((plan.last - plan.first_day(stage)).days + 1 for stage in STAGES.values())
            and self.as_snapshot(plan, results).days == self.head.days
            and plan.period.mark == self.head.closing_mark
            and self._has_current(Undated(plan))
        )

    def _update(self, plan: Plan, stage: Stage) -> Results:
        results = self.compute(plan, stage)
        undated = self._find_undated(plan) if stage is LAST_STAGE else None
        self.require_lock()
        # The folders of earlier stages are checked for damage by their own steps, and once more by the last.
        self.store.publish(
            r for r in results.walked if stage in (STAGES[r.stage], LAST_STAGE) or not self.store.was_published(r)
        )
        if stage is not LAST_STAGE:
            return results
        with decisions.lock_log(self.home.database, self.program):
            if ClosedPeriod.of(decisions.read_log(self.home.database, self.program)).mark == plan.period.mark:
                self._commit(plan, results, replace(self.as_snapshot(plan, results), undated=undated))
                return results
        # Days were closed while this run worked, and it must not restate them.
        return self._update(self.plan(plan.last) or plan, stage)

    def sweep(self, *, everything: bool = False) -> None:
        """Takes damaged files out of use. Only those written since the last sweep are hashed, or else `everything`."""
        arrivals = self.intake.arrivals
        needed = {
            path: day for day, entry in self.head.days.items() for paths in entry.tables.values() for path in paths
        }
        needed |= {part.path: day for arrival in arrivals for day, parts in arrival.days.items() for part in parts}
        self._standing = None
        self.store.doubt_folders(self.head, self.home.settings.program(self.program).start_date - timedelta(1))
        if done := sweep(self.parts, self.store, self.program, needed, everything=everything):
            self.mended += done
            self.progress(" ".join(done))

    def _require_closed_days(self, plan: Plan) -> None:
        """Makes a closed day's lost tables again from what it was signed on. Only the very same bytes count."""
        day_of = _closed_parts(plan)
        if missing := self.parts.missing(day_of):
            days = sorted({day_of[path] for path in missing})
            if all(plan.closed[day].content["engine_version"] == ENGINE_VERSION for day in days):
                self.compute(replace(trial_plan(plan, [], days[0]), last=max(days[-1], plan.settings.start_date)))
        if missing := self.parts.missing(missing):
            raise RECORD_DAMAGED.error(
                f"The lake's file {min(missing)}, of the closed day {day_of[min(missing)]}, is damaged or gone, and "
                "cannot be made again as it was signed. Put back a copy from a backup, or reopen the day by revoking "
                "the decision that closed it."
            )

    def _walk(self, plan: Plan) -> Walk:
        if self._standing is None or self._standing[0] is not plan:
            self._standing = plan, find_standing(plan, self.head, self.store, self.parts)
        return Walk(
            plan=plan,
            standing=self._standing[1],
            home=self.home,
            parts=self.parts,
            store=self.store,
            run_id=self.run_id,
            progress=self.progress,
        )

    def _has_current(self, undated: Undated) -> bool:
        stored = self.head.undated
        if not (stored and stored.fingerprint == undated.fingerprint):
            return not (stored or undated.fingerprint)
        is_recorded = bool(find_results(self.home.database, self.program, [stored.fingerprint]))
        return is_recorded and not self.parts.missing(path for paths in stored.tables.values() for path in paths)

    def _find_undated(self, plan: Plan) -> StoredDay | None:
        undated = Undated(plan)
        if not undated.fingerprint:
            return None
        if self._has_current(undated):
            return self.head.undated
        tried = self._try_changes(plan, undated.pending) if undated.pending else []
        effects = list(effects_of(self.home.lake, plan.closed, tried))
        signatures = save_signed_days(self.home.database, self.program, tried) if tried else {}
        head = self.head
        if head.undated and self.parts.missing(path for paths in head.undated.tables.values() for path in paths):
            head = replace(head, undated=None)
        tables = {"breaks": self.parts.put_all("breaks", [undated.breaks(effects, head)])}
        notes = undated.notes(effects, signatures)
        result = Result(UNDATED_STAGE, plan.last, undated.fingerprint, tables, notes, self.run_id)
        self.store.save(result)
        return replace(as_stored([result]), fingerprint=result.fingerprint)

    def _try_changes(self, plan: Plan, changes: list[Change]) -> list[SignedDay]:
        """The closed days as they would be. They are stored, and published only if two people sign them."""
        trial = trial_plan(plan, changes, min(change.days[0] for change in changes))
        results = self.compute(trial)
        tried = []
        for day in trial.given:
            stages = [results[name, day] for name in STAGES if (name, day) in results]
            tried.append(
                day_to_sign(
                    self.home.lake,
                    self.program,
                    day,
                    fingerprint=as_stored(stages).fingerprint,
                    provenance=provenance(trial, results, day),
                    files=trial.files[day],
                    results=stages,
                )
            )
        return tried

    def _commit(self, plan: Plan, results: Results, new: Snapshot) -> None:
        # Not the head's: a database restored from a backup is behind it.
        recorded = self.store.recorded_versions()
        restated = {
            day: entry
            for day, entry in new.days.items()
            if entry != self.head.days.get(day) or entry.fingerprint != recorded.get(day)
        }
        seals = {
            day: seal_of(plan, day, entry, (results.fingerprints[name, day] for name in STAGES))
            for day, entry in new.days.items()
            if day not in results.standing
        }
        if new == self.head and not restated:
            self.store.seal(seals)
            return
        self.store.retire(plan.days(STAGE_OF["landed_files"]))
        versions = {
            day: (entry.fingerprint, provenance(plan, results, day) | {"tables": entry.tables})
            for day, entry in restated.items()
        }
        self.require_lock()
        # What was let in was stored by a trial, whose results may have been dropped since.
        signed = {r.fingerprint: r for day in restated.keys() & plan.closed for r in (results[s, day] for s in STAGES)}
        for fingerprint in signed.keys() - find_results(self.home.database, self.program, list(signed)).keys():
            self.store.save(signed[fingerprint])
        self.store.record_versions(versions, self.run_id)
        new.commit()
        self.head = new
        self.store.seal(seals)


def _closed_parts(plan: Plan) -> dict[str, date]:
    """Each part of the closed days, with the first of them that has it."""
    days = reversed(list(plan.closed.items()))
    return {path: day for day, signed in days for paths in signed.stored.tables.values() for path in paths}
