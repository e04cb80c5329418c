"""Many rows in or out of the database as one JSON value.

Row by row, Postgres costs a round trip each, and SQLite's driver gives up the GIL each time to a busy event loop.
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB


def rows_in(dialect: str, **types: type[sa.types.TypeEngine]) -> sa.Subquery:
    """The parameter `rows`, a JSON array of arrays, as a table with these columns."""
    text = sa.bindparam("rows", type_=sa.Text)
    each = sa.func.json_each(text) if dialect == "sqlite" else sa.func.jsonb_array_elements(sa.cast(text, JSONB))
    value = each.table_valued("value").c.value

    def field(index: int) -> sa.ColumnElement[Any]:
        if dialect == "sqlite":
            return sa.func.json_extract(value, sa.literal_column(f"'$[{index}]'"))
        return value.op("->>")(sa.literal_column(str(index)))

    return sa.select(*(sa.cast(field(i), kind).label(name) for i, (name, kind) in enumerate(types.items()))).subquery()


def rows_out(dialect: str, query: sa.Select) -> sa.ScalarSelect[str]:
    """The query's rows as the text of a JSON array of arrays, in no certain order."""
    columns = query.subquery().c
    if dialect == "sqlite":
        return sa.select(sa.func.json_group_array(sa.func.json_array(*columns))).scalar_subquery()
    text = sa.cast(sa.func.json_agg(sa.func.json_build_array(*columns)), sa.Text)
    return sa.select(sa.func.coalesce(text, "[]")).scalar_subquery()
