"""Releasing a table: its conditions, the fit, the ledger and the files."""
