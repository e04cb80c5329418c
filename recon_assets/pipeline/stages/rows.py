"""The rows that count: those of the files in force, less repeats, with card tokens resolved."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import chain

import polars as pl

from recon_assets.engine.controls import repeats, statements
from recon_assets.engine.controls.reference_data import apply_file, resolve_tokens
from recon_assets.engine.day import Gap
from recon_assets.pipeline.catalog import FileUse
from recon_assets.pipeline.stage import Stage, Work
from recon_assets.storage.parts import Part, id_hashes, repeated_hashes, shared_hashes
from recon_assets.threads import two_at_once
from recon_schemas.break_codes import FILE_MISSING, FILE_REJECTED, READER_FAILED
from recon_schemas.kinds import BALANCES, FBO, KINDS, MEMO, REGISTER_KINDS, TRANSACTIONS, Kind
from recon_schemas.tables.rows import FILE_GAPS

_BREAK_OF_STATUS = {
    "missing": FILE_MISSING,
    "rejected": FILE_REJECTED,
    "held": FILE_REJECTED,
    "reader_failed": READER_FAILED,
}


def select_rows(work: Work) -> None:
    """Notes: `gaps` to date; `stated_on`, the day of each kind's newest file; `balances`, see `_AllBalances`."""
    day = work.day.date
    uses = [use for use in work.files if day >= work.day.settings.start_date or KINDS[use.kind].opening != "none"]
    selection = _Selection(work)
    stated_on = dict(work.notes_of("file_gaps", work.yesterday).get("stated_on", {}))
    for kind in (*REGISTER_KINDS, *(kind for kind in KINDS if kind not in REGISTER_KINDS)):
        files = [use for use in uses if use.kind == kind and use.status == "in_force"]
        work.tables[kind] = selection.select(kind, files)
        if dates := [
            use.file_date for use in uses if use.kind == kind and use.status in ("in_force", "declared_empty")
        ]:
            stated_on[kind] = str(max(dates))
    work.write("set_aside", selection.set_aside)

    lacking = [use for use in (*uses, *selection.held) if use.status in _BREAK_OF_STATUS]
    if selection.awaited and not any(use.kind == FBO.name and use.status == "missing" for use in lacking):
        reason = " ".join(selection.awaited[:3])
        lacking.append(FileUse(kind=FBO.name, status="missing", file_date=day, reason=reason, blocking=True))
    balances = _carry_balances(work, [use.subject for use in lacking if use.kind == BALANCES.name and use.blocking])
    if lacking:
        added = [
            {
                "kind": use.kind,
                "file_date": day,
                "code": _BREAK_OF_STATUS[use.status].name,
                "subject": use.subject,
                "blocking": use.blocking,
                "cause": use.reason,
            }
            for use in lacking
        ]
        work.write("file_gaps", [work.read("file_gaps", work.yesterday), FILE_GAPS.from_rows(added)])
    else:
        work.tables["file_gaps"] = work.parts("file_gaps", work.yesterday)
    gaps = work.notes_of("file_gaps", work.yesterday).get("gaps", [])
    gaps = gaps + [[use.kind, str(day), use.subject] for use in lacking if use.blocking]
    if balances.are_changes and balances.lost and [BALANCES.name, str(day), balances.lost] not in gaps:
        gaps.append([BALANCES.name, str(day), balances.lost])
    work.notes = {"gaps": gaps, "stated_on": stated_on, "balances": vars(balances)}


@dataclass(frozen=True, kw_only=True)
class _AllBalances:
    """What a file that lists only changed balances builds on."""

    listed_on: str | None = None
    """The last day whose `balances` table has them all."""
    are_changes: bool = False
    """Whether the last file with rows listed only changes."""
    lost: str | None = None
    """A file since then that is missing or unusable. Any balance may have changed in it, so none can be carried."""


def _carry_balances(work: Work, lacking: list[str]) -> _AllBalances:
    """To a day's changed balances, adds the others as they stood."""
    before = _AllBalances(**work.notes_of("balances", work.yesterday).get("balances", {}))
    before = replace(before, lost=before.lost or next(iter(lacking), None))
    if not (sent := work.tables["balances"]):
        return before
    if not work.store.scan("balances", sent).select(pl.col("listed_as_change").any()).collect().item():
        return _AllBalances(listed_on=str(work.day.date), lost=next(iter(lacking), None))
    if before.listed_on and not before.lost:
        changed = work.store.scan("balances", sent).select(BALANCES.unique).collect()
        stood = (
            work.store.read("balances", [part]) for part in work.parts("balances", date.fromisoformat(before.listed_on))
        )
        carried = (rows.join(changed, on=BALANCES.unique, how="anti", maintain_order="left") for rows in stood)
        work.tables["balances"] = work.store.put_all("balances", carried) + sent
    return replace(before, are_changes=True, listed_on=str(work.day.date))


