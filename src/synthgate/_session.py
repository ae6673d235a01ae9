"""One run's shared state: loaded cards, tables and environments, and the runner."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from ._cards.workspace import Workspace
from ._data.dataset import load_dataset
from ._evidence import Entry, dataset_entry, synthesizer_entry
from ._finding import Finding
from ._folders import cache_folder
from ._plan import PROFILES
from ._runner.bench import Bench
from ._runner.environments import resolve
from ._runner.runner import Progress, Runner
from ._selection import Pair
from .claims._running import Claim, run_claim


@dataclass(frozen=True)
class Options:
    jobs: int
    device: str
    timeout: float


class Session:
    def __init__(self, workspace: Workspace, options: Options, progress: Progress) -> None:
        self.options = options
        self._progress = progress
        self._max_replicates = workspace.settings.max_replicates
        self.synthesizer = cache(workspace.synthesizer)
        self._dataset = cache(lambda name: load_dataset(name, workspace.dataset_card(name)))
        self._environment = cache(
            lambda name: resolve(self.synthesizer(name), options.device, progress.say)
        )

    @cached_property
    def runner(self) -> Runner:
        options = self.options
        return Runner(
            cache_folder(), jobs=options.jobs, timeout=options.timeout, progress=self._progress
        )

    def prepare(self, pair: Pair) -> dict[str, Entry]:
        """Raises InputError for anything wrong with the pair, or describes it for the evidence."""
        self.runner  # noqa: B018 - opens the store, which may be unwritable
        return {
            "synthesizers": {
                pair.synthesizer: synthesizer_entry(self._environment(pair.synthesizer))
            },
            "datasets": {pair.dataset: dataset_entry(self._dataset(pair.dataset))},
        }

    def judge(
        self, pair: Pair, profile: str, claim: Claim, arguments: Mapping[str, Any]
    ) -> Finding:
        plan = PROFILES[profile]
        if limit := self._max_replicates:
            plan = replace(
                plan, min_replicates=min(limit, plan.min_replicates), max_replicates=limit
            )
        environment, dataset = self._environment(pair.synthesizer), self._dataset(pair.dataset)
        return run_claim(claim, Bench(self.runner, environment, dataset, plan), arguments)

    def close(self) -> None:
        if "runner" in vars(self):
            self.runner.close()
