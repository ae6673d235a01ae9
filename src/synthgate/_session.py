"""One run's shared state: loaded cards, tables and environments, and the runner."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

from joblib import cpu_count

from ._cards.workspace import Workspace
from ._data.dataset import load_dataset
from ._data.splits import Splits
from ._evidence import Entry, dataset_entry, synthesizer_entry
from ._finding import Finding
from ._folders import cache_folder
from ._plan import PROFILES
from ._runner.environments import resolve
from ._runner.live import LiveBench
from ._runner.runner import Progress, Runner
from ._selection import Pair
from .claims._running import Claim, run_claim


@dataclass(frozen=True)
class Options:
    jobs: int = field(default_factory=cpu_count)
    device: str = "auto"
    timeout: float = 3600


class Session:
    def __init__(self, workspace: Workspace, options: Options, progress: Progress) -> None:
        self.options = options
        self._progress = progress
        self._max_replicates = workspace.settings.max_replicates
        self.synthesizer = cache(workspace.synthesizer)
        self._splits = cache(
            lambda name: Splits(load_dataset(name, workspace.dataset_card(name), progress.say))
        )
        self.environment = cache(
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
                pair.synthesizer: synthesizer_entry(self.environment(pair.synthesizer))
            },
            "datasets": {pair.dataset: dataset_entry(self._splits(pair.dataset).dataset)},
        }

    def judge(
        self, pair: Pair, profile: str, claim: Claim, arguments: Mapping[str, Any]
    ) -> Finding:
        return run_claim(claim, self.bench(pair, profile), arguments)

    def bench(self, pair: Pair, profile: str) -> LiveBench:
        plan = PROFILES[profile]
        if limit := self._max_replicates:
            plan = replace(
                plan, min_replicates=min(limit, plan.min_replicates), max_replicates=limit
            )
        environment, splits = self.environment(pair.synthesizer), self._splits(pair.dataset)
        return LiveBench(self.runner, environment, splits, plan)

    def close(self) -> None:
        if "runner" in vars(self):
            self.runner.close()