@dataclass(frozen=True)
class _Clash:
    other_file: str
    about: str


class _Selection:
    """Most days need no change to any row, and then a file's stored parts are the day's table as they are."""

    def __init__(self, work: Work) -> None:
        self.work, self.store = work, work.store
        self.set_aside: list[pl.DataFrame] = []
        self.held: list[FileUse] = []
        self.awaited: list[str] = []
        """Why the day's statement is not there, though files of the bank are."""

    def select(self, kind: str, files: list[FileUse]) -> list[Part]:
        if kind in REGISTER_KINDS:
            return self._reference_data(kind, files)
        if not _parts(files):
            return []
        if KINDS[kind].lists == "statements":
            return self._statements(files)
        parts = self._counted_once(kind, files) if KINDS[kind].key else _parts(files)
        return self._without_memos(parts) if kind == TRANSACTIONS.name else parts

    def _without_memos(self, parts: list[Part]) -> list[Part]:
        kind, is_memo = TRANSACTIONS.name, pl.col("transfer_type") == MEMO
        if not self.store.scan(kind, parts).select(is_memo.any()).collect().item():
            return parts
        self._put_aside(self.store.scan(kind, parts).filter(is_memo).collect(), TRANSACTIONS, "memo")
        return self._rewrite(kind, parts, lambda rows: rows.filter(~is_memo))

    def _put_aside(self, rows: pl.DataFrame, kind: Kind, reason: str, other_file: pl.Expr | str = "file") -> None:
        self.set_aside.append(repeats.as_set_aside(rows.with_columns(other_file=other_file), kind, reason))

    def _reference_data(self, kind: str, files: list[FileUse]) -> list[Part]:
        """The table holds what is in force at the end of the day, whichever day's file brought it."""
        work = self.work
        known = work.parts(kind, work.yesterday)
        for day in sorted({use.file_date for use in files}):
            same_day = [use for use in files if use.file_date == day]
            sent = self._counted_once(kind, same_day) if KINDS[kind].key else _parts(same_day)
            if sent:
                as_changes = kind in work.day.settings.reference.changes
                rows = apply_file(kind, self.store.read(kind, known), self.store.read(kind, sent), as_changes)
                known = self.store.put_all(kind, [rows])
        return known

    def _statements(self, files: list[FileUse]) -> list[Part]:
        parts = _parts(files)
        lines = self.store.read("fbo", parts)
        kept = lines
        if len(files) > 1 or lines["statement"].n_unique() > 1 or lines["type"][0] == "deletion":
            kept = self._statements_that_count(files, lines)
        if kept["part"].count():
            kept = self._complete_statements(kept)
        kept = statements.name_entries(kept, self.work.day.date)
        return parts if kept is lines else self.store.put_all("fbo", [kept])

    def _statements_that_count(self, files: list[FileUse], lines: pl.DataFrame) -> pl.DataFrame:
        lines = lines.with_columns(statements.find_deleted(lines))
        is_deleted = pl.col("deleted_by").is_not_null()
        resent, held = statements.find_repeats(lines.filter(~is_deleted))
        causes = {file: _Clash(other_file=other, about="the same account's statement") for file, other in held.items()}
        self._hold("fbo", files, causes)
        lines = lines.filter(~pl.col("file").is_in(list(held)))
        deleted, kept = lines.filter(is_deleted), lines.filter(~is_deleted).drop("deleted_by")
        if deleted.height:
            self._put_aside(deleted, FBO, "deleted", "deleted_by")
            gone = deleted.filter(pl.col("type") != "deletion").join(kept, on="account", how="anti", nulls_equal=True)
            for file in (deleted if kept.is_empty() and not held else gone)["deleted_by"].unique().sort():
                self.awaited.append(f"The bank deleted its statement in {file}, and has sent no other.")
        for (file, number), other in resent.items():
            is_repeat = (pl.col("file") == file) & (pl.col("statement") == number)
            self._put_aside(kept.filter(is_repeat), FBO, "resent", pl.lit(other))
            kept = kept.filter(~is_repeat)
        return kept

    def _complete_statements(self, lines: pl.DataFrame) -> pl.DataFrame:
        for (account, currency), lacking in statements.find_incomplete(lines).items():
            is_of = (pl.col("account").fill_null("") == account) & (pl.col("currency") == currency)
            part, lines = lines.filter(is_of), lines.filter(~is_of)
            self._put_aside(part, FBO, "incomplete")
            self.awaited.append(f"The statement in {part['file'][0]} lacks {lacking}.")
        return lines

    def _counted_once(self, kind: str, files: list[FileUse]) -> list[Part]:
        contract, work = KINDS[kind], self.work
        repeated = pl.Series(dtype=pl.UInt64)
        if len(files) > 1 or any(use.arrival and use.arrival.repeats_ids for use in files):
            repeated = repeated_hashes(self.store.hashes(kind, _parts(files)))
        if repeated.len() and len(files) > 1:
            clashes = repeats.contradicting_files(self._rows_with(kind, _parts(files), repeated), contract)
            files = self._hold(
                kind, files, {file: _Clash(other_file=other, about=id_) for file, (other, id_) in clashes.items()}
            )
        parts = _parts(files)

        earlier: list[Part] = []
        if contract.lists == "events" and parts:
            first = work.day.date - timedelta(work.day.settings.resend_days)
            if before := work.parts_between(kind, first, work.yesterday):
                seen = shared_hashes(self.store.hashes(kind, parts), self.store.hashes(kind, before))
                repeated, earlier = pl.concat([repeated, seen]), before if seen.len() else []
        if contract.lists == "events" and "card_id" in contract.schema:
            parts = self._with_cards(kind, parts)
        if repeated.is_empty():
            return parts
        affected = self.store.holding(kind, parts, repeated)
        rows = self._rows_in(kind, affected, repeated)
        dropped = repeats.find_repeats(rows, self._rows_with(kind, earlier, repeated), contract)
        self.set_aside.append(dropped)
        dropped = dropped.select("file", "line")

        def remove(rows: pl.DataFrame) -> pl.DataFrame:
            return rows.join(dropped, on=["file", "line"], how="anti", maintain_order="left")

        def without_dropped(part: Part) -> list[Part]:
            return self._rewrite(kind, [part], remove) if part in affected else [part]

        return list(chain.from_iterable(two_at_once(without_dropped, parts)))

    def _with_cards(self, kind: str, parts: list[Part]) -> list[Part]:
        rows, cards = self.store.scan(kind, parts), self.work.tables["cards"]
        if not cards and (kind != "network" or not rows.select(pl.count("card_token")).collect().item()):
            return parts
        resolve = resolve_tokens(rows, self.store.scan("cards", cards))
        return self._rewrite(kind, parts, resolve) if resolve else parts

    def _hold(self, kind: str, files: list[FileUse], clashes: dict[str, _Clash]) -> list[FileUse]:
        """Sets aside each file that disagrees with another, and returns the rest."""
        kept = []
        for use in files:
            if use.arrival and (clash := clashes.get(use.arrival.name)):
                reason = f"{use.arrival.name} and {clash.other_file} disagree about {clash.about}, so both are held."
                self.held.append(replace(use, status="held", blocking=True, reason=reason))
                rows = self.store.read(kind, use.parts).with_columns(other_file=pl.lit(clash.other_file))
                self.set_aside.append(repeats.as_set_aside(rows, KINDS[kind], "held"))
            else:
                kept.append(use)
        return kept

    def _rows_with(self, kind: str, parts: list[Part], hashes: pl.Series) -> pl.DataFrame:
        return self._rows_in(kind, self.store.holding(kind, parts, hashes), hashes)

    def _rows_in(self, kind: str, parts: list[Part], hashes: pl.Series) -> pl.DataFrame:
        return self.store.scan(kind, parts).filter(id_hashes(kind).is_in(hashes.implode())).collect()

    def _rewrite(self, kind: str, parts: list[Part], change: Callable[[pl.DataFrame], pl.DataFrame]) -> list[Part]:
        return self.store.put_all(kind, (change(self.store.read(kind, [part])) for part in parts))


def _parts(files: list[FileUse]) -> list[Part]:
    return [part for use in files for part in use.parts]


def gaps_in(notes: dict[str, list[list[str]]]) -> tuple[Gap, ...]:
    """The notes store each gap as a JSON list of its kind, day and subject."""
    stored = notes.get("gaps", [])
    return tuple(Gap(kind=kind, file_date=date.fromisoformat(day), subject=subject) for kind, day, subject in stored)


_FROM_FILES = ("landed_files",)
STAGE = Stage(
    "validated_rows",
    select_rows,
    {
        **dict.fromkeys(REGISTER_KINDS, _FROM_FILES),
        **dict.fromkeys(KINDS, _FROM_FILES),
        "network": ("landed_files", "cards"),
        "set_aside": _FROM_FILES,
        "file_gaps": _FROM_FILES,
    },
    settings=("start_date", "resend_days", "reference"),
    reads_files=True,
)
