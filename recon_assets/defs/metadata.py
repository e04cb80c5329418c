"""What Dagster shows of a table, and of each of its partitions.

Text from files and people goes only into text and table values, which the UI never reads as Markdown.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import cache, cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

import dagster as dg
import polars as pl

from recon_assets.engine import ENGINE_VERSION
from recon_assets.pipeline.plan import Plan
from recon_assets.pipeline.runner import Runner
from recon_assets.pipeline.stages import STAGE_OF
from recon_assets.review.figures import DayFigures, ProgramFigures
from recon_assets.review.figures.proof import LACKING, OWED, Proof, figures_in_use
from recon_assets.review.figures.sources import SourceFile, SourceFiles
from recon_assets.review.history import History
from recon_assets.review.restatements import Restatement, Restatements
from recon_assets.review.wording import counted, figure, label
from recon_assets.storage.digests import digest
from recon_assets.storage.parts import control_totals, count_rows
from recon_assets.storage.results import Result
from recon_schemas import kinds
from recon_schemas.currencies import to_major
from recon_schemas.figures import FBO_BALANCE, IN_BREAKS
from recon_schemas.kinds import KINDS
from recon_schemas.lake_tables import TABLES
from recon_schemas.tables.contract import Contract
from recon_schemas.tables.proof import BREAKS, CONTROL_RESULTS, FBO_PROOF
from recon_schemas.tables.rows import LANDED_FILES, SET_ASIDE

LISTED = 20
"""The most rows of any list of files, causes or breaks."""
_LONGEST_TEXT = 400
_FILE_COLUMN = f"{LANDED_FILES.name}.file"
_EXPLAINED = (FBO_PROOF.name, BREAKS.name, CONTROL_RESULTS.name)
"""The tables that link to the workbench, and say what a restatement moved whether or not their own rows changed."""

Metadata = dict[str, Any]


def as_table(rows: Iterable[Mapping[str, object]]) -> dg.TableMetadataValue:
    """Of at least one row. Each cell is text, so that no amount passes through a float in the browser."""
    records = [{name: "" if cell is None else _clipped(str(cell)) for name, cell in row.items()} for row in rows]
    schema = dg.TableSchema([dg.TableColumn(name) for name in records[0]])
    return dg.MetadataValue.table([dg.TableRecord(record) for record in records], schema)


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def code_version(contract: Contract) -> str:
    return f"engine {ENGINE_VERSION}, contract {contract.version}"


def table_metadata(contract: Contract, shown: frozenset[str] = frozenset(TABLES)) -> Metadata:
    """Its lineage names only the tables that are `shown` as assets."""
    columns = [
        dg.TableColumn(c.name, str(c.dtype), c.description, dg.TableColumnConstraints(nullable=not c.required))
        for c in contract.columns
    ]
    metadata: Metadata = {"dagster/column_schema": dg.TableSchema(columns)}
    if sources := _column_sources(contract.name, shown):
        lineage = {
            name: [dg.TableColumnDep(dg.AssetKey(table), column) for table, column in (s.split(".") for s in origins)]
            for name, origins in sources.items()
        }
        metadata["dagster/column_lineage"] = dg.TableColumnLineage(lineage)
        if contract.name not in KINDS:
            metadata["column_sources"] = _lineage_table(contract, shown)
    return metadata


@cache
def _column_sources(table: str, shown: frozenset[str]) -> dict[str, tuple[str, ...]]:
    """The `table.column` names that each column is made from. Every value of an input is read from a landed file."""
    contract = TABLES[table]
    sources = {column.name: column.sources for column in contract.columns if column.sources}
    if table in KINDS or contract is SET_ASIDE:
        sources = dict.fromkeys(contract.schema, (_FILE_COLUMN,)) | sources
    if contract is kinds.NETWORK:
        sources["card_id"] += (f"{kinds.CARDS.name}.card_id", f"{kinds.CARDS.name}.card_token")
    kept = {name: tuple(s for s in origins if s.partition(".")[0] in shown) for name, origins in sources.items()}
    return {name: origins for name, origins in kept.items() if origins}


def _input_columns(column: str, shown: frozenset[str]) -> list[str]:
    """The columns of input files at the end of every path from this `table.column`."""
    seen, unvisited, inputs = {column}, [column], []
    while unvisited:
        table, name = (source := unvisited.pop()).split(".")
        if table in KINDS or table == LANDED_FILES.name:
            inputs.append(source)
        else:
            unvisited += (new := set(_column_sources(table, shown).get(name, ())) - seen)
            seen |= new
    return sorted(inputs)


def _lineage_table(contract: Contract, shown: frozenset[str]) -> dg.TableMetadataValue:
    """Each column's sources and then, after an arrow, the columns of the input files that those come from."""
    rows = []
    for name in contract.schema:
        sources = _column_sources(contract.name, shown).get(name, ())
        inputs = _input_columns(f"{contract.name}.{name}", shown)
        by_table = groupby((column.split(".") for column in inputs), key=itemgetter(0))
        files = ", ".join(f"{table} ({', '.join(column for _, column in columns)})" for table, columns in by_table)
        path = ", ".join(sources) + (f" ← {files}" if inputs and set(inputs) != set(sources) else "")
        rows.append({"column": name, "made from": path or "the day, the settings or decisions"})
    schema = dg.TableSchema([dg.TableColumn(name) for name in rows[0]])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in rows], schema)


