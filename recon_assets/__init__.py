"""Reconciliation: files in, matches, proof and breaks out."""
