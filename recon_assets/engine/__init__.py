"""The controls, in pure Polars: frames and settings in, frames out."""
