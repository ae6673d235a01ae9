"""`synthgate advise`: how many rows a table needs, and what would help."""
