"""A table as synthgate holds it: a public schema and one array of numbers per column."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

# One value and ten modes, which is what the viability paper's figures for d imply.
NUMERIC_WIDTH = 11

Label = str | bool | int | float
TargetKind = Literal["class", "number"] | None


class ColumnSchema(TypedDict):
    """The flags appear only when true."""

    kind: Literal["categorical", "numeric"]
    categories: NotRequired[list[Label]]
    bounds: NotRequired[list[float]]
    integer: NotRequired[bool]
    missing: NotRequired[bool]
    date: NotRequired[bool]  # days since 1970
    time: NotRequired[bool]  # seconds: since midnight, or of a duration
    edges: NotRequired[list[float]]  # of public bins, each from one edge up to below the next
    step: NotRequired[float]  # its values are multiples of this


class Schema(TypedDict):
    """As adapters get it. The order of its keys is part of a table's hash."""

    target: str | None
    columns: dict[str, ColumnSchema]
    rules: NotRequired[dict[str, list[str]]]  # each, with the columns that it names


@dataclass(frozen=True, eq=False)
class Table:
    """`values` is (rows, columns) in schema order: numbers, or label indices. NaN is missing."""

    schema: Schema
    values: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.values)

    @property
    def target_index(self) -> int:
        assert self.schema["target"] is not None
        return list(self.schema["columns"]).index(self.schema["target"])

    @property
    def target_kind(self) -> TargetKind:
        if (target := self.schema["target"]) is None:
            return None
        return "number" if self.schema["columns"][target]["kind"] == "numeric" else "class"

    @cached_property
    def classes(self) -> NDArray[np.intp]:
        return self.values[:, self.target_index].astype(np.intp)

    @property
    def strata(self) -> NDArray[np.intp]:
        """What a split keeps in proportion."""
        return self.classes if self.target_kind == "class" else np.zeros(len(self), dtype=np.intp)

    @property
    def dimension(self) -> int:
        """d: the encoded width, target included."""
        return sum(map(encoded_width, self.schema["columns"].values()))

    @cached_property
    def digest(self) -> str:
        content = hashlib.sha256(json.dumps(self.schema).encode())
        content.update(np.ascontiguousarray(self.values, "<f8").data)
        return content.hexdigest()

    def take(self, rows: NDArray[np.intp]) -> Table:
        return Table(self.schema, self.values[rows])

    def without(self, names: Collection[str]) -> Table:
        columns = self.schema["columns"]
        kept = {name: column for name, column in columns.items() if name not in names}
        values = self.values[:, [name in kept for name in columns]] if names else self.values
        rules = self.schema.get("rules", {}).items()
        still_apply = {rule: named for rule, named in rules if kept.keys() >= set(named)}
        return Table(self.schema | {"columns": kept}, values).with_rules(still_apply)

    def with_rules(self, rules: dict[str, list[str]]) -> Table:
        schema = Schema(target=self.schema["target"], columns=self.schema["columns"])
        return Table(schema | {"rules": rules} if rules else schema, self.values)

    def column(self, name: str) -> NDArray[np.float64]:
        return self.values[:, list(self.schema["columns"]).index(name)]

    def load(self) -> Table:
        return self

    @property
    def widths(self) -> dict[str, int]:
        """Each feature's share of d."""
        columns = self.schema["columns"].items()
        return {name: encoded_width(c) for name, c in columns if name != self.schema["target"]}


def encoded_width(column: ColumnSchema) -> int:
    present = NUMERIC_WIDTH if column["kind"] == "numeric" else len(column["categories"])
    return present + 1 if column.get("missing") else present
