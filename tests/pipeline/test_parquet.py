"""A large part is written another way than a small one, and no reader may be able to tell."""

import duckdb
import polars as pl
import pytest

from recon_assets.storage.parquet import as_parquet
from recon_schemas.tables.matching import MATCHES

ROWS = 30_000
NTH = pl.int_range(ROWS)


def runs(*words):
    return pl.lit(pl.Series(words, dtype=pl.String)).gather(NTH * len(words) // ROWS)


@pytest.fixture
def rows():
    one_in_between = pl.when(NTH == 7).then(pl.lit("EUR")).otherwise(pl.lit("USD"))
    many_in_between = pl.when(NTH % 150 == 1).then(pl.lit("odd")).otherwise(pl.lit("arn"))
    columns = pl.select(
        item_id=NTH.cast(pl.String),
        amount_minor=NTH,
        currency=one_in_between,
        rule=many_in_between,
        side=runs("ledger", "network", "ledger"),
        why=runs(None, "", "A reason that is longer than a few letters: é", None),
    )
    return MATCHES.conform(columns)


def test_polars_and_duckdb_read_the_same_rows_and_types_as_from_a_plain_file(rows, tmp_path):
    ours, plain = tmp_path / "ours.parquet", tmp_path / "plain.parquet"
    ours.write_bytes(as_parquet(MATCHES, rows).getvalue())
    rows.write_parquet(plain)

    def by_duckdb(query, file):
        return duckdb.execute(query, [str(file)]).fetchall()

    assert (pl.read_parquet_schema(ours), pl.read_parquet(ours).rows()) == (MATCHES.schema, rows.rows())
    for query in ("from read_parquet(?)", "select * exclude (file_name) from parquet_schema(?)"):
        assert by_duckdb(query, ours) == by_duckdb(query, plain)


def test_the_bytes_do_not_depend_on_how_the_rows_lie_in_memory(rows):
    in_pieces = pl.concat([rows[:11], rows[11:20_000], rows[20_000:]])

    assert as_parquet(MATCHES, in_pieces).getvalue() == as_parquet(MATCHES, rows.rechunk()).getvalue()
