"""The keys of every TOML file that users write."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, StringConstraints, model_validator

from ..model.policy import Use
from ..model.subject import Binning
from ..model.table import Label

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
ReplicateLimit = Annotated[int, Field(ge=5, le=500)]
ProfileName = Literal["quick", "standard", "paper"]

FRAME = "dataframe"  # the name and the path of a table that is given in Python
COLUMN_WORDS = {"description", "units"}  # a column's keys that only describe it
_SET_BY_SYNTHGATE = {"train", "schema", "epsilon", "delta", "rows", "seed"}


def package_of(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class ColumnCard(Keys):
    bounds: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    categories: Annotated[list[Label], Field(min_length=1)] | None = None
    edges: Annotated[list[float], Field(min_length=2)] | None = None
    groups: Annotated[dict[Text, list[Label]], Field(min_length=1)] | None = None
    other: Text | None = None
    blank: Text | None = None
    cuts: Annotated[list[float], Field(min_length=1)] | None = None
    kind: Literal["categorical", "numeric", "date", "time"] | None = None
    date_format: Text | None = None
    gaps: bool | None = None
    integer: bool | None = None
    step: Annotated[float, Field(gt=0)] | None = None
    missing: list[Label] | None = None
    # How a release is written.
    format: Text | None = None
    missing_as: str | None = None
    parquet_type: Text | None = None
    # A dataset's card sets these apart, in `words_for`.
    description: str | None = None
    units: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _dates_as_days(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        for key in ("bounds", "edges"):
            ends = keys.get(key)
            if isinstance(ends, list) and ends and all(isinstance(end, date) for end in ends):
                days = [end.toordinal() - date(1970, 1, 1).toordinal() for end in ends]
                keys = {"kind": "date"} | keys | {key: days}
        return keys

    @model_validator(mode="after")
    def _check(self) -> Self:
        kinds = ["categorical"] if self.labels or self.cuts else ["numeric", "date", "time"]
        kind = "date" if self.date_format else self.kind
        given = sum(bool(key) for key in (self.span, self.categories, self.groups, self.cuts))
        flags = self.gaps, self.integer, self.step, self.missing, self.blank
        formats = self.format, self.missing_as, self.parquet_type
        words = self.description, self.units
        says_nothing = not kind and all(key is None for key in (*flags, *formats, *words))
        if given > 1 or (kind not in (None, *kinds) if given else says_nothing):
            raise ValueError(
                "give either bounds = [low, high] or categories = [...], or else edges, cuts, "
                "groups, kind or date_format"
            )
        for key in ("integer", "step"):
            if getattr(self, key) is not None and "categorical" in (kind, *kinds):
                raise ValueError(f"{key} is for a column of numbers; remove it from one of labels")
        if self.integer and self.step and not self.step.is_integer():
            raise ValueError("with integer = true, step must be a whole number")
        if self.integer and not all(float(end).is_integer() for end in self.span or ()):
            raise ValueError("with integer = true, bounds must be whole numbers")
        if self.other and (not self.labels or self.other in self.labels):
            raise ValueError("other goes with categories or groups, and must not be one of them")
        if self.edges and self.edges != sorted(set(self.edges)):
            raise ValueError("edges must rise, with none repeated")
        if self.bounds and self.bounds != self.span:
            raise ValueError("edges give the bounds too; remove bounds")
        if self.cuts and self.cuts != sorted(set(self.cuts)):
            raise ValueError("cuts must rise, with none repeated")
        if self.bounds and self.bounds[0] > self.bounds[1]:
            raise ValueError("bounds must be [low, high], the lower one first")
        if self.categories and len(set(self.categories)) < len(self.categories):
            raise ValueError("categories lists a label twice; remove one")
        return self

    @property
    def labels(self) -> list[Label] | None:
        return list(self.groups) if self.groups else self.categories

    @property
    def span(self) -> list[float] | None:
        return [self.edges[0], self.edges[-1]] if self.edges else self.bounds

    @property
    def is_date(self) -> bool:
        return self.kind == "date" or bool(self.date_format)

    @property
    def declares_domain(self) -> bool:
        return bool(self.span or self.labels or self.cuts)

    @property
    def declares_kind(self) -> bool:
        return self.declares_domain or bool(self.kind or self.date_format or self.step)


class DatasetCard(Keys):
    path: Annotated[Path, Field(strict=False)] | None = None
    builtin: str | None = None
    target: Text | None = None
    person: Text | None = None
    max_rows_per_person: Annotated[int, Field(ge=1, le=10_000)] = 1
    people_may_repeat: bool = False
    not_people: list[str] = []
    drop: list[str] = []
    subgroups: list[str] = []
    columns: dict[str, ColumnCard] = {}
    rules: list[Text] = []
    train_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.8
    max_rows: Annotated[int, Field(ge=50)] | None = None
    header: bool | Annotated[list[Text], Field(min_length=2)] = True
    skip_lines: list[Annotated[int, Field(ge=1)]] = []
    sheet: Text | None = None
    separator: Literal[",", ";", "\t", "|"] | None = None
    encoding: Text | None = None
    missing: list[str] | None = None
    decimal: Literal[".", ","] | None = None
    invalid_rows: Literal["error", "drop"] = "error"
    line_end: Literal["\n", "\r\n", "\r"] | None = None
    space_after_separator: bool | None = None
    description: str = ""
    credit: str = ""
    unit: Text = "one row"
    unconfirmed: bool = False
    confirmed_by: str = ""
    public: bool | None = None
    population: Text | None = None
    _words: dict[str, dict[str, str]] = PrivateAttr(default_factory=dict)  # by column

    @model_validator(mode="after")
    def _set_words_apart(self) -> Self:
        """An entry in `columns` changes how a file is read, which mere words must never do."""
        for name, column in list(self.columns.items()):
            if words := column.model_dump(include=COLUMN_WORDS, exclude_none=True):
                self._words[name] = words
                self.columns[name] = column.model_copy(update=dict.fromkeys(words))
                if column.model_dump(exclude_none=True) == words:
                    del self.columns[name]
        return self

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.path is None and self.builtin is None:
            raise ValueError('add path = "your-table.csv"')
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError('encoding is unknown; give a name such as "cp1251"') from None
        if self.target in self.drop:
            raise ValueError("the target is also in drop; remove it there")
        if self.max_rows_per_person > 1 and not self.person:
            raise ValueError('max_rows_per_person needs person = "COLUMN"')
        if self.person and self.person in (self.target, *self.subgroups):
            raise ValueError("person is never synthesized, so it is no target and no subgroup")
        return self

    @property
    def reads_builtin(self) -> bool:
        """Tells a built-in table from a file of the user's that only borrows its card."""
        return bool(self.builtin) and (self.path is None or self.path.is_dir())

    @property
    def is_public(self) -> bool:
        return self.reads_builtin if self.public is None else self.public

    @property
    def known_column(self) -> str | None:
        """A name by which the header is found, so that no row can pass for it."""
        # A name such as score.1 may be ours, for a repeated heading.
        declared = min(self.columns, key=lambda name: "." in name, default=None)
        return self.target or self.person or declared

    def declares_domain(self, name: str) -> bool:
        return name in self.columns and self.columns[name].declares_domain

    @property
    def described_columns(self) -> list[str]:
        return list(self._words)

    def words_for(self, name: str) -> dict[str, str]:
        """Returns the column's `description` and `units`, where it has them."""
        return dict(self._words.get(name, {}))

    def as_written(self) -> dict[str, Any]:
        """Returns keys that give this card again."""
        keys = self.model_dump(exclude_defaults=True)
        for name, words in self._words.items():
            keys.setdefault("columns", {}).setdefault(name, {}).update(words)
        return keys


