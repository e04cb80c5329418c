"""Dagster's view of webhooks."""

import dagster as dg

from recon_schemas.home import Home
from webhook_assets.defs.assets import LEDGER, events_asset
from webhook_assets.defs.sensors import alarm_sensor, delivery_sensor


def build_definitions(home: Home, program_days: dg.MultiPartitionsDefinition) -> dg.Definitions:
    return dg.Definitions(
        assets=[events_asset(home, program_days), LEDGER], sensors=[delivery_sensor(home), alarm_sensor(home)]
    )