@cache
def made_from(table: str) -> frozenset[str]:
    """The table, and every table upstream of it."""
    return frozenset([table]).union(*map(made_from, STAGE_OF[table].tables[table]))


class Partitions:
    """One program's current results, as Dagster shows them."""

    def __init__(self, runner: Runner, plan: Plan, results: Mapping[tuple[str, date], Result]) -> None:
        self._runner, self._plan, self._results = runner, plan, results
        self.days = [day for day in plan.files if day >= plan.settings.start_date]
        self.figures = ProgramFigures(plan.program, self.days, self._scan)
        self._files: dict[date, tuple[list[SourceFile], list[SourceFile]]] = {}

    @property
    def day_with_undated_breaks(self) -> date | None:
        """The newest day, if any break is about no day. Those are in no partition, and are checked with that day's."""
        head = self._runner.head
        return head.newest if head.undated and head.undated.tables else None

    def result(self, table: str, day: date) -> Result | None:
        return self._results.get((STAGE_OF[table].name, day))

    def data_version(self, table: str, day: date) -> str:
        """Equal rows on one day give an equal version, since a part is named by its content."""
        parts = self._results[STAGE_OF[table].name, day].tables[table]
        return digest(self._plan.program, day, [part.path for part in parts])[:32]

    def metadata(self, table: str, day: date) -> Metadata:
        result = self._results[STAGE_OF[table].name, day]
        parts, metadata = result.tables[table], Metadata()
        if table == FBO_PROOF.name:
            metadata |= _proof(self.figures.on(day))
        if table in _EXPLAINED:
            address = self._runner.home.settings.workbench.address
            metadata["workbench"] = dg.MetadataValue.url(f"{address}/programs/{self._plan.program}/days/{day}")
        metadata |= self._restatement(table, day)
        metadata |= {"dagster/partition_row_count": count_rows(parts), "data_version": self.data_version(table, day)}
        totals = control_totals(parts)
        if table == FBO_PROOF.name:  # An unknown balance would add up to zero.
            totals = {p.currency: totals[p.currency] for p in self.figures.on(day).proofs if p[FBO_BALANCE] is not None}
        if totals:
            metadata["control_totals"] = {currency: to_major(amount, currency) for currency, amount in totals.items()}
        if result.run_id:
            metadata["computed_by"] = dg.MetadataValue.dagster_run(result.run_id)
        if files := self._source_files(table, day):
            metadata["source_files"] = {file.arrival.name: file.arrival.sha256 for file in files}
            if table == FBO_PROOF.name:
                metadata["files"] = as_table(_file_row(file, day, self._plan.settings.start_date) for file in files)
        return metadata

    def _scan(self, table: str, day: date) -> pl.LazyFrame:
        if table == BREAKS.name and day == self.day_with_undated_breaks:
            return self._runner.head.scan(table, [day])
        result = self.result(table, day)
        return self._runner.parts.scan(table, result.tables[table] if result else [])

    @cached_property
    def _sources(self) -> SourceFiles:
        files = (
            SourceFile(use.arrival, dated=use.file_date, counts_on=day)
            for day, uses in self._plan.files.items()
            for use in uses
            if use.arrival and use.status == "in_force"
        )
        return SourceFiles(self._plan.settings.start_date, files, self._plan.settings.reference.changes)

    def _source_files(self, table: str, day: date) -> list[SourceFile]:
        if day not in self._files:
            carried = self._sources.carried_into(day, self.figures.on(day).statement_days)
            self._files[day] = self._sources.of_day(day), carried
        own, carried = self._files[day]
        if made_from(table).isdisjoint(KINDS):  # It is about the day's files, whatever their kind.
            return own
        if table in KINDS and KINDS[table].lists != "register":
            carried = [file for file in carried if file.arrival.kind != table]  # It holds the day's own rows alone.
        return [file for file in own + carried if file.arrival.kind in made_from(table)]

    @cached_property
    def _restatements(self) -> Restatements:
        return Restatements(History(self._runner.home, self._runner.head))

    @cached_property
    def _restated_days(self) -> set[date]:
        return self._runner.store.restated_days()

    def _restatement(self, table: str, day: date) -> Metadata:
        """The day's last one. A run of only the earlier assets states no day, so its results have none yet."""
        if day not in self._restated_days:  # As a new day is not, and then the history need not be read.
            return {}
        last = next(reversed(self._restatements.of_day.get(day, [])), None)
        result = self.result(table, day)
        if last is None or result is None or last.new["stages"].get(result.stage) != result.fingerprint:
            return {}
        changed = "changed" if table in last.tables else "did not change"
        metadata: Metadata = {
            "restated": dg.MetadataValue.text(f"This is version {last.version} of the day. This table {changed}.")
        }
        if table in last.tables or table in _EXPLAINED:
            more = [f"And {len(last.why) - LISTED:,} more."] if len(last.why) > LISTED else []
            metadata["restated_because"] = as_table({"cause": cause} for cause in last.why_in_brief[:LISTED] + more)
        if table in _EXPLAINED and (moved := _moves(last, with_breaks=table == BREAKS.name)):
            metadata["moved"] = as_table(moved)
        return metadata