class NoiseFunction(Keys):
    kind: Literal["laplace", "gaussian", "selection"]
    scale: Text | Annotated[float, Field(gt=0)]
    value: Text | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind == "selection" and not self.value:
            raise ValueError("a selection needs value, the argument that holds its scores")
        return self


class NoiseCard(Keys):
    complete: bool = False
    functions: dict[str, NoiseFunction] = {}
    shortcuts: bool = True


class SynthesizerCard(Keys):
    adapter: Text
    requires: list[str] = []
    environment_note: str = ""
    python: Annotated[Path, Field(strict=False)] | None = None
    params: dict[str, Any] = {}
    delta: Annotated[float, Field(ge=0, lt=1)] = 1e-5
    gpu: bool = False
    fits_per_gpu: Annotated[int, Field(ge=1, le=64)] = 1
    together: bool = False
    baseline: bool = False
    seedable: bool = False
    binning: Binning = "own"
    min_rows: Annotated[int, Field(ge=0)] = 0
    sizes: dict[str, dict[str, Any]] = {}
    dp_variant: str = ""
    adjacency: Literal["add-remove", "replace"] | None = None
    noise: NoiseCard = NoiseCard()
    caveats: list[str] = []
    setup: str = ""
    fixes: dict[str, str] = {}
    unprotected: list[str] = []
    upgrade_of: Text | None = None
    description: str = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for requirement in self.requires:
            Requirement(requirement)
        reserved = _SET_BY_SYNTHGATE | ({"device"} if self.gpu else set())
        reserved |= {"seeds"} if self.together else set()
        for params in (self.params, *self.sizes.values()):
            if taken := sorted(reserved & params.keys()):
                raise ValueError(f"synthgate sets {taken[0]!r} for each fit; remove it from params")
            try:
                json.dumps(params)
            except TypeError:
                raise ValueError("params cannot hold a date or time; put it in quotes") from None
        variants = {json.dumps(self.params_for(size), sort_keys=True) for size in self.sizes}
        if len(variants) < len(self.sizes):
            raise ValueError("two sizes have the same parameters; make them differ or remove one")
        return self

    @property
    def delta_is_default(self) -> bool:
        return "delta" not in self.model_fields_set

    @property
    def effective_binning(self) -> Binning:
        """Its `binning`, but an adapter that gets no ε for bins learns none."""
        learns_none = self.binning == "learned" and self.params.get("bin_share") == 0
        return "fixed" if learns_none else self.binning

    def params_for(self, size: str | None) -> dict[str, Any]:
        return self.params if size is None else self.params | self.sizes[size]


