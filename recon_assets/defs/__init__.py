"""The Dagster assets, checks, schedules and sensors of reconciliation.

Dagster's web server and daemon load the instance's classes from here, so this file imports nothing.
"""
