"""Generated test data for any schema, chosen so that whatever is read from them shows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

_STREAM = 0x7ACE
_PLACES = 24  # copies of the row that neighbours replace
ADDED_ROWS = 601  # more than a usual batch, so that a number of batches changes too
_MISSING_SHARE = 0.25


def first_table(schema: Mapping[str, Any], rows: int, *, with_missing: bool = False) -> Any:
    """Makes the table to record.

    Each column depends on the one before it, and lacks its last category and its top. One row
    can move a column's median, and also the commonest category, which might fill missing values.
    """
    ranks, replaced = _ranks(len(schema["columns"]), rows, is_chain=True), places(rows)
    is_missing = np.random.default_rng([_STREAM, 3]).random(ranks.shape) < _MISSING_SHARE / 2
    is_missing &= _may_lack(schema) & with_missing
    ranks[replaced], is_missing[replaced] = -1, False
    order = np.where(is_missing, np.inf, ranks).argsort(axis=0).argsort(axis=0)
    is_high = order > ((~is_missing).sum(axis=0) - 1) // 2
    shares = ranks.clip(0) ** 2
    table = _values(schema, shares, 0.05 + 0.2 * ranks + 0.5 * is_high, skipped=-1)
    for index, column in enumerate(schema["columns"].values()):
        if is_missing[:, index].any() and len(column.get("categories", ())) > 1:
            table[:, index] = is_high[:, index]
    table[replaced] = _row(schema, [0])
    return np.where(is_missing, np.nan, table)


def unrelated_table(schema: Mapping[str, Any], rows: int) -> Any:
    """Makes a table that differs from the first in every share, range and dependence."""
    ranks = _ranks(len(schema["columns"]), rows, is_chain=False)
    table = _values(schema, np.sqrt(ranks), 0.3 + 0.65 * np.sqrt(ranks), skipped=0)
    is_missing = np.random.default_rng([_STREAM, 2]).random(table.shape) < _MISSING_SHARE
    return np.where(is_missing & _may_lack(schema), np.nan, table)


def one_row_repeated(schema: Mapping[str, Any], rows: int) -> Any:
    """Makes a table for code that treats a column apart if it has few values, or only one."""
    return np.tile(_row(schema, [0.37]), (rows, 1))


def one_row_apart(schema: Mapping[str, Any], rows: int) -> Any:
    """Makes a table for code that treats a rare category or an outlier apart."""
    table = one_row_repeated(schema, rows)
    table[rows // 2] = _row(schema, [1])
    return table


def few_values(schema: Mapping[str, Any], rows: int) -> Any:
    """Makes a table for code that takes a few distinct numbers for codes, or keeps a common one."""
    shares = (0.37, 0.37, 0.37, 0.37, 0.11, 0.53, 0.71, 0.93)
    return lengthened(np.array([_row(schema, [share]) for share in shares]), rows - len(shares))


def echo(schema: Mapping[str, Any], output: Any, rows: int) -> Any:
    """Makes a table of a fit's own output, for code that compares its output with the real rows."""
    table, plain = np.resize(output, (rows, output.shape[1])), one_row_repeated(schema, rows)
    low, high = _row(schema, [0]), _row(schema, [1])
    return np.where(np.isnan(table) & ~_may_lack(schema), plain, table.clip(low, high))


def lowest_rows(schema: Mapping[str, Any], rows: int) -> Any:
    return np.tile(_row(schema, [0]), (rows, 1))


def ranked_table(schema: Mapping[str, Any], rows: int, ratio: float) -> Any:
    """Makes five distinct rows, each `ratio` times as common as the one before it.

    For any ratio below a half, the same cells occur, and their counts have the same order.
    """
    patterns = ([0.03], [0.97], [0.03, 0.97], [0.97, 0.53, 0.03], [0.27, 0.77, 0.03, 0.97, 0.53])
    distinct = np.array([_row(schema, list(np.add(each, ratio * 1e-6))) for each in patterns])
    copies = (rows * (1 - ratio) * ratio ** np.arange(len(distinct))).astype(int) + 1
    copies[0] = max(rows - copies[1:].sum(), 1)
    return np.repeat(distinct, copies, axis=0)


