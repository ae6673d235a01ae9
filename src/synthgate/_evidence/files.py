"""Seals, writes and reads evidence files."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from .._errors import InputError
from .entries import Entry

FORMAT = 1
FILE_NAME = "evidence.json"
SCHEMA = Path(__file__).parent / "evidence.schema.json"
_TRIAL_DEPTH = 4
_to_json = json.JSONEncoder(ensure_ascii=False).encode


def sealed(evidence: Entry) -> Entry:
    """Adds a checksum to each trial, and one for the whole."""
    findings = [
        finding | {"trials": [t | {"checksum": _checksum(t)} for t in finding["trials"]]}
        for finding in evidence["findings"]
    ]
    evidence = evidence | {"findings": findings}
    return evidence | {"integrity": {"content": _digest(evidence, "integrity"), "files": {}}}


def broken_seals(evidence: Entry) -> Iterator[str]:
    for number, finding in enumerate(evidence["findings"], start=1):
        for index, trial in enumerate(finding["trials"], start=1):
            if trial["checksum"] != _checksum(trial):
                yield f"Trial {index} of finding {number} does not match its checksum."
    if evidence["integrity"]["content"] != _digest(evidence, "integrity"):
        yield "The content does not match its hash."


def schema_faults(evidence: object) -> Iterator[str]:
    from jsonschema import Draft202012Validator

    validator = Draft202012Validator(json.loads(SCHEMA.read_text(encoding="utf-8")))
    for error in validator.iter_errors(evidence):
        yield f"{error.json_path} breaks the schema: {error.message[-120:]}."


def read_unchecked(path: Path) -> object:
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


def read_evidence(path: Path) -> Entry:
    """`path` is the file or its folder. One that was changed after its run is refused."""
    path = path / FILE_NAME if path.is_dir() else path
    evidence = read_unchecked(path)
    if fault := next(schema_faults(evidence), None):
        raise InputError(f"{path} is not synthgate evidence: {fault} Restore it.")
    assert isinstance(evidence, dict)
    if fault := next(broken_seals(evidence), None):
        raise InputError(f"{path} was changed after its run. {fault} Restore it.")
    return evidence


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def write_evidence(path: Path, evidence: Entry) -> None:
    replace_file(path, to_bytes(_laid_out(evidence) + "\n"))


def replace_file(path: Path, content: bytes) -> None:
    """A run that is killed midway leaves the old file or the new one, never half of either."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _laid_out(value: object, depth: int = 0) -> str:
    """Indented down to one trial a line. json's own indenting is ten times slower."""
    if depth == _TRIAL_DEPTH or not value or not isinstance(value, dict | list):
        return _to_json(value)
    if isinstance(value, dict):
        brackets = "{}"
        lines = [f"{_to_json(key)}: {_laid_out(part, depth + 1)}" for key, part in value.items()]
    else:
        brackets, lines = "[]", [_laid_out(part, depth + 1) for part in value]
    margin = "\n" + " " * depth
    return f"{brackets[0]}{margin} {f',{margin} '.join(lines)}{margin}{brackets[1]}"


def _checksum(trial: Entry) -> str:
    return _digest(trial, "checksum")[:16]


def _digest(entry: Entry, leave_out: str) -> str:
    content = {key: value for key, value in entry.items() if key != leave_out}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
