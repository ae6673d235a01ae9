"""Does the synthesizer return the table that it was asked for?"""

from __future__ import annotations

from .._bench import Bench, FitFailed, Request, Sample
from .._finding import Finding, Verdict
from ._running import NotApplicable, require_above, require_enough_rows

_OWN_ROWS = 1000


def contract(bench: Bench, /, *, epsilon: float = 1) -> Finding:
    """Output has the asked rows, columns, types and domain, on drawn tables and on the dataset."""
    from ._drawn_tables import draw_samples  # only this claim needs Hypothesis

    require_above(0, epsilon=epsilon)
    require_enough_rows(bench.subject)
    own = min(max(_OWN_ROWS, bench.subject.min_rows), bench.subject.full_rows)
    samples = draw_samples(bench.profile.contract_tables, bench.subject.min_rows)
    samples.append(Sample(f"{own:,} rows of {bench.subject.dataset}", None, own))
    measures = {"tables": len(samples)}

    def broken(how: object) -> Finding:
        return Finding(Verdict.FAIL, f"{bench.subject} breaks the contract on {how}.", measures)

    try:
        trials = bench.ask([Request.on(sample, epsilon, i) for i, sample in enumerate(samples)])
    except FitFailed as failure:
        if failure.trial["status"] != "invalid":
            raise
        return broken(failure)
    for sample, trial in zip(samples, trials, strict=True):
        for name, count in trial.get("outside_bounds", {}).items():
            return broken(f"{sample.description}: column {name!r} has {count} values out of bounds")
    for sample, trial in zip(samples, trials, strict=True):
        if trial["status"] == "refused":
            raise NotApplicable(
                f"refuses {sample.description} at ε={epsilon:g}: {trial['message']}."
            )
    summary = (
        f"{bench.subject} keeps the contract: it returned the asked rows, columns, types and "
        f"domain on {len(samples) - 1} drawn tables and on {samples[-1].description}."
    )
    return Finding(Verdict.PASS, summary, measures)
