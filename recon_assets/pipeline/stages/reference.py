"""The reference data control."""

from recon_assets.pipeline.stage import Stage, Work


def check_references(work: Work) -> None:
    """Notes: whether the control `ran`, which it does only for a program that sends reference data."""
    work.notes = {"ran": False}


STAGE = Stage(
    "reference_findings",
    check_references,
    {"reference_findings": ("entities", "accounts", "cards", "transactions", "balances", "network")},
)
