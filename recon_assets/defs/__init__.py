"""The Dagster assets, checks, schedules and sensors of reconciliation."""

import dagster as dg

from recon_assets.defs.assets import control_checks, stage_assets
from recon_assets.defs.liveness import RUN_LOCK, run_lock
from recon_assets.defs.steps import Launch
from recon_assets.pipeline.stages import STAGES


def build_assets(launch: Launch, program_days: dg.MultiPartitionsDefinition) -> dg.Definitions:
    return dg.Definitions(
        assets=[stage_assets(launch, stage, program_days) for stage in STAGES.values()],
        asset_checks=[control_checks(launch, program_days)],
        resources={RUN_LOCK: run_lock(launch.home)},
    )
