"""`synthgate verify`: who signed a report folder or a released table, and is it consistent?"""

from __future__ import annotations

import sys
from pathlib import Path

from ..errors import InputError
from ..evidence.files import FILE_NAME, SIGNATURE
from ..evidence.receipts import (
    Outcome,
    Receipt,
    beside,
    check_receipts,
    check_table,
    datasheet_of,
    is_as_signed,
    is_its_evidence,
    kept_receipts,
    read_receipt,
    receipt_paths,
    tables_with_receipts,
)
from ..evidence.signatures import fingerprint, is_unversioned
from ..evidence.signers import AllowedSigners
from ..printing import printable, wrapped
from ..report import answer_lines
from ..session.checking import check_folder
from ..session.progress import ProgressDisplay

_MAX_SHOWN = 20
_ANY_KEY = (
    "Anyone can make a key: ask the sender whether this one is theirs. --signers takes a file of "
    "known keys."
)
_OLD_KEY = (
    "synthgate 0.4.0 wrote it, whose default key can be derived from a secret that CI holds. Ask "
    "the sender whether they used that key, and if so for the receipt by another way."
)


def verify(path: Path, signers: Path | None) -> int:
    """Checks a report folder or a released table, and returns the exit status."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a released table, or a report folder.")
    if not (path / FILE_NAME).exists() and (tables := tables_with_receipts(path)):
        raise InputError(
            f"{path} has no {FILE_NAME}. Name the table beside {beside(tables[0]).name}."
        )
    if path.is_file() and not beside(path).is_file():
        raise InputError(
            f"{path} has no receipt beside it, {beside(path).name}. Name a released table, and not "
            "its receipt; or name a report folder."
        )
    verification = _Verification(AllowedSigners(signers) if signers else None)
    with ProgressDisplay(sys.stderr).during("verifying"):
        if path.is_file():
            verification.check_release(path)
        else:
            verification.check_report(path)
    if problems := verification.problems:
        for problem in problems[:_MAX_SHOWN]:
            print(wrapped(f"MISMATCH {printable(problem)}"))
        print(f"{path} does not verify. Mismatches: {len(problems)}.")
        return 1
    for line in verification.lines:
        print(wrapped(printable(line)))
    return 0


class _Verification:
    """Gathers all that there is to say, so that nothing is vouched for before a later mismatch."""

    def __init__(self, signers: AllowedSigners | None) -> None:
        self._signers = signers
        self._signatures: list[Outcome] = []  # said first: a receipt's ε is worth what its key is
        self._contents: list[Outcome] = []

    @property
    def problems(self) -> list[str]:
        return [outcome.sentence for outcome in self._outcomes if not outcome.holds]

    @property
    def lines(self) -> list[str]:
        return [outcome.sentence for outcome in self._outcomes]

    @property
    def _outcomes(self) -> list[Outcome]:
        # A receipt can be met twice: beside its table, and beside its evidence.
        return [*dict.fromkeys(self._signatures), *self._contents]

    def check_release(self, table: Path) -> None:
        if not (receipt := self._open(beside(table))):
            return
        # In its own workspace, the receipt that was kept shows whether this one has been replaced.
        listed = kept_receipts(table.parent)
        kept = {place: each for place, each in listed.items() if each.sha256 == receipt.sha256}
        # A kept receipt lies in WORKSPACE/releases/TIME/receipts/.
        written = {place.parents[3] / each.file for place, each in listed.items()}
        if not kept and table.resolve() in written:
            self._fail(f"{table.name} is not the file that this workspace released there.")
            return
        outcome = check_table(table, next(iter(kept.values()), receipt))
        if not outcome.holds:
            self._fail(outcome.sentence)
            return
        self._say(f"{outcome.sentence} {receipt.permission} {receipt.statement}".strip())
        self._say(*(accuracy.sentence for accuracy in receipt.accuracy))
        if receipt.signer and not datasheet_of(table).is_file():
            self._say(
                f"Its datasheet, {datasheet_of(table).name}, is not here, and was not checked."
            )
        if kept:
            self._check_evidence(next(iter(kept)).parents[1], is_named=False)
        elif is_its_evidence(table.with_name(FILE_NAME), receipt):
            self._check_evidence(table.parent, is_named=False)
        elif table.with_name(FILE_NAME).is_file():
            self._say(f"The {FILE_NAME} beside it is not its evidence, and was not checked.")
        else:
            self._say("Its evidence is not here, and was not checked.")

    def check_report(self, folder: Path) -> None:
        kept = [read_receipt(path) for path in receipt_paths(folder)]
        handed_over = {table: self._open(beside(table)) for table in tables_with_receipts(folder)}
        self._check_evidence(folder, is_named=True)
        for table, receipt in handed_over.items():
            if not (receipt and table.is_file()):
                continue
            outcome = check_table(table, receipt)
            if not outcome.holds:
                self._fail(outcome.sentence)
            elif receipt not in kept:
                self._say(f"{outcome.sentence} It was not checked against this evidence.")
        if self._signers and not (kept or handed_over):
            self._say("The folder holds no receipt, so no table was checked.")

    def _check_evidence(self, folder: Path, *, is_named: bool) -> None:
        """Checks a folder that the user named, or else one that a table's receipt led to."""
        checked = check_folder(folder)
        receipts = [self._open(path) for path in receipt_paths(folder)]
        self._signatures.append(self._who_ran(folder, is_required=is_named))
        self._fail(*checked.problems)
        if checked.problems or not (evidence := checked.evidence):
            return
        hashes = "the evidence's own hashes match" if checked.unchecked else "all hashes match"
        verdicts = f"{checked.recomputed} of {len(evidence.findings)} verdicts"
        self._say(f"{verdicts} follow from their trials, and {hashes}.")
        if evidence.run.interrupted:
            self._say(f"The run did not finish: {len(evidence.not_run)} audits gave no finding.")
        self._say(*checked.unchecked)
        if is_named:
            self._say(*(text for line in answer_lines(evidence) for text in line.indented))
        if all(receipts):
            outcomes = check_receipts(folder, evidence, self._is_trusted)
            self._contents += [each for each in outcomes if is_named or not each.holds]

    def _open(self, path: Path) -> Receipt | None:
        """Reads a receipt, and notes who signed it. Returns None if it is not to be believed."""
        receipt = read_receipt(path)
        outcome = self._who_signed(path, receipt)
        self._signatures.append(outcome)
        return receipt if outcome.holds else None

    def _is_trusted(self, path: Path) -> bool:
        return self._who_signed(path, read_receipt(path)).holds

    def _who_signed(self, path: Path, receipt: Receipt | None) -> Outcome:
        if receipt is None:
            return Outcome(False, f"{path.name} is no receipt.")
        name = Path(receipt.file).name
        if not is_as_signed(path):
            return Outcome(False, f"The receipt of {name} is not as it was signed.")
        if not (receipt.signer and receipt.signature):
            why = "It has no signature, so anyone could have written what it says."
            return Outcome(not self._signers, f"Nobody signed the receipt of {name}. {why}")
        key = f"the key {fingerprint(receipt.signer)}"
        caveats = [_OLD_KEY] if is_unversioned(receipt.signature) else []
        if not self._signers:
            signer, caveats = key, [_ANY_KEY, *caveats]
        elif owner := self._signers.owner_of(receipt.signer):
            signer = owner
        else:
            return Outcome(
                False,
                f"The receipt of {name} is not signed by a key that {self._signers.path} allows "
                f"for releases. It has {key}.",
            )
        return Outcome(True, " ".join([f"The receipt of {name} is signed by {signer}.", *caveats]))

    def _who_ran(self, folder: Path, *, is_required: bool) -> Outcome:
        signature, signers = folder / SIGNATURE, self._signers
        holds = not (signers and is_required)
        if not signature.is_file():
            why = f"There is no {SIGNATURE}, so this does not show who ran it."
            return Outcome(holds, f"Nobody signed the audit run. {why}")
        if not signers:
            return Outcome(
                holds, "The audit run's signature was not checked: that needs --signers."
            )
        if signer := signers.signer_of_evidence(folder / FILE_NAME, signature):
            return Outcome(True, f"The audit run is signed by {signer}.")
        return Outcome(holds, f"{SIGNATURE} is no valid signature by a key in {signers.path}.")

    def _say(self, *sentences: str) -> None:
        self._contents += [Outcome(True, sentence) for sentence in sentences]

    def _fail(self, *sentences: str) -> None:
        self._contents += [Outcome(False, sentence) for sentence in sentences]
