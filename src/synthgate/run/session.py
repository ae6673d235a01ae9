"""One run's shared state: loaded cards, tables and environments, and the runner."""

from __future__ import annotations

import hashlib
import os
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path

import psutil
from joblib import cpu_count

from ..cards.models import DatasetCard, Waiver
from ..cards.owner import workspace_key
from ..cards.workspace import Synthesizer, Workspace
from ..claims.catalogue import is_users
from ..decision.terms import under_policy
from ..engine.cluster import cluster_site
from ..engine.live import LiveBench, PredecessorTrials
from ..engine.runner import Progress, Runner
from ..engine.sites import LocalSite, Site
from ..errors import InputError
from ..evidence.baseline import Baseline, changes, require_replaceable_baseline
from ..folders import cache_folder
from ..model.claim import Claim, declaration_of
from ..model.evidence import DatasetRecord, SynthesizerRecord
from ..model.finding import Finding, Heading
from ..model.plan import PROFILES
from ..model.subject import Predecessor
from ..stats.judging import error, name_of, run_claim
from ..tables.dataset import Dataset, load_dataset
from ..tables.splits import Splits
from .looking_ahead import Rehearsals
from .own_audits import OwnCall, compared, verdicts_of_predecessor
from .owner_notes import write_owner_notes
from .policy import planned_for, policy_of
from .record import News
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
        if self.accept_baseline and self.baseline:
            require_replaceable_baseline(self.baseline)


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
        self.policy = policy_of(workspace)
        self.candidates: Counter[str] = Counter()  # by dataset, the synthesizers that are audited
        self._workspace, self._settings = workspace, workspace.settings
        self._cards: dict[str, Synthesizer] = {}
        self._loaded: dict[str, Splits] = {}
        self.synthesizers: dict[str, SynthesizerRecord] = {}  # those that were prepared
        self.datasets: dict[str, DatasetRecord] = {}
        self.environment = cache(
            lambda name: self.site.resolve(self.synthesizer(name), options.device, progress.say)
        )
        self._owner_notes: dict[str, str] = {}  # by private dataset, where they are
        self._own_calls: dict[Pair, list[OwnCall]] = defaultdict(list)
        self._rehearsals = Rehearsals()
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
        return Runner(cache_folder(), self.site, self._progress)

    @cached_property
    def _deadline(self) -> float:
        """The clock starts with the first audit, after any environment has been built."""
        return time.monotonic() + self.options.budget

    def allot_time(self, sharers: int) -> None:
        """Gives what comes next an equal share of the time that is left."""
        now = time.monotonic()
        self.runner.deadline = now + (self._deadline - now) / sharers

    def synthesizer(self, name: str) -> Synthesizer:
        if name not in self._cards:
            self.add_synthesizer(self._workspace.synthesizer(name))
        return self._cards[name]

    def dataset(self, name: str) -> Dataset:
        return self._splits(name).dataset

    def add_synthesizer(self, synthesizer: Synthesizer) -> None:
        if self.policy.delta is not None:
            card = synthesizer.card.model_copy(update={"delta": self.policy.delta})
            synthesizer = replace(synthesizer, card=card)
        self._cards[synthesizer.name] = synthesizer

    def add_dataset(self, dataset: Dataset) -> None:
        self._loaded[dataset.name] = Splits(dataset, partial(workspace_key, self._workspace.root))
        if not dataset.card.is_public:
            try:
                path = os.path.relpath(write_owner_notes(self._workspace.root, dataset))
                where = f"Notes that count its rows are for its owner alone, in {path}."
            except OSError as error:
                where = f"The notes for its owner cannot be written: {error.strerror}."
            self._owner_notes[dataset.name] = where

    def notes(self, dataset: str) -> list[str]:
        """Lists what the terminal may say of how the table was read."""
        notes = list(self.datasets[dataset].notes)
        if dataset in self._owner_notes:
            notes.append(self._owner_notes[dataset])
        return notes

    def prepare(self, pair: Pair, gate_profile: str | None = None) -> None:
        """Raises InputError for anything wrong with the pair, or describes it for the evidence."""
        self.runner  # noqa: B018 - opens the store, which may be unwritable
        self.datasets[pair.dataset] = dataset_record(self._splits(pair.dataset))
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
            own=is_users(source.audit),
        )

    def required(self, dataset: str) -> list[str]:
        """The audits that the policy requires on this table, in the order that they run."""
        has_target = self._dataset_card(dataset).target is not None
        return self.policy.required_audits(has_target=has_target)

    def judge(
        self,
        pair: Pair,
        profile: str,
        claim: Claim,
        arguments: Mapping[str, object],
        *,
        audit: str = "",
    ) -> Finding:
        """Runs one claim on one synthesizer and table, and returns its finding."""
        audit = audit or claim.__name__
        arguments = self._under_policy(pair, claim, arguments, audit)
        if self.environment(pair.synthesizer).source_changed():
            # Its stored fits are those of the code as it was.
            return error(f"The source of {pair.synthesizer} changed during the run. Start again.")
        is_gate = (declared := declaration_of(claim)) and declared.compares_versions
        older = self._predecessor(pair, profile) if is_gate else None
        if older is not None:
            older = self._with_own_audits(older, pair, profile)
        judged = run_claim(claim, self.bench(pair, profile, older), arguments)
        if is_users(audit) and not is_gate:
            self._own_calls[pair].append(OwnCall(audit, claim, arguments, judged.verdict))
        return judged

    def look_ahead(self, heading: Heading, claim: Claim, arguments: Mapping[str, object]) -> None:
        """Starts on a later audit's fits. Users' own functions run only in their tests."""
        declared, pair = declaration_of(claim), Pair(*heading.pair)
        if not declared or not declared.repeats_exactly or declared.compares_versions:
            return
        if any(map(callable, arguments.values())) or self.runner.slots() < 2 or self._sharers > 1:
            return
        runner = self.runner.ahead()
        bench = self.bench(pair, heading.profile, runner=runner)

        def audit() -> None:
            given = self._under_policy(pair, claim, arguments, heading.audit)
            run_claim(claim, bench, given)

        self._rehearsals.start(runner, audit)

    def news(self, findings: list[Finding]) -> News:
        return News(
            findings=findings,
            fitted=sorted(self.runner.fitted.copy()),  # rehearsals add to it meanwhile
            used=sorted(self.runner.used),
            synthesizers=self.synthesizers,
            datasets=self.datasets,
        )

    def bench(
        self,
        pair: Pair,
        profile: str,
        older: PredecessorTrials | None = None,
        runner: Runner | None = None,
    ) -> LiveBench:
        plan = PROFILES[profile]
        own = {Pair(e.synthesizer, e.dataset): e.max_replicates for e in self._settings.select}
        if limit := own.get(pair) or self._settings.max_replicates:
            plan = replace(
                plan, min_replicates=min(limit, plan.min_replicates), max_replicates=limit
            )
        environment, splits = self.environment(pair.synthesizer), self._splits(pair.dataset)
        planned = planned_for(self.policy, splits.dataset.card, self.candidates[pair.dataset] or 1)
        runner = runner or self.runner
        return LiveBench(runner, environment, splits, plan, older, planned, self.policy)

    def stop_looking_ahead(self) -> None:
        self._rehearsals.stop()

    def close(self) -> None:
        self.stop_looking_ahead()
        for part in ("runner", "site"):
            if part in vars(self):
                getattr(self, part).close()

    def _under_policy(
        self,
        pair: Pair,
        claim: Claim,
        arguments: Mapping[str, object],
        audit: str,
    ) -> Mapping[str, object]:
        rows_per_person = self._dataset_card(pair.dataset).max_rows_per_person
        required = audit in self.required(pair.dataset)
        return under_policy(
            claim, arguments, self.policy, rows_per_person, audit=audit, required=required
        )

    def _with_own_audits(
        self, older: PredecessorTrials, pair: Pair, profile: str
    ) -> PredecessorTrials:
        calls, upgrade_of = (
            self._own_calls[pair],
            self.synthesizer(pair.synthesizer).card.upgrade_of,
        )
        if older.predecessor.being_replaced:
            return older
        if self.options.baseline:
            before = self._baseline(self.options.baseline).own_verdicts(pair, upgrade_of)
        else:
            old = Pair(str(upgrade_of), pair.dataset)
            before = verdicts_of_predecessor(calls, lambda: self.bench(old, profile))
        own = compared(calls, before, list(filter(is_users, self.required(pair.dataset))))
        return replace(older, predecessor=replace(older.predecessor, own_audits=own))

    def _dataset_card(self, name: str) -> DatasetCard:
        loaded = self._loaded.get(name)
        return loaded.dataset.card if loaded else self._workspace.dataset_card(name)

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
            subject, baseline = self.bench(pair, profile).subject, self._baseline(path)
            return baseline.predecessor_of(subject, new, splits, self.policy, profile)
        if not new.upgrade_of:
            return None
        old = self.environment(new.upgrade_of)
        subject = self.bench(Pair(new.upgrade_of, pair.dataset), profile).subject
        moved = changes(synthesizer_record(old), new)
        return PredecessorTrials(Predecessor(new.upgrade_of, moved, subject), old)


def _shown(parameter: object) -> str:
    return name_of(parameter) if callable(parameter) else str(parameter)