def with_row(table: Any, position: int, row: Any) -> Any:
    changed = table.copy()
    changed[position] = row
    return changed


def constant_table(schema: Mapping[str, Any], rows: int) -> Any:
    """Makes identical rows. The first replacement then makes two columns in three vary."""
    return np.tile(_row(schema, [0, 0, 1]), (rows, 1))


def lengthened(table: Any, added: int) -> Any:
    """Appends copies of its first rows, so that each old row meets the draw that it met before."""
    return np.resize(table, (len(table) + added, table.shape[1]))


def places(rows: int) -> list[int]:
    return [rows * (2 * step + 1) // (2 * _PLACES) for step in range(_PLACES)]


def extreme_rows(schema: Mapping[str, Any]) -> list[Any]:
    """Makes rows that are as far as can be from the one that they replace, and from each other."""
    with_missing = np.where(_may_lack(schema), np.nan, _row(schema, [0.5, 0, 1]))
    return [_row(schema, [1]), with_missing, _row(schema, [0.25, 0.75, 0, 1, 0.5])]


def varied_rows(schema: Mapping[str, Any]) -> list[Any]:
    """Makes rows at mixed corners, for sums with signs, and on likely edges of bins."""
    corners: list[list[float]] = [
        [0, 1],
        [1, 1, 0, 0],
        [1, 0, 0, 1],
        [0.0] + [1.0] * len(schema["columns"]),
    ]
    return [_row(schema, each) for each in [*corners, [1 / 2], [1 / 3], [1 / 5]]]


def mostly_missing(schema: Mapping[str, Any], rows: int) -> Any:
    """Makes one whole row and then rows that lack all they may, for code that fills those in."""
    table = lowest_rows(schema, rows)
    table[1:, _may_lack(schema)] = np.nan
    return table


def out_of_bounds(schema: Mapping[str, Any]) -> Any:
    """Makes a row whose numbers lie far above their bounds."""
    row = _row(schema, [1])
    for index, column in enumerate(schema["columns"].values()):
        if column["kind"] == "numeric":
            row[index] += 10 * (np.ptp(column["bounds"]) or 1)
    return row


def _may_lack(schema: Mapping[str, Any]) -> Any:
    return np.array([bool(column.get("missing")) for column in schema["columns"].values()])


def _row(schema: Mapping[str, Any], pattern: list[float]) -> Any:
    shares = np.resize(np.array(pattern, dtype=float), (1, len(schema["columns"])))
    return _values(schema, shares, shares, skipped=None)[0]


def _ranks(columns: int, rows: int, *, is_chain: bool) -> Any:
    rng = np.random.default_rng([_STREAM, is_chain])
    ranks = rng.random((rows, columns))
    for index in range(1, columns) if is_chain else range(columns - 1):
        follows = rng.random(rows) < 0.9 - 0.3 * index / columns
        ranks[follows, index] = ranks[follows, index - 1 if is_chain else -1]
    return ranks


def _values(
    schema: Mapping[str, Any], of_categories: Any, of_range: Any, skipped: int | None
) -> Any:
    """Turns shares between 0 and 1 into categories' codes and numbers.

    Of three categories or more, the one at `skipped` is not used.
    """
    table = np.empty(of_categories.shape)
    for index, column in enumerate(schema["columns"].values()):
        if column["kind"] == "numeric":
            values = np.interp(of_range[:, index], [0, 1], column["bounds"])
            table[:, index] = values.round() if column.get("integer") else values
            continue
        codes = np.arange(len(column["categories"]))
        codes = np.delete(codes, skipped) if skipped is not None and len(codes) > 2 else codes
        table[:, index] = codes[
            (of_categories[:, index] * len(codes)).astype(int).clip(0, len(codes) - 1)
        ]
    return table
