"""The story of an id: its lines in the files, its matches or near misses, and its breaks, decisions and webhooks."""
