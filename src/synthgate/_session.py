"""One run's shared state: loaded cards, tables and environments, and the runner."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import psutil
from joblib import cpu_count

from ._bench import Predecessor
from ._cards.workspace import Workspace
from ._cluster import cluster_site
from ._data.dataset import Dataset, load_dataset
from ._data.splits import Splits
from ._errors import InputError
from ._evidence.baseline import Baseline, changes
from ._evidence.entries import Entry, dataset_entry, synthesizer_entry
from ._finding import Finding
from ._folders import cache_folder
from ._plan import PROFILES
from ._runner.live import LiveBench, Previous, subject_of
from ._runner.runner import Progress, Runner
from ._runner.sites import LocalSite, Site
from ._selection import Pair
from .claims import no_regression
from .claims._running import Claim, run_claim


@dataclass(frozen=True)
class Options:
    jobs: int | None = None
    device: str = "auto"
    timeout: float = 3600
    memory: int | None = None
    budget: float = float("inf")
    baseline: Path | None = None
    accept_baseline: bool = False
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.accept_baseline and not self.baseline:
            raise InputError("--audit-accept-baseline needs --audit-baseline to name the file.")


class Session:
    def __init__(
        self, workspace: Workspace, options: Options, progress: Progress, sharers: int = 1
    ) -> None:
        """`sharers` is the number of sessions that divide this machine's cores."""
        self._sharers = sharers
        self.options = options
        self._progress = progress
        self._deadline = time.monotonic() + options.budget
        self._settings = workspace.settings
        self.synthesizer = cache(workspace.synthesizer)
        self._dataset_card = workspace.dataset_card
        self._loaded: dict[str, Splits] = {}
        self.environment = cache(
            lambda name: self.site.resolve(self.synthesizer(name), options.device, progress.say)
        )
        self._baseline = cache(Baseline)
        self._previous = cache(self._find_previous)

    @cached_property
    def site(self) -> Site:
        options = self.options
        if options.scheduler:
            return cluster_site(options.scheduler, options.jobs, options.timeout, options.memory)
        slots = max(1, (options.jobs or cpu_count()) // self._sharers)
        return LocalSite(slots, options.timeout, options.memory, psutil.virtual_memory().total)

    @cached_property
    def runner(self) -> Runner:
        runner = Runner(cache_folder(), self.site, self._progress)
        runner.deadline = self._deadline
        return runner

    def add(self, dataset: Dataset) -> None:
        """For a table that has no card in the workspace."""
        self._loaded[dataset.name] = Splits(dataset)

    def prepare(self, pair: Pair, gate_profile: str | None = None) -> dict[str, Entry]:
        """Raises InputError for anything wrong with the pair, or describes it for the evidence."""
        self.runner  # noqa: B018 - opens the store, which may be unwritable
        dataset = dataset_entry(self._splits(pair.dataset).dataset)
        environments = [self.environment(pair.synthesizer)]
        if gate_profile and (previous := self._previous(pair, gate_profile)):
            environments += [previous.environment] if previous.environment else []
        return {
            "synthesizers": {e.synthesizer.name: synthesizer_entry(e) for e in environments},
            "datasets": {pair.dataset: dataset},
        }

    def judge(
        self, pair: Pair, profile: str, claim: Claim, arguments: Mapping[str, Any]
    ) -> Finding:
        previous = self._previous(pair, profile) if claim is no_regression else None
        return run_claim(claim, self.bench(pair, profile, previous), arguments)

    def bench(self, pair: Pair, profile: str, previous: Previous | None = None) -> LiveBench:
        plan = PROFILES[profile]
        own = {Pair(e.synthesizer, e.dataset): e.max_replicates for e in self._settings.select}
        if limit := own.get(pair) or self._settings.max_replicates:
            plan = replace(
                plan, min_replicates=min(limit, plan.min_replicates), max_replicates=limit
            )
        environment, splits = self.environment(pair.synthesizer), self._splits(pair.dataset)
        return LiveBench(self.runner, environment, splits, plan, previous)

    def close(self) -> None:
        for part in ("runner", "site"):
            if part in vars(self):
                getattr(self, part).close()

    def _splits(self, name: str) -> Splits:
        if name not in self._loaded:
            self.add(load_dataset(name, self._dataset_card(name), self._progress.say))
        return self._loaded[name]

    def _find_previous(self, pair: Pair, profile: str) -> Previous | None:
        """A baseline comes before `upgrade_of`, since its point is not to need the old version."""
        new, splits = (
            synthesizer_entry(self.environment(pair.synthesizer)),
            self._splits(pair.dataset),
        )
        if self.options.accept_baseline:
            return Previous(Predecessor("the baseline", being_replaced=True))
        if path := self.options.baseline:
            subjects = new, dataset_entry(splits.dataset)
            return self._baseline(path).previous(
                (pair.synthesizer, pair.dataset), subjects, profile
            )
        if not (name := new["upgrade_of"]):
            return None
        old = self.environment(name)
        moved = changes(synthesizer_entry(old), new)
        return Previous(Predecessor(name, moved, subject_of(old, splits)), old)
