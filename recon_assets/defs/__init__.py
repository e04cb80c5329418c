"""The Dagster assets, checks, schedules and sensors of reconciliation."""
