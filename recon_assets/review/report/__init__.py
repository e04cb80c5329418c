"""The HTML report: a page per program and day, and an overview. Each page is one file, with no scripts or links out."""
