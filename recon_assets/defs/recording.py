"""Keeps Dagster's record of a program's partitions and checks equal to its tables.

A run records the partitions that it was launched for, those that changed on the way, and those that Dagster has wrong,
as after a failed run or a wipe. So whatever goes wrong, the program's next run puts it right.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Set
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, partial
from graphlib import TopologicalSorter
from typing import Any, Protocol

import dagster as dg

from recon_assets.defs.checks import Check
from recon_assets.defs.internals import CheckState, EventLog
from recon_assets.defs.metadata import Metadata, Partitions
from recon_assets.defs.partitions import partition_key
from recon_assets.pipeline.known import Key
from recon_assets.pipeline.runner import Runner
from recon_assets.pipeline.stages import STAGE_OF, STAGES
from recon_home.home import Home
from recon_schemas.tables.proof import BREAKS

NOT_APPLICABLE = "not applicable"
"""The data version of a day before the program's start or after its end."""


class Follower(Protocol):
    """An asset that another package makes from the newest results, and its check."""

    asset: dg.AssetSpec
    check: dg.AssetCheckSpec

    def update(self, home: Home, program: str) -> None: ...

    def describe(
        self, home: Home, program: str, days: Collection[date]
    ) -> Mapping[date, tuple[Metadata, dg.AssetCheckResult | None]]: ...

    def record_badge(self, log: Any, home: Home) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Selection:
    """What a run was launched for, of one program."""

    assets: Set[dg.AssetKey]
    checks: Set[dg.AssetCheckKey]
    days: Collection[date]


