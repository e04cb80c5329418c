"""The stages of a day, in order. Each connects stored tables to the engine and stores what it returns."""

from recon_assets.pipeline.stages import balances, bank, breaks, files, matching, proof, reference, rows

STAGES = {
    stage.name: stage
    for stage in (
        files.STAGE, rows.STAGE, bank.STAGE, matching.STAGE, balances.STAGE, reference.STAGE, proof.STAGE, breaks.STAGE
    )
}  # fmt: skip
STAGE_OF = {table: stage for stage in STAGES.values() for table in stage.tables}
LAST_STAGE = breaks.STAGE
