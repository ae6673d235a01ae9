"""`synthgate verify`: is a report folder consistent, and who signed it?"""

from __future__ import annotations

import subprocess
from pathlib import Path

from ..errors import InputError
from ..evidence.files import FILE_NAME
from ..evidence.receipts import check_receipts
from ..printing import printable
from ..report import decision_lines
from ..run.checking import check_folder

_NAMESPACE = "synthgate"
_MAX_SHOWN = 20


def verify(folder: Path, signers: Path | None) -> int:
    checked = check_folder(folder)
    evidence, problems = checked.evidence, checked.problems
    receipts = list(check_receipts(folder, evidence)) if evidence and not problems else []
    problems += [sentence for holds, sentence in receipts if not holds]
    signer = _signer(folder / FILE_NAME, signers) if signers else None
    if signers and not signer:
        problems.append(f"{FILE_NAME}.sig is missing, or no valid signature by {signers}.")
    if problems or not evidence:
        for problem in problems[:_MAX_SHOWN]:
            print(f"MISMATCH {printable(problem)}")
        print(f"{folder} does not verify. Mismatches: {len(problems)}.")
        return 1
    trials = sum(len(finding.trials) for finding in evidence.findings)
    hashes = "the evidence's own hashes match" if checked.unchecked else "all hashes match"
    print(f"{len(evidence.findings)} verdicts follow from their {trials:,} trials, and {hashes}.")
    if evidence.run.interrupted:
        print(f"The run did not finish: {len(evidence.not_run)} audits gave no finding.")
    decided = ("  " * line.is_detail + line.text for line in decision_lines(evidence))
    for line in (*checked.unchecked, *decided, *(sentence for _, sentence in receipts)):
        print(printable(line))
    if signer:
        print(f"It is signed by {signer}.")
    else:
        print("No signature was checked, so this shows consistency only: not who ran the audits.")
    return 0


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
