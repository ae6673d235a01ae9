"""Does the synthesizer return the table that it was asked for?"""

from __future__ import annotations

from ...model.bench import Bench, FitFailed, Request, Sample
from ...model.claim import Declaration, NotApplicable
from ...model.finding import Finding
from ...model.measure import Measure, Tables
from ...model.plan import Point
from ...model.records import JsonObject
from ...model.subject import Subject
from ...model.trial import Trial
from ...stats.arguments import require_above, require_enough_rows
from ...stats.describing import at_epsilon
from ...stats.exact import count_check
from .drawn_tables import draw_samples

_REAL_ROWS = 1000


def _fractions(tables: Tables) -> dict[str, int]:
    """Counts the fractions in each column of whole numbers that has any."""
    table = tables.synthetic
    whole = (name for name, column in table.schema["columns"].items() if column.get("integer"))
    return {name: count for name in whole if (count := int((table.column(name) % 1 > 0).sum()))}


def _without_counts(score: JsonObject) -> JsonObject:
    return dict.fromkeys(score, 1)


FRACTIONS = Measure(
    "fractions", 1, _fractions, reads_unfinished=True, for_reviewers=_without_counts
)


@Declaration(
    topic="utility",
    revision=4,
    on_pass="It returns the table that was asked for",
    on_fail="It returns a malformed table",
    remedy="Make the adapter return the asked rows, with the schema's columns, labels and bounds.",
    cases=None,
    counts_at_any_epsilon=True,
)
def contract(bench: Bench, /, *, epsilon: float = 1) -> Finding:
    """Output has the asked rows, columns, types and domain, on drawn tables and on the dataset."""
    require_above(0, epsilon=epsilon)
    require_enough_rows(bench.subject)
    samples = draw_samples(bench.profile.contract_tables, bench.subject.min_rows)
    requests = [Request.on(sample, epsilon, i, (FRACTIONS,)) for i, sample in enumerate(samples)]

    try:
        # These come first: they are cheap, and the text of a crash on them can be shown.
        trials = bench.ask(requests)
        trials += bench.ask([_on_the_dataset(bench.subject, epsilon, len(samples))])
    except FitFailed as failure:
        if failure.trial.status != "invalid":
            raise
        trials = [failure.trial]  # which of the others had finished is chance
    faults = [(trial, _faults(trial)) for trial in trials]
    columns = [name for _, found in faults for name in found if name]
    runs = [(trial, bool(found)) for trial, found in faults]
    check = count_check(bench, "malformed tables", runs, worst=columns)
    if broken := [(trial, fault) for trial, found in faults for fault in found.values()]:
        trial, fault = broken[0]
        said, note = (
            f"breaks the contract: {fault}",
            f"This was on {_table_of(bench.subject, trial)}.",
        )
    elif refused := [trial for trial in trials if trial.status == "refused"]:
        at = at_epsilon(bench.subject, epsilon)
        table = _table_of(bench.subject, refused[0])
        raise NotApplicable(f"refuses {table} {at}: {refused[0].message}.")
    else:
        said = "keeps the contract: the asked rows, columns, types and domain"
        generated = f"{len(samples)} tables of generated test data"
        note = f"It was tried on {generated}, and {_table_of(bench.subject, trials[-1])}."
    return Finding(
        verdict=check.verdict,
        summary=f"{bench.subject} {said}.",
        checks=[check],
        notes=[note],
        measures={"tables": len(samples) + 1},
    )


def _on_the_dataset(subject: Subject, epsilon: float, replicate: int) -> Request:
    """At the policy's ε it shares the first fit of the scored audits, which must run anyway."""
    if epsilon == subject.planned.epsilon:
        return Request(Point(epsilon, subject.full_rows), 0, (FRACTIONS,))
    rows = min(max(_REAL_ROWS, subject.min_rows), subject.full_rows)
    sample = Sample(f"{rows:,} rows of {subject.dataset}", None, rows)
    return Request.on(sample, epsilon, replicate, (FRACTIONS,))


def _table_of(subject: Subject, trial: Trial) -> str:
    return trial.table_description or f"{trial.rows:,} rows of {subject.dataset}"


def _faults(trial: Trial) -> dict[str, str]:
    """Says what is wrong with its table, by column. The whole table's key is empty."""
    if trial.status == "invalid":
        return {"": trial.message}
    faults = {name: f"column {name!r} has values out of bounds" for name in trial.outside_bounds}
    for name in FRACTIONS.of(trial) if trial.status == "ok" else ():
        faults.setdefault(name, f"column {name!r} has fractions")
    return faults