class Selected(Keys):
    synthesizer: Text
    dataset: Text
    audits: Annotated[list[str], Field(min_length=1)] | None = None
    gpu_audits: list[str] = []  # selected too, but only by -m gpu
    uses: Annotated[list[Use], Field(min_length=1)] | None = None
    profile: ProfileName | None = None
    max_replicates: ReplicateLimit | None = None


class Waiver(Keys):
    audit: Text
    synthesizer: Text
    dataset: Text
    reason: Text
    arguments: dict[str, Label | list[Label]] = {}

    def covers(self, arguments: Mapping[str, object]) -> bool:
        return all(arguments.get(name) == value for name, value in self.arguments.items())


class PolicyCard(Keys):
    epsilon: Annotated[float, Field(gt=0)]
    delta: Annotated[float, Field(ge=0, lt=1)] | None = None
    uses: Annotated[list[Use], Field(min_length=1)] | None = None
    also_require: list[Text] = []
    thresholds: dict[str, dict[str, Any]] = {}


class Settings(Keys):
    """[tool.synthgate] in the workspace's pyproject.toml."""

    profile: ProfileName = "standard"
    policy: PolicyCard | None = None
    select: list[Selected] = []
    waivers: list[Waiver] = []
    max_replicates: ReplicateLimit | None = None
    allow_inconclusive: bool = False
    owner: str = ""
    intended_use: str = ""
    recipients: list[Text] = []
    review_by: date | None = None
