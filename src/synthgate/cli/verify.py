"""`synthgate verify`: is a report folder or a released table consistent, and who signed it?"""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError
from ..evidence.files import FILE_NAME, SIGNATURE
from ..evidence.receipts import (
    Receipt,
    beside,
    check_receipts,
    check_table,
    datasheet_of,
    kept_receipts,
    read_receipt,
)
from ..evidence.signatures import fingerprint, owner_of
from ..printing import printable
from ..report import answer_lines
from ..run.checking import check_folder

_NAMESPACE = "synthgate"
_MAX_SHOWN = 20


def verify(path: Path, signers: Path | None) -> int:
    """Checks a report folder or a released table, and returns the exit status."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a released table, or a report folder.")
    if not (path / FILE_NAME).exists() and (
        receipt_file := next(path.glob("*.receipt.json"), None)
    ):
        raise InputError(f"{path} has no {FILE_NAME}. Name the table beside {receipt_file.name}.")
    if not path.is_file():
        return _verify_folder(path, signers)
    if not beside(path).is_file():
        raise InputError(
            f"{path} has no receipt beside it, {beside(path).name}. Name a released table, and not "
            "its receipt; or name a report folder."
        )
    if (receipt := read_receipt(beside(path))) is None:
        return _fail(path, [f"{beside(path).name} is no receipt."])
    # In its own workspace, the receipt that was kept shows whether this one has been replaced.
    listed = kept_receipts(path.parent)
    kept = {place: each for place, each in listed.items() if each.sha256 == receipt.sha256}
    # A kept receipt lies in WORKSPACE/releases/TIME/receipts/.
    written = {place.parents[3] / each.file for place, each in listed.items()}
    if not kept and path.resolve() in written:
        return _fail(path, [f"{path.name} is not the file that this workspace released there."])
    outcome = check_table(path, next(iter(kept.values()), receipt))
    if not outcome.holds:
        return _fail(path, [outcome.sentence])
    owner = owner_of(receipt.signer or "no key", _allowed(signers)) if signers else None
    if signers and not owner:
        return _fail(path, [f"It is not signed by a key in {signers}."])
    for line in _about(path, receipt, owner):
        print(printable(line))
    if not kept:
        print("Its evidence is not here, and was not checked.")
        return 0
    return _verify_folder(next(iter(kept)).parents[1], None, is_brief=True)


def _about(path: Path, receipt: Receipt, owner: str | None) -> Iterator[str]:
    yield f"{receipt.summary(path.name)} {receipt.permission} {receipt.statement}".strip()
    yield from (accuracy.sentence for accuracy in receipt.accuracy)
    if not receipt.signer:
        yield "This receipt is of an early kind with no signature, so nothing shows who wrote it."
        return
    if not datasheet_of(path).is_file():
        yield f"Its datasheet, {datasheet_of(path).name}, is not here, and was not checked."
    if owner:
        yield f"The release is signed by {owner}."
    else:
        yield (
            f"The release is signed by the key {fingerprint(receipt.signer)}. Anyone can make a "
            "key: ask the sender whether this one is theirs. --signers takes a file of known keys."
        )


def _allowed(signers: Path) -> str:
    if not signers.is_file():
        raise InputError(
            f"{signers} is no file. Name an OpenSSH allowed_signers file, with a line like "
            "`sender ssh-ed25519 AAAA…`. A fingerprint is for comparing by eye."
        )
    return signers.read_text(encoding="utf-8-sig", errors="replace")


def _verify_folder(folder: Path, signers: Path | None, *, is_brief: bool = False) -> int:
    checked = check_folder(folder)
    evidence, problems = checked.evidence, checked.problems
    receipts = list(check_receipts(folder, evidence)) if evidence and not problems else []
    problems += [outcome.sentence for outcome in receipts if not outcome.holds]
    signer = _signer(folder / FILE_NAME, signers) if signers else None
    if signers and not signer:
        problems.append(f"{SIGNATURE} is missing, or no valid signature by {signers}.")
    if problems or not evidence:
        return _fail(folder, problems)
    hashes = "the evidence's own hashes match" if checked.unchecked else "all hashes match"
    verdicts = f"{checked.recomputed} of {len(evidence.findings)} verdicts"
    print(f"{verdicts} follow from their trials, and {hashes}.")
    if evidence.run.interrupted:
        print(f"The run did not finish: {len(evidence.not_run)} audits gave no finding.")
    decided = [line.indented for line in answer_lines(evidence)]
    details = [] if is_brief else [*decided, *(outcome.sentence for outcome in receipts)]
    for line in (*checked.unchecked, *details):
        print(printable(line))
    if signer:
        print(f"It is signed by {signer}.")
    else:
        print("No signature of the audit run was checked, so this does not show who ran it.")
    return 0


def _fail(path: Path, problems: list[str]) -> int:
    for problem in problems[:_MAX_SHOWN]:
        print(f"MISMATCH {printable(problem)}")
    print(f"{path} does not verify. Mismatches: {len(problems)}.")
    return 1


def _signer(path: Path, signers: Path) -> str | None:
    _allowed(signers)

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
