"""Is a report folder consistent? It needs neither the data nor the synthesizers."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from ..evidence.conclusions import RULES, conclude
from ..evidence.files import FILE_NAME, broken_seals, read_unchecked, schema_faults
from ..evidence.replay import mismatch
from ..model.evidence import Evidence
from ..model.records import Record
from .publishing import RENDERED, rendered

# Another version may reword these.
_WORDING = {"reasons", "reason_tests", "notes", "loosened", "summary"}
_CHART = re.compile(rb"(?s)<svg.*?</svg>")


@dataclass
class Checked:
    evidence: Evidence | None
    problems: list[str]
    unchecked: list[str] = field(default_factory=list)


def check_folder(folder: Path) -> Checked:
    document = read_unchecked(folder / FILE_NAME)
    try:
        evidence = Evidence.model_validate(document)
    except ValidationError as error:
        return Checked(None, schema_faults(error))
    checked = Checked(evidence, [*broken_seals(document), *_wrong_verdicts(evidence)])
    checked.problems = checked.problems or list(_wrong_conclusions(evidence))
    if not checked.problems:
        _check_files(folder, evidence, checked)
    return checked


def is_from_this_version(evidence: Evidence) -> bool:
    return evidence.run.synthgate == version("synthgate")


def _wrong_verdicts(evidence: Evidence) -> Iterator[str]:
    for finding in evidence.findings:
        if reason := mismatch(finding, same_version=is_from_this_version(evidence)):
            yield f"{finding.test}: {reason}."


def _wrong_conclusions(evidence: Evidence) -> Iterator[str]:
    if evidence.decision_revision not in RULES:
        yield "Its decisions follow a rule from a later synthgate. Upgrade to check them."
        return
    again = conclude(evidence, evidence.decision_revision)
    wording = set() if is_from_this_version(evidence) else _WORDING
    for key in ("decisions", "rankings"):
        recorded, computed = (getattr(each, key) for each in (evidence, again))
        if _without(wording, recorded) != _without(wording, computed):
            yield f"The findings give other {key} than those recorded."
    if is_from_this_version(evidence) and again.privacy != evidence.privacy:
        yield "The findings give other privacy statements than those recorded."


def _without(keys: set[str], value: object) -> object:
    if isinstance(value, dict):
        return {name: _without(keys, part) for name, part in value.items()}
    if isinstance(value, Record):
        return {key: _without(keys, part) for key, part in value if key not in keys}
    return value


def _check_files(folder: Path, evidence: Evidence, checked: Checked) -> None:
    """Each is rendered again, since whoever edits a page can edit its recorded hash too."""
    present = {name: (folder / name).read_bytes() for name in RENDERED if (folder / name).is_file()}
    fresh = rendered(folder, evidence) if present else {}
    for name, content in present.items():
        if content == fresh[name]:
            continue
        is_as_written = hashlib.sha256(content).hexdigest() == evidence.integrity.files.get(name)
        if is_as_written and (why := _why_it_may_differ(evidence, content, fresh[name])):
            checked.unchecked.append(
                f"{name} could not be checked, since {why}. Do not rely on it: `synthgate report` "
                "renders it again."
            )
        else:
            checked.problems.append(
                f"{name} was not rendered from this evidence. Run `synthgate report`."
            )


def _why_it_may_differ(evidence: Evidence, content: bytes, fresh: bytes) -> str | None:
    run = evidence.run
    if not is_from_this_version(evidence):
        return f"synthgate {run.synthgate} wrote it"
    if run.interrupted:
        return "the run was stopped"
    if run.matplotlib != version("matplotlib") and _CHART.sub(b"", content) == _CHART.sub(
        b"", fresh
    ):
        return f"matplotlib {run.matplotlib} drew its charts; its text does match"
    return None
