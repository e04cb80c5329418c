"""Rechecks a home or an evidence pack. It shares no arithmetic with the engine, so that it can catch the engine out."""
