"""The least that any tool could do: copy a day's three large files to Parquet with Polars, checking nothing.

Usage: python -m benchmarks.floor LANDING/PROGRAM YYYY-MM-DD OUT
"""

import sys
from pathlib import Path

import polars as pl

if __name__ == "__main__":
    landing, day, out = Path(sys.argv[1]), sys.argv[2].replace("-", ""), Path(sys.argv[3])
    for kind in ("transactions", "network", "balances"):
        rows = pl.scan_csv(landing / kind / f"{kind}_{day}.csv", infer_schema=False)
        rows.sink_parquet(out / f"{kind}.parquet", mkdir=True)
