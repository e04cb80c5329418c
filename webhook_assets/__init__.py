"""Webhooks: what changed goes to an outbox, and from there to each endpoint."""
