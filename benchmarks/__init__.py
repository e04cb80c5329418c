"""Timings of whole processes and of the readers. Run each module with `python -m benchmarks.NAME`."""
