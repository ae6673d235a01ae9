"""`synthgate verify`: is a report folder consistent, and who signed it?"""

from __future__ import annotations

import hashlib
import subprocess
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from .._errors import InputError
from .._evidence.conclusions import RULES, conclude
from .._evidence.files import FILE_NAME, broken_seals, read_unchecked, schema_faults
from .._evidence.replay import mismatch
from .._model.evidence import Evidence
from .._model.records import Record
from .._run.publishing import rendered

_NAMESPACE = "synthgate"
_MAX_SHOWN = 20
_WORDING = {"reasons", "reason_tests", "notes", "loosened", "summary"}  # a version may reword these


def verify(folder: Path, signers: Path | None) -> int:
    document = read_unchecked(folder / FILE_NAME)
    try:
        evidence = Evidence.model_validate(document)
    except ValidationError as error:
        return _refuse(folder, schema_faults(error))
    problems = [*broken_seals(document), *_wrong_verdicts(evidence)]
    problems = problems or [*_wrong_conclusions(evidence), *_wrong_files(folder, evidence)]
    signer = _signer(folder / FILE_NAME, signers) if signers else None
    if signers and not signer:
        problems.append(f"{FILE_NAME}.sig is missing, or no valid signature by {signers}.")
    if problems:
        return _refuse(folder, problems)
    findings = evidence.findings
    trials = sum(len(finding.trials) for finding in findings)
    print(f"{len(findings)} verdicts follow from their {trials:,} trials, and all hashes match.")
    if evidence.run.interrupted:
        print(f"The run did not finish: {len(evidence.not_run)} audits gave no finding.")
    if signer:
        print(f"It is signed by {signer}.")
    else:
        print("No signature was checked, so this shows consistency only: not who ran the audits.")
    return 0


def _refuse(folder: Path, problems: list[str]) -> int:
    for problem in problems[:_MAX_SHOWN]:
        print(f"MISMATCH {ascii(problem)[1:-1] if not problem.isprintable() else problem}")
    print(f"{folder} does not verify. Mismatches: {len(problems)}.")
    return 1


def _is_from_this_version(evidence: Evidence) -> bool:
    return evidence.run.synthgate == version("synthgate")


def _wrong_verdicts(evidence: Evidence) -> Iterator[str]:
    for finding in evidence.findings:
        if reason := mismatch(finding, same_version=_is_from_this_version(evidence)):
            yield f"{finding.test}: {reason}."


def _wrong_conclusions(evidence: Evidence) -> Iterator[str]:
    if evidence.decision_revision not in RULES:
        yield "Its decisions follow a rule from a later synthgate. Upgrade to check them."
        return
    again = conclude(evidence, evidence.decision_revision)
    wording = set() if _is_from_this_version(evidence) else _WORDING
    for key in ("decisions", "rankings"):
        recorded, computed = (getattr(each, key) for each in (evidence, again))
        if _without(wording, recorded) != _without(wording, computed):
            yield f"The findings give other {key} than those recorded."
    if _is_from_this_version(evidence) and again.privacy != evidence.privacy:
        yield "The findings give other privacy statements than those recorded."


def _without(keys: set[str], value: object) -> object:
    if isinstance(value, dict):
        return {name: _without(keys, part) for name, part in value.items()}
    if isinstance(value, Record):
        return {key: _without(keys, part) for key, part in value if key not in keys}
    return value


def _wrong_files(folder: Path, evidence: Evidence) -> Iterator[str]:
    fresh = cache(lambda: rendered(folder, evidence))
    for name in ("report.html", "summary.md", "trials.csv"):
        if (folder / name).is_file():
            content = (folder / name).read_bytes()
            as_written = hashlib.sha256(content).hexdigest() == evidence.integrity.files.get(name)
            if not as_written and content != fresh()[name]:
                yield f"{name} was not rendered from this evidence. Run `synthgate report`."


def _signer(path: Path, signers: Path) -> str | None:
    if not signers.is_file():
        raise InputError(f"{signers} is no file. Name an OpenSSH allowed_signers file.")

    def keygen(*arguments: str) -> subprocess.CompletedProcess[bytes]:
        files = ["-f", str(signers.absolute()), "-s", f"{path.absolute()}.sig"]
        command = ["ssh-keygen", "-Y", *arguments, *files]
        try:
            return subprocess.run(command, input=path.read_bytes(), capture_output=True)
        except FileNotFoundError:
            raise InputError("Checking a signature needs ssh-keygen. Install OpenSSH.") from None

    names = keygen("find-principals").stdout.decode().splitlines()
    valid = (n for n in names if not keygen("verify", "-n", _NAMESPACE, "-I", n).returncode)
    return next(valid, None)
