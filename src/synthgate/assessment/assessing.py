"""From a synthetic table and the real one to an assessment, its page and its owner's notes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..cards.owner import private_folder, workspace_key
from ..cards.workspace import Workspace
from ..data.splits import Splits
from ..errors import InputError, near_private_values
from ..evidence.files import to_bytes
from ..files import replace_file, require_replaceable
from ..measures.k_marginal import k_marginal
from ..measures.rates import FEWEST_ROWS
from ..model.measure import Tables
from ..model.policy import Policy
from ..model.table import Table
from ..privacy.columns import Values
from ..session.inputs import dataset_from
from ..session.policy import policy_of
from ..session.progress import ProgressDisplay
from . import scoring
from .copies import Copies, copies_in
from .reading import MIN_ROWS, Coded, Reader
from .result import TITLE, Assessment
from .risks import risks_of

if TYPE_CHECKING:
    import pandas as pd

    Rows = str | PathLike[str] | pd.DataFrame

_NO_HOLDOUT = (
    "Not measured, for lack of held-out rows: prediction, singling out, linkability and inference. "
    "Give --holdout, with real rows that the file's maker never saw."
)
_NO_SIGNAL = "Prediction is not measured: even the real rows do not predict the held-out ones."
_UNMATCHED = (
    "Most values are unknown or missing in: {}. Equal rows and risks go by the other columns. If "
    "those values are the real categories under other names, rename them and assess it again."
)
_OWNERS_FIRST_LINE = "An assessment's counts, for the table's owner alone. Do not share them."
_FEWEST_SHOWN = 3  # rows
_STEPS, _STEPS_WITH_A_HOLDOUT = 5, 8


def assess(
    synthetic: Rows,
    real: str | pd.DataFrame,
    /,
    *,
    holdout: Rows | None = None,
    report: str | PathLike[str] | None = None,
    workspace: str | PathLike[str] = ".",
    **card: Any,
) -> Assessment:
    """Scores a synthetic table against the real rows that it was made from.

    `real` is a dataset card's name, or a DataFrame: then further keywords are a card's keys.
    With `report`, it writes `report.html` into that folder, and the owner's counts into `private/`.
    """
    opened = Workspace.open(Path(workspace).absolute())
    policy = policy_of(opened)
    path = None if report is None else Path(report) / "report.html"
    if path:
        require_replaceable(path, _is_assessment, "Or it is an audit's. Choose another folder.")
    progress = ProgressDisplay(sys.stderr)
    with progress.during("assessing"):
        assessment = _assessed(synthetic, real, holdout, card, opened, policy, progress.say)
    return _written(assessment, path, opened.root) if path else assessment


def _assessed(
    synthetic: Rows,
    real: str | pd.DataFrame,
    holdout: Rows | None,
    card: Mapping[str, Any],
    opened: Workspace,
    policy: Policy,
    say: Callable[[str], None],
) -> Assessment:
    step = _steps(say, _STEPS if holdout is None else _STEPS_WITH_A_HOLDOUT)
    step("Reading the real rows")
    dataset = dataset_from(opened, real, card, say, keeps_source=True)
    with near_private_values("reading the real rows"):
        reader = Reader(dataset)
    step("Reading the synthetic table")
    file, held_out = reader.read(synthetic, "the synthetic table"), None
    if holdout is not None:
        step("Reading the held-out table")
        held_out = reader.read(holdout, "the held-out table")
    name = Path(synthetic).name if isinstance(synthetic, str | PathLike) else "A DataFrame"
    with near_private_values("scoring it"):
        splits = Splits(replace(dataset, table=reader.real), partial(workspace_key, opened.root))
        subject = f"{name} against {dataset.name}"
        return _scored(subject, reader, splits, file, held_out, policy, step)


def _steps(say: Callable[[str], None], count: int) -> Callable[[str], None]:
    numbers = iter(range(1, count + 1))
    return lambda doing: say(f"[{next(numbers)}/{count}] {doing}")


def _scored(
    subject: str,
    reader: Reader,
    splits: Splits,
    file: Coded,
    held_out: Coded | None,
    policy: Policy,
    step: Callable[[str], None],
) -> Assessment:
    real, rng = reader.real, np.random.default_rng(splits.seed(0))
    others = [file, held_out] if held_out else [file]
    unmatched = list(dict.fromkeys(name for other in others for name in other.unmatched))
    notes = [_UNMATCHED.format(", ".join(unmatched))] if unmatched else []
    if len(real.schema["columns"]) - len(unmatched) < 2:
        raise InputError(f"Too few columns can be compared. {notes[0]}")

    step("Looking for real rows")
    holdout = held_out.table.without(unmatched) if held_out else None
    at_risk = Tables(file.table.without(unmatched), real.without(unmatched), holdout)
    # Ranges would hide a copy among chance matches, so numbers are compared where all have them.
    uncut = [name for name in reader.uncut if all(name in other.uncut for other in others)]
    exact = [
        _with_columns(table, {name: numbers[name] for name in uncut}).without(unmatched)
        for table, numbers in [(real, reader.uncut), *((each.table, each.uncut) for each in others)]
    ]
    to_compare = Tables(exact[1], exact[0], exact[2] if held_out else None)
    copies, risks = copies_in(to_compare, reader.people), []
    if held_out:
        step("Trying three attacks")
        limit = scoring.limit_of(policy, "reidentification_risk", "max_risk")
        risks = list(risks_of(at_risk, limit, rng))

    step("Comparing columns")
    # As in the audits: a secret draw of a round number of rows, so that no score counts people.
    labelled = _to_score(file.table, rng)
    if len(labelled) < MIN_ROWS:
        raise InputError(f"Too few rows of the synthetic table have a {real.schema['target']}.")
    tables = Tables(labelled, _to_score(real, rng, splits.used_rows))
    assert tables.train is not None
    if len(labelled) < len(file.table) and _lacking_a_target(real) < FEWEST_ROWS:
        # The real rows give no reason to leave these out, so they count against the file.
        tables = replace(tables, synthetic=file.table.take(rng.permutation(len(file.table))))
    columns = scoring.of_columns(tables, file, real, policy)
    of_rules = scoring.of_rules(file.table, reader.schema, policy)
    step("Comparing pairs of columns")
    of_pairs, pairs = scoring.of_pairs(tables, policy)
    scores = [*scoring.worst_of(columns), *of_rules, *of_pairs]
    nist_score = k_marginal(real, file.table)
    if held_out:
        step("Testing prediction")
        to_test = replace(tables, synthetic=labelled, holdout=_to_score(held_out.table, rng))
        if real.target_kind and (signal := scoring.of_prediction(to_test, policy)):
            scores.append(signal)
        elif real.target_kind:
            notes.append(_NO_SIGNAL)
    else:
        notes.append(_NO_HOLDOUT)

    found = None
    if holdout:
        found = _share(copies.found, len(real)), _share(copies.held_out_found, len(holdout))
    return Assessment(
        subject,
        scores,
        columns,
        pairs,
        nist_score,
        risks,
        equal_rows=_share(copies.equal, len(file.table)),
        has_equal_rows=copies.equal >= _FEWEST_SHOWN,
        holds_real_rows=copies.is_beyond_chance,
        copied_columns=copies.copied_columns,
        held_out_found=found,
        notes=[*notes, *(note for other in others for note in other.notes)],
        for_owner=[
            *_counts(copies, len(real), len(holdout) if holdout else 0),
            *(line for other in others for line in other.for_owner),
        ],
    )


def _to_score(table: Table, rng: np.random.Generator, most: int | None = None) -> Table:
    """Shuffles the rows, and leaves out those with no target, as the audits do."""
    rows = rng.permutation(len(table))[:most]
    if target := table.schema["target"]:
        rows = rows[~np.isnan(table.column(target)[rows])]
    return Table(table.schema, table.values.T[:, rows].T)  # each column stays in one piece


def _lacking_a_target(table: Table) -> int:
    return int(np.isnan(table.values[:, table.target_index]).sum())


def _with_columns(table: Table, columns: Mapping[str, Values]) -> Table:
    if not columns:
        return table
    each = [columns.get(name, table.column(name)) for name in table.schema["columns"]]
    return Table(table.schema, np.array(each).T)


def _share(count: int, rows: int) -> float:
    return round(count / rows, 2) if count >= _FEWEST_SHOWN else 0


def _counts(copies: Copies, real_rows: int, held_out_rows: int) -> Iterator[str]:
    yield f"{copies.equal:,} rows of the file equal a real row."
    yield f"It holds {copies.found:,} of the {real_rows:,} real rows."
    yield (
        f"{copies.unique:,} of those are one person's alone. The real rows' own repeats "
        f"explain about {copies.by_chance:,.0f}."
    )
    if held_out_rows:
        yield f"It holds {copies.held_out_found:,} of the {held_out_rows:,} held-out rows."


def _written(assessment: Assessment, page: Path, root: Path) -> Assessment:
    try:
        counts = private_folder(root) / f"{page.parent.resolve().name}.assessment.txt"
        first_line = _OWNERS_FIRST_LINE.encode()
        require_replaceable(counts, lambda text: text.startswith(first_line), "Move it.")
        lines = [_OWNERS_FIRST_LINE, "", assessment.subject, *assessment.for_owner, ""]
        replace_file(counts, "\n".join(lines).encode("utf-8", "backslashreplace"))
        note = f"Counts and categories are for the owner alone, in private/{counts.name}."
    except OSError as error:
        note = f"The counts for the table's owner cannot be written: {error.strerror}."
    assessment = replace(assessment, notes=[*assessment.notes, note], path=page)
    try:
        page.parent.mkdir(parents=True, exist_ok=True)
        replace_file(page, to_bytes(assessment._page()))
    except OSError as error:
        raise InputError(f"{page} cannot be written: {error.strerror}.") from None
    return assessment


def _is_assessment(content: bytes) -> bool:
    return f"<title>{TITLE}</title>".encode() in content
