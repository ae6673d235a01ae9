"""One run's shared state: loaded cards, tables and environments, and the runner."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

import psutil
from joblib import cpu_count

from .._cards.models import Waiver
from .._cards.workspace import Synthesizer, Workspace
from .._cluster import cluster_site
from .._data.dataset import Dataset, load_dataset
from .._data.splits import Splits
from .._deciding.judging import error, name_of, run_claim
from .._errors import InputError
from .._evidence.baseline import Baseline, changes
from .._folders import cache_folder
from .._model.claim import Claim, declaration_of
from .._model.evidence import DatasetRecord, FindingRecord, Heading, SynthesizerRecord
from .._model.finding import Judgement
from .._model.plan import PROFILES
from .._model.subject import Predecessor
from .._runner.live import LiveBench, PredecessorTrials, subject_of
from .._runner.runner import Progress, Runner
from .._runner.sites import LocalSite, Site
from .ledger import News
from .selection import Pair
from .subjects import dataset_record, synthesizer_record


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


@dataclass(frozen=True)
class AuditSource:
    """The code that asks for a finding: a pytest test, or a call of `Audit.judge`."""

    audit: str
    test: str
    file: Path
    documented_by: object
    parameters: Mapping[str, object] = field(default_factory=dict)


class Session:
    def __init__(
        self, workspace: Workspace, options: Options, progress: Progress, sharers: int = 1
    ) -> None:
        """`sharers` is the number of sessions that divide this machine's cores."""
        self._sharers = sharers
        self.options = options
        self._progress = progress
        self._deadline = time.monotonic() + options.budget
        self._workspace, self._settings = workspace, workspace.settings
        self._cards: dict[str, Synthesizer] = {}
        self._loaded: dict[str, Splits] = {}
        self.synthesizers: dict[str, SynthesizerRecord] = {}  # those that were prepared
        self.datasets: dict[str, DatasetRecord] = {}
        self.environment = cache(
            lambda name: self.site.resolve(self.synthesizer(name), options.device, progress.say)
        )
        self._baseline = cache(Baseline)
        self._predecessor = cache(self._find_predecessor)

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

    def synthesizer(self, name: str) -> Synthesizer:
        if name not in self._cards:
            self.add_synthesizer(self._workspace.synthesizer(name))
        return self._cards[name]

    def add_synthesizer(self, synthesizer: Synthesizer) -> None:
        self._cards[synthesizer.name] = synthesizer

    def add_dataset(self, dataset: Dataset) -> None:
        self._loaded[dataset.name] = Splits(dataset)

    def prepare(self, pair: Pair, gate_profile: str | None = None) -> None:
        """Raises InputError for anything wrong with the pair, or describes it for the evidence."""
        self.runner  # noqa: B018 - opens the store, which may be unwritable
        self.datasets[pair.dataset] = dataset_record(self._splits(pair.dataset).dataset)
        environments = [self.environment(pair.synthesizer)]
        if gate_profile and (older := self._predecessor(pair, gate_profile)):
            environments += [older.environment] if older.environment else []
        self.synthesizers |= {e.synthesizer.name: synthesizer_record(e) for e in environments}

    def heading(
        self, source: AuditSource, pair: Pair, profile: str, waiver: Waiver | None
    ) -> Heading:
        code = source.file.read_bytes() if source.file.is_file() else b""  # as in a notebook
        return Heading(
            audit=source.audit,
            synthesizer=pair.synthesizer,
            dataset=pair.dataset,
            profile=profile,
            test=source.test,
            audit_file_hash=hashlib.sha256(code).hexdigest(),
            statement=(source.documented_by.__doc__ or "").strip().partition("\n")[0],
            parameters={key: _shown(value) for key, value in source.parameters.items()},
            caveats=self.synthesizer(pair.synthesizer).card.caveats,
            waiver=waiver.reason if waiver else None,
        )

    def judge(
        self, pair: Pair, profile: str, claim: Claim, arguments: Mapping[str, object]
    ) -> Judgement:
        if self.environment(pair.synthesizer).source_changed():
            # Its stored fits are those of the code as it was.
            return error(f"The source of {pair.synthesizer} changed during the run. Start again.")
        is_gate = (declared := declaration_of(claim)) and declared.compares_versions
        older = self._predecessor(pair, profile) if is_gate else None
        return run_claim(claim, self.bench(pair, profile, older), arguments)

    def news(self, findings: list[FindingRecord]) -> News:
        return News(
            findings=findings,
            fitted=sorted(self.runner.fitted),
            used=sorted(self.runner.used),
            synthesizers=self.synthesizers,
            datasets=self.datasets,
        )

    def bench(self, pair: Pair, profile: str, older: PredecessorTrials | None = None) -> LiveBench:
        plan = PROFILES[profile]
        own = {Pair(e.synthesizer, e.dataset): e.max_replicates for e in self._settings.select}
        if limit := own.get(pair) or self._settings.max_replicates:
            plan = replace(
                plan, min_replicates=min(limit, plan.min_replicates), max_replicates=limit
            )
        environment, splits = self.environment(pair.synthesizer), self._splits(pair.dataset)
        return LiveBench(self.runner, environment, splits, plan, older)

    def close(self) -> None:
        for part in ("runner", "site"):
            if part in vars(self):
                getattr(self, part).close()

    def _splits(self, name: str) -> Splits:
        if name not in self._loaded:
            card = self._workspace.dataset_card(name)
            self.add_dataset(load_dataset(name, card, self._progress.say))
        return self._loaded[name]

    def _find_predecessor(self, pair: Pair, profile: str) -> PredecessorTrials | None:
        """A baseline comes before `upgrade_of`, since its point is not to need the old version."""
        new = synthesizer_record(self.environment(pair.synthesizer))
        splits = self._splits(pair.dataset)
        if self.options.accept_baseline:
            return PredecessorTrials(Predecessor("the baseline", being_replaced=True))
        if path := self.options.baseline:
            dataset = dataset_record(splits.dataset)
            return self._baseline(path).predecessor_of(pair, new, dataset, profile)
        if not new.upgrade_of:
            return None
        old = self.environment(new.upgrade_of)
        moved = changes(synthesizer_record(old), new)
        return PredecessorTrials(Predecessor(new.upgrade_of, moved, subject_of(old, splits)), old)


def _shown(parameter: object) -> str:
    return name_of(parameter) if callable(parameter) else str(parameter)
