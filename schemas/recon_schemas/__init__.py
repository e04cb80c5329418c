"""What every part of Tieout agrees on: tables, codes, events, settings and the layout of a home."""
