"""A synthetic table as a file, with the user's own names and types."""

from __future__ import annotations

from pathlib import Path

from ..model.table import Table
from ..report.exports import as_cell
from ..tables.frames import as_users_frame


def content_of(table: Table, path: Path) -> bytes:
    frame = as_users_frame(table)
    for name, column in table.schema["columns"].items():
        if column.get("date") and column.get("integer"):
            frame[name] = frame[name].dt.date
        elif column.get("integer") or column["kind"] == "categorical":
            # So that a gap does not turn whole numbers into fractions.
            frame[name] = frame[name].convert_dtypes()
    if path.suffix.lower() == ".parquet":
        return bytes(frame.to_parquet(index=False))
    for name, column in table.schema["columns"].items():
        if any(isinstance(label, str) for label in column.get("categories", ())):
            frame[name] = frame[name].map(as_cell, na_action="ignore")
    return (
        frame.rename(columns=as_cell)
        .to_csv(index=False)
        .encode("utf-8-sig" if _needs_mark(table) else "utf-8")
    )


def _needs_mark(table: Table) -> bool:
    """Tells whether a spreadsheet would garble the text without a byte-order mark."""
    return not str(table.schema).isascii()
