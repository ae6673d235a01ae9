"""All that `synthgate release` does with the rows, as an adapter that `noise_trace` can trace."""

import numpy as np

from synthgate.adapters import bayes_tree
from synthgate.model.policy import Policy
from synthgate.model.table import Table
from synthgate.release.drawing import draw
from synthgate.worker.exchange import from_frame, to_frame


def synthesize(train, schema, *, epsilon, rows, max_rows=None, is_exact=False, **_):
    policy = Policy(epsilon=epsilon)

    def fit(sample, size):
        frame, _ = bayes_tree.synthesize(
            to_frame(sample.values, schema),
            schema,
            epsilon=policy.fit_epsilon(1),
            delta=0,
            rows=size,
            seed=None,
        )
        return Table(schema, from_frame(frame, schema, size))

    released = draw(
        Table(schema, from_frame(train, schema, len(train))),
        fit,
        count_epsilon=policy.count_epsilon(1),
        max_rows=max_rows,
        rows=len(train) if is_exact else None,
    )
    # An adapter must return `rows` rows. Repeating the release keeps its length in view.
    return to_frame(released.values[np.arange(rows) % len(released)], schema)
