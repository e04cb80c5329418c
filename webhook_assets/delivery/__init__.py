"""Sends the outbox's events to endpoints, and keeps the record of it."""
