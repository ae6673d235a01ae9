"""`synthgate verify`: is a report folder consistent, and who signed it?"""

from __future__ import annotations

import hashlib
import subprocess
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path

from ._errors import InputError
from ._evidence.conclusions import conclusions
from ._evidence.entries import Entry
from ._evidence.files import FILE_NAME, broken_seals, read_unchecked, schema_faults
from ._evidence.replay import mismatch
from ._publishing import rendered

_NAMESPACE = "synthgate"
_MAX_SHOWN = 20


def verify(folder: Path, signers: Path | None) -> int:
    evidence = read_unchecked(folder / FILE_NAME)
    problems = list(schema_faults(evidence))
    signer = None
    if not problems:
        assert isinstance(evidence, dict)
        problems = list(_inconsistencies(folder, evidence))
        if signers and not (signer := _signer(folder / FILE_NAME, signers)):
            problems.append(f"{FILE_NAME}.sig is missing, or no valid signature by {signers}.")
    for problem in problems[:_MAX_SHOWN]:
        print(f"MISMATCH {ascii(problem)[1:-1] if not problem.isprintable() else problem}")
    if problems:
        print(f"{folder} does not verify: {len(problems)} mismatches.")
        return 1
    assert isinstance(evidence, dict)
    findings = evidence["findings"]
    trials = sum(len(finding["trials"]) for finding in findings)
    print(f"{len(findings)} verdicts follow from their {trials:,} trials, and all hashes match.")
    if evidence["run"]["interrupted"]:
        print(f"The run did not finish: {len(evidence['not_run'])} audits gave no finding.")
    if signer:
        print(f"It is signed by {signer}.")
    else:
        print("No signature was checked, so this shows consistency only: not who ran the audits.")
    return 0


def _inconsistencies(folder: Path, evidence: Entry) -> Iterator[str]:
    problems = list(broken_seals(evidence))
    same_version = evidence["run"]["synthgate"] == version("synthgate")
    for finding in evidence["findings"]:
        if reason := mismatch(finding, same_version=same_version):
            problems.append(f"{finding['test']}: {reason}.")
    yield from problems
    if problems:
        return  # what follows is derived from the findings
    again = conclusions(evidence)
    for key in ("decisions", "privacy") if same_version else ("decisions",):
        if again[key] != evidence[key]:
            yield f"The findings give other {key} than those recorded."
    fresh = cache(lambda: rendered(folder, evidence))
    for name in ("report.html", "summary.md", "trials.csv"):
        if (folder / name).is_file():
            content = (folder / name).read_bytes()
            as_written = hashlib.sha256(content).hexdigest() == evidence["integrity"]["files"].get(
                name
            )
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
