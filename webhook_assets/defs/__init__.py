"""The Dagster assets and sensors of webhook delivery."""
