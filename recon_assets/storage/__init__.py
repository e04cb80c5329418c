"""The record of files, results and decisions."""
