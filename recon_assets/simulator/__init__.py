"""Simulated programs that know their own answers."""
