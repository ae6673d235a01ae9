"""A bench whose trials are drawn, and cost no worker."""

from __future__ import annotations

import random
from collections.abc import Sequence

from ...model.bench import Bench, Request
from ...model.case import Case, Noise
from ...model.plan import Profile
from ...model.trial import Trial


class SimulatedBench(Bench):
    def __init__(self, case: Case, profile: Profile, noise: Noise, seed: int) -> None:
        super().__init__(case.subject, profile)
        self._draw, self._noise, self._rng = case.draw, noise, random.Random(seed)
        self._drawn: dict[Request, Trial] = {}

    def _serve(self, requests: Sequence[Request], crashes_count: bool) -> list[Trial | None]:
        for request in requests:
            if request not in self._drawn:  # asking again gives the same trial, as with the store
                self._drawn[request] = self._draw(request, self._rng, self._noise)
        return [self._drawn[request] for request in requests]
