"""The workspace's list of failed audits, by which a release knows of runs after its evidence."""

from __future__ import annotations

import contextlib
from datetime import UTC, datetime
from pathlib import Path

from pydantic import AwareDatetime, ValidationError

from ..cards.owner import PRIVATE, private_folder
from ..decision.reasons import is_about_privacy
from ..errors import InputError
from ..model.finding import Finding, Named, Verdict

_FILE_NAME = "failures.jsonl"


class Failure(Named):
    time: AwareDatetime
    is_leak: bool  # which is a fault of the synthesizer, whichever table showed it


def note_failure(root: Path, finding: Finding) -> None:
    failure = Failure(
        **finding.model_dump(include=set(Named.model_fields)),
        time=datetime.now(UTC),
        is_leak=finding.verdict is Verdict.FAIL and is_about_privacy(finding),
    )
    # Nothing can be released from a workspace that cannot be written.
    with contextlib.suppress(OSError), (private_folder(root) / _FILE_NAME).open("ab") as file:
        file.write(f"{failure.model_dump_json()}\n".encode())


def failures_since(root: Path, started: str, pair: tuple[str, str]) -> list[Failure]:
    path = root / PRIVATE / _FILE_NAME
    lines = path.read_bytes().splitlines() if path.exists() else []
    try:
        failures = [Failure.model_validate_json(line) for line in lines if line.strip()]
    except ValidationError:
        raise InputError(f"{path} is damaged. Remove it, and run the audits again.") from None
    return [
        failure
        for failure in failures
        if failure.time >= datetime.fromisoformat(started)
        and (failure.pair == pair or (failure.is_leak and failure.synthesizer == pair[0]))
    ]
