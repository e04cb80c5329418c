"""How a table is declared. One declaration gives its Polars schema, its pandera schema and its documentation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from recon_schemas.currencies import EXPONENTS, MAX_MINOR

if TYPE_CHECKING:
    import pandera.polars as pa


class ContractError(Exception):
    """A frame broke its table's contract. The message names columns, never values: they may be card numbers."""


@dataclass(frozen=True)
class Column:
    name: str
    description: str
    dtype: type[pl.DataType] = pl.String
    required: bool = False
    allowed: tuple[str, ...] = ()
    limit: int | None = None
    sources: tuple[str, ...] = ()
    """The `table.column` names that this column is made from."""

    @property
    def rule(self) -> pl.Expr | None:
        """True where a value is acceptable; None if every value is."""
        value = pl.col(self.name)
        if self.allowed:
            return value.is_in(self.allowed).fill_null(not self.required)
        if self.limit is not None:
            return value.is_between(-self.limit, self.limit).fill_null(not self.required)
        return value.is_not_null() if self.required else None


def amount(name: str, description: str, *, required: bool = True) -> Column:
    """An amount as a party sent it, bounded so that arithmetic on a few of them cannot overflow."""
    return Column(name, f"{description} In minor units.", pl.Int64, required, limit=MAX_MINOR)


def currency(*, required: bool = True) -> Column:
    return Column("currency", "ISO 4217 code.", required=required, allowed=tuple(EXPONENTS))


@dataclass(frozen=True)
class Contract:
    name: str
    grain: str
    """What one row is."""
    columns: tuple[Column, ...]
    key: str | None = None
    """The column that identifies a row to the party that sent it."""
    version: int = 1

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema({column.name: column.dtype for column in self.columns})

    @property
    def identity(self) -> list[str]:
        """The columns that two rows share if they claim to be the same thing; none if rows have no ids."""
        extra = {"balances": ["currency"], "opening_items": ["side", "currency"]}.get(self.name, [])
        return [self.key, *extra] if self.key else []

    def empty(self) -> pl.DataFrame:
        return self._empty.clone()

    @cached_property
    def _empty(self) -> pl.DataFrame:
        return pl.DataFrame(schema=self.schema)

    def conform(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The contract's columns in order, with nulls for those that the frame lacks."""
        present = dict(zip(frame.columns, frame.dtypes, strict=True))
        changes = [
            pl.col(name).cast(dtype) if name in present else self._nulls[name]
            for name, dtype in self.schema.items()
            if present.get(name) != dtype
        ]
        if changes and not present:
            return self.empty()
        return (frame.with_columns(changes) if changes else frame)[self.schema.names()]

    @cached_property
    def _nulls(self) -> dict[str, pl.Expr]:
        return {name: pl.lit(None, dtype).alias(name) for name, dtype in self.schema.items()}

    @cached_property
    def rules(self) -> dict[str, pl.Expr]:
        return {column.name: rule for column in self.columns if (rule := column.rule) is not None}

    @cached_property
    def pandera(self) -> pa.DataFrameSchema:
        """Names, order, types and values."""
        import pandera.polars as pa

        columns = {c.name: pa.Column(c.dtype, nullable=True, description=c.description) for c in self.columns}
        return pa.DataFrameSchema(columns, self._values.checks, strict=True, ordered=True, name=self.name)

    @cached_property
    def _values(self) -> pa.DataFrameSchema:
        """All value rules as one check, so that the frame is scanned once."""
        import pandera.polars as pa

        all_hold = pl.all_horizontal(rule.all() for rule in self.rules.values())
        check = pa.Check(lambda data: data.lazyframe.select(all_hold).collect(engine="in-memory").item(), name="values")
        return pa.DataFrameSchema(checks=[check])

    def validate(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Checks every row. Takes a collected frame because pandera skips value checks on a lazy one."""
        from pandera.errors import SchemaError, SchemaErrors

        # Pandera takes a millisecond per column to confirm what comparing the two schemas already shows.
        schema = self._values if frame.schema == self.schema else self.pandera
        try:
            schema.validate(frame)
        except (SchemaError, SchemaErrors, pl.exceptions.PolarsError):
            raise ContractError(f"{self.name} breaks its contract in: {', '.join(self._faults(frame))}") from None
        return frame

    def _faults(self, frame: pl.DataFrame) -> list[str]:
        if frame.schema != self.schema:
            return sorted({name for name, _ in set(frame.schema.items()) ^ set(self.schema.items())}) or ["order"]
        return [name for name, rule in self.rules.items() if not frame.select(rule.all()).item()]
