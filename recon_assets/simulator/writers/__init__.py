"""Reports as files, in each format that Tieout reads. Written from the formats' descriptions, not from the readers."""
