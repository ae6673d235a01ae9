"""The evidence file: everything that the report shows. It never holds a row."""