def _moves(restatement: Restatement, with_breaks: bool) -> list[dict[str, str]]:
    moves = [move._asdict() for move in (restatement.break_moves(LISTED) if with_breaks else restatement.moves)]
    if with_breaks and restatement.breaks.height > LISTED:
        more = counted(restatement.breaks.height - LISTED, "more break")
        moves.append(dict.fromkeys(moves[0], "") | {"what": f"and {more}"})
    return moves


def _file_row(file: SourceFile, day: date, start_date: date) -> dict[str, object]:
    role = "the day's own" if file.counts_on == day else "opening" if file.counts_on < start_date else "carried forward"
    return {"file": file.arrival.name, "dated": file.dated, "rows": f"{file.rows:,}", "counts as": role}


def _proof(day: DayFigures) -> Metadata:
    metadata: Metadata = {"headline": dg.MetadataValue.text(day.headline)}
    return metadata | ({"proof": as_table(_proof_rows(day.proofs))} if day.proofs else {})


def _proof_rows(proofs: Sequence[Proof]) -> Iterable[dict[str, str]]:
    def row(name: str, amounts: Iterable[int | None]) -> dict[str, str]:
        return {"figure": name} | {p.currency: figure(a, p.currency) for p, a in zip(proofs, amounts, strict=True)}

    for each in figures_in_use(proofs):
        yield row(label(each.name), (proof[each] for proof in proofs))
        if each is IN_BREAKS and any(any(proof.in_breaks) for proof in proofs):
            yield row(f"of which {OWED}", (proof.in_breaks.owed for proof in proofs))
            yield row(f"of which {LACKING}", (proof.in_breaks.lacking for proof in proofs))
    yield row("cover", (proof.cover for proof in proofs))
    yield {"figure": "status"} | {proof.currency: label(proof.status) for proof in proofs}
