"""Seals, writes and reads evidence files."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..errors import InputError
from ..files import replace_file
from ..model.evidence import Conclusions, Evidence, Integrity, Observations
from ..model.records import JsonObject

FORMAT = 1
FILE_NAME = "evidence.json"
SIGNATURE = f"{FILE_NAME}.sig"
_TRIAL_DEPTH = 4
_to_json = json.JSONEncoder(ensure_ascii=False).encode


def sealed(seen: Observations, concluded: Conclusions) -> Evidence:
    """Adds the hash of the whole, which covers a checksum for each trial."""
    blank = Integrity(content="0" * 64, files={})
    evidence = Evidence(**seen.given(), **concluded.given(), integrity=blank)
    return evidence.changed(integrity=blank.changed(content=content_hash(_document(evidence))))


def content_hash(document: JsonObject) -> str:
    return _digest(document, "integrity")


def trial_checksum(trial: JsonObject) -> str:
    return _digest(trial, "checksum")[:16]


def broken_seals(document: JsonObject) -> Iterator[str]:
    """Checks the hashes of the JSON as written, with any keys that this version does not know."""
    for number, finding in enumerate(document["findings"], start=1):
        for index, trial in enumerate(finding.get("trials", ()), start=1):
            if trial.get("checksum") != trial_checksum(trial):
                yield f"Trial {index} of finding {number} does not match its checksum."
    if document["integrity"]["content"] != content_hash(document):
        yield "The content does not match its hash."


def schema_faults(error: ValidationError) -> list[str]:
    return [
        f"{'.'.join(map(str, ['$', *fault['loc']]))} breaks the schema: {fault['msg']}."
        for fault in error.errors(include_input=False)
    ]


def read_unchecked(path: Path) -> Any:
    try:
        evidence = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. `pytest audits/` writes {FILE_NAME} to "
            "reports/, or to --audit-report."
        ) from None
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not JSON. Restore it, or run the audits again.") from None
    written = evidence.get("format") if isinstance(evidence, dict) else None
    if isinstance(written, int) and written > FORMAT:
        raise InputError(
            f"{path} has format {written}, from a later synthgate. Upgrade to read it."
        )
    return evidence


def is_evidence(content: bytes) -> bool:
    """Tells a file of ours from someone else's. It may be cut short, or have been edited."""
    return all(key in content for key in (b'"evaluator":', b'"synthgate":'))


def evidence_file(path: Path) -> Path:
    return path / FILE_NAME if path.is_dir() else path


def read_evidence(path: Path) -> Evidence:
    """Reads the file, or the one in that folder. It refuses one that was changed after its run."""
    path = evidence_file(path)
    document = read_unchecked(path)
    try:
        evidence = Evidence.model_validate(document)
    except ValidationError as error:
        fault = schema_faults(error)[0]
        raise InputError(f"{path} is not synthgate evidence: {fault} Restore it.") from None
    if broken := next(broken_seals(document), None):
        raise InputError(f"{path} was changed after its run. {broken} Restore it.")
    return evidence


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def write_evidence(path: Path, evidence: Evidence) -> None:
    replace_file(path, to_bytes(_laid_out(_document(evidence)) + "\n"))


def _laid_out(value: object, depth: int = 0) -> str:
    """Indents JSON down to one trial a line. json's own indenting is ten times slower."""
    if depth == _TRIAL_DEPTH or not value or not isinstance(value, dict | list):
        return _to_json(value)
    if isinstance(value, dict):
        brackets = "{}"
        lines = [f"{_to_json(key)}: {_laid_out(part, depth + 1)}" for key, part in value.items()]
    else:
        brackets, lines = "[]", [_laid_out(part, depth + 1) for part in value]
    margin = "\n" + " " * depth
    return f"{brackets[0]}{margin} {f',{margin} '.join(lines)}{margin}{brackets[1]}"


def _document(evidence: Evidence) -> JsonObject:
    document = evidence.to_json()
    for finding in document["findings"]:
        for trial in finding["trials"]:
            trial["checksum"] = trial_checksum(trial)
    return document


def _digest(entry: JsonObject, leave_out: str) -> str:
    content = {key: value for key, value in entry.items() if key != leave_out}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