class Recorder:
    """Use it once, under the program's lock."""

    def __init__(
        self,
        log: EventLog,
        tables: Mapping[str, dg.AssetSpec],
        runner: Runner,
        partitions: Partitions | None,
        fingerprints: Mapping[Key, str],
        selection: Selection,
        first_day: date,
        checks: Collection[Check],
    ) -> None:
        """`fingerprints` are those of the results that `partitions` shows."""
        self._checks = checks
        self._log, self._tables, self._runner, self._selection = log, tables, runner, selection
        self._partitions, self._first_day = partitions, first_day
        self._program, self._settings = runner.program, runner.home.settings.program(runner.program)
        self._live = set(partitions.days if partitions else ())
        self._known: dict[str, set[date]] = {name: set() for name in STAGES}
        self._unreported: dict[str, set[date]] = {name: set() for name in STAGES}
        for stage, day in fingerprints:
            self._known[stage].add(day)
        for (stage, day), _ in fingerprints.items() - runner.store.reported.items():
            self._unreported[stage].add(day)
        self._keys: dict[date, str] = {}
        self._ids: dict[dg.AssetKey, dict[str, int]] = {}
        self._states = {check.key: self._states_of(check.key) for check in self._checks}

    def record_tables(self) -> None:
        """Each table after those that it is made from, and then the checks."""
        wrong = self._days_shown_wrong | self._idle_days
        changed: dict[str, set[date]] = {}
        recorded: dict[str, set[date]] = {}
        for table in self._in_order():
            asset, known = self._tables[table], self._days_with(table)
            changed[table] = known & (wrong | self._unreported[STAGE_OF[table].name])
            # A table stays the same when, say, a copy of a file lands. Dagster has to hear that it is still right.
            after_change = set().union(*(changed[dep.asset_key.path[0]] for dep in asset.deps))
            recorded[table] = known & (changed[table] | after_change | self._own_days(asset.key))
            self._runner.progress(f"recording {table} in Dagster")
            self._materialize(asset, recorded[table], table, partial(self._metadata, table))
        for check in self._checks:
            days = recorded[check.asset] | changed[check.reads] | self._own_days(check.key)
            if check.reads == BREAKS.name:
                days |= self._days_of_undated_breaks(check)
            results = {
                self._key(day): self._evaluate(check, day) for day in sorted(days & self._days_with(check.reads))
            }
            self._log.record_checks(check.key, results)

    def _days_of_undated_breaks(self, check: Check) -> set[date]:
        """The day that has them now, and the one that may have had them. They come and go with no table changing."""
        failed = [day for day, state in self._states[check.key].items() if state.status == "FAILED"]
        days = (self._partitions.day_with_undated_breaks if self._partitions else None, max(failed, default=None))
        return set(filter(None, days))

    def record_follower(self, follower: Follower) -> None:
        """Its days follow those of its one input, but only in a run that has brought it up to date."""
        (source,) = (dep.asset_key for dep in follower.asset.deps)
        known = self._days_with(source.path[0])
        days = set(self._idle_days)
        if follower.asset.key in self._selection.assets:
            keys = [self._key(day) for day in known]
            made, made_from = (self._log.newest_ids(asset, keys) for asset in (follower.asset.key, source))
            days |= {day for day in known if made.get(self._key(day), 0) < made_from.get(self._key(day), 0)}
            days |= known & {*self._selection.days, self._runner.head.newest or date.min}
        checked = days | (known & self._own_days(follower.check.key))
        shown = follower.describe(self._runner.home, self._program, checked & self._live)

        def metadata(day: date) -> Metadata:
            return shown[day][0] if day in shown else self._not_applicable(day)

        self._materialize(follower.asset, days, source.path[0], metadata)
        results = {self._key(day): shown[day][1] if day in shown else None for day in sorted(checked)}
        self._log.record_checks(follower.check.key, results)

    def _materialize(
        self, asset: dg.AssetSpec, days: Collection[date], version_of: str, metadata: Callable[[date], Metadata]
    ) -> None:
        """With the version and event of each input, by which Dagster tells whether the partition is stale."""
        keys = {day: self._key(day) for day in sorted(days)}
        inputs = {dep.asset_key.path[0]: self._newest_ids(dep.asset_key, keys.values()) for dep in asset.deps}
        events = []
        for day, key in keys.items():
            tags = {
                "dagster/code_version": str(asset.code_version),
                "dagster/data_version": self._data_version(version_of, day),
                "dagster/data_version_is_user_provided": "true",
                "dagster/partition/date": str(day),
                "dagster/partition/program": self._program,
            }
            for table, ids in inputs.items():
                tags[f"dagster/input_data_version/{table}"] = self._data_version(table, day)
                tags[f"dagster/input_event_pointer/{table}"] = str(ids.get(key, "NULL"))
            events.append(dg.AssetMaterialization(asset.key, partition=key, metadata=metadata(day), tags=tags))
        self._log.materialize(events)

    def _newest_ids(self, asset: dg.AssetKey, keys: Collection[str]) -> Mapping[str, int]:
        """Ask only for an asset that is done with: the answers are kept."""
        known = self._ids.setdefault(asset, {})
        known |= self._log.newest_ids(asset, [key for key in keys if key not in known])
        return known

    @cached_property
    def _days_shown_wrong(self) -> set[date]:
        """The program's days on which a check is blank, out of date, or left undone by a run that has ended."""

        def is_right(check: Check, state: CheckState | None) -> bool:
            if state is None or state.status != "PLANNED":
                return state is not None and state.is_current
            return state.run_id in self._under_way or (check.may_skip and state.run_id in self._succeeded)

        states = [(check, self._states[check.key]) for check in self._checks]
        return {day for check, of_day in states for day in self._live if not is_right(check, of_day.get(day))}

    @cached_property
    def _idle_days(self) -> set[date]:
        """The days that are not the program's, where the run was launched for them or Dagster does not yet say so."""
        start, end = self._settings.start_date, self._settings.end_date or date.max
        before = (self._first_day + timedelta(n) for n in range((start - self._first_day).days))
        days = {*before, *self._selection.days, *(day for states in self._states.values() for day in states)}

        def is_skipped(state: CheckState | None) -> bool:
            return state is not None and state.status == "PLANNED" and state.run_id in self._succeeded

        return {
            day
            for day in days - self._live
            if not start <= day <= end
            and (day in self._selection.days or not all(is_skipped(s.get(day)) for s in self._states.values()))
        }

    @cached_property
    def _planning_runs(self) -> list[dg.DagsterRun]:
        ids = {s.run_id for states in self._states.values() for s in states.values() if s.status == "PLANNED"}
        return list(self._log.instance.get_runs(dg.RunsFilter(run_ids=list(ids)))) if ids else []

    @cached_property
    def _under_way(self) -> set[str]:
        return {run.run_id for run in self._planning_runs if not run.is_finished}

    @cached_property
    def _succeeded(self) -> set[str]:
        return {run.run_id for run in self._planning_runs if run.is_success}

    def _states_of(self, check: dg.AssetCheckKey) -> dict[date, CheckState]:
        states, ours = self._log.check_states(check), f"|{self._program}"
        return {date.fromisoformat(key[: -len(ours)]): state for key, state in states.items() if key.endswith(ours)}

    def _in_order(self) -> Iterable[str]:
        inputs = {table: sorted(dep.asset_key.path[0] for dep in asset.deps) for table, asset in self._tables.items()}
        return TopologicalSorter(inputs).static_order()

    def _days_with(self, table: str) -> set[date]:
        """The days on which the run knows what the table holds."""
        return self._idle_days | (self._live & self._known[STAGE_OF[table].name])

    def _own_days(self, key: dg.AssetKey | dg.AssetCheckKey) -> set[date]:
        return set(self._selection.days if key in self._selection.assets or key in self._selection.checks else ())

    def _key(self, day: date) -> str:
        if day not in self._keys:
            self._keys[day] = partition_key(self._program, day)
        return self._keys[day]

    def _data_version(self, table: str, day: date) -> str:
        return self._partitions.data_version(table, day) if self._partitions and day in self._live else NOT_APPLICABLE

    def _metadata(self, table: str, day: date) -> Metadata:
        if self._partitions and day in self._live:
            return self._partitions.metadata(table, day)
        return self._not_applicable(day)

    def _evaluate(self, check: Check, day: date) -> dg.AssetCheckResult | None:
        return check.evaluate(self._partitions.figures.on(day)) if self._partitions and day in self._live else None

    def _not_applicable(self, day: date) -> Metadata:
        start, end = self._settings.start_date, self._settings.end_date
        reason = f"starts on {start}" if day < start else f"ended on {end}"
        return {"status": f"Not applicable: {self._program} {reason}. Nothing is reconciled for this day."}
