"""The files of one release: the table and its receipt, and the evidence that is kept for good."""

from __future__ import annotations

import contextlib
import shutil
from pathlib import Path

from ..errors import InputError
from ..evidence.files import FILE_NAME, SIGNATURE, read_evidence
from ..evidence.receipts import RECEIPTS, RELEASES, Receipt, beside, read_receipt
from ..files import create_file, draft_beside, replace_file, require_replaceable
from . import ledger
from .writing import SUFFIXES


def require_new(out: Path) -> None:
    if out.suffix.lower() not in SUFFIXES:
        raise InputError(f"{out} must end in {' or '.join(SUFFIXES)}.")
    if not out.parent.is_dir():
        raise InputError(f"The folder {out.parent} does not exist. Make it first.")
    if out.exists() or out.is_symlink():
        raise InputError(f"{out} exists. Remove it, or choose another name.")
    require_replaceable(beside(out), lambda _: read_receipt(beside(out)), "Choose another name.")


class Package:
    """Writes all that it can before the fit, so that no ε goes to a table that cannot be kept."""

    def __init__(self, root: Path, report: Path, out: Path) -> None:
        self._root, self._report, self._out = root, report, out
        self._draft = draft_beside(root / RELEASES / FILE_NAME)

    def prepare(self, evidence_hash: str) -> None:
        require_new(self._out)
        for path in (beside(self._out), self._root / ledger.FILE_NAME):
            _try_writing(path)
        (self._draft / RECEIPTS).mkdir(parents=True)
        for name in (FILE_NAME, SIGNATURE):
            if (self._report / name).exists():
                replace_file(self._draft / name, (self._report / name).read_bytes())
        if read_evidence(self._draft).integrity.content != evidence_hash:
            raise InputError(f"Another run has just written to {self._report}. Try again.")

    def publish(self, table: bytes, receipt: Receipt, earlier: list[ledger.Entry]) -> Path:
        """Returns the folder that keeps the evidence. If a write fails, it undoes the others."""
        name, content = f"{receipt.sha256[:16]}.json", receipt.to_bytes()
        kept = self._root / RELEASES / f"{receipt.released[:19].replace(':', '')}-{name[:8]}"
        require_new(self._out)  # the fit may have taken hours
        with contextlib.ExitStack() as undo:
            # The ledger comes first: a table that is not listed is worse than a line with no table.
            ledger.write(self._root, [*earlier, ledger.Entry.of(receipt)])
            undo.callback(ledger.write, self._root, earlier)
            replace_file(self._draft / RECEIPTS / name, content)
            self._draft.rename(kept)
            undo.callback(shutil.rmtree, kept)
            replace_file(beside(self._out), content)
            undo.callback(beside(self._out).unlink)
            try:
                create_file(self._out, table)
            except KeyboardInterrupt:
                undo.pop_all()  # the table may be there already
                raise
            undo.pop_all()
        with contextlib.suppress(OSError):  # this copy only lets `verify` on the report see it
            (self._report / RECEIPTS).mkdir(exist_ok=True)
            replace_file(self._report / RECEIPTS / name, content)
        return kept

    def close(self) -> None:
        shutil.rmtree(self._draft, ignore_errors=True)
        with contextlib.suppress(OSError):  # it holds releases
            self._draft.parent.rmdir()


def _try_writing(path: Path) -> None:
    """Raises OSError unless a file with as long a name can be written there."""
    trial = path.with_name(draft_beside(path).name.ljust(len(path.name.encode()), "-"))
    try:
        trial.write_bytes(b"\n")
        trial.unlink()
    except OSError as error:
        error.filename = str(path)
        raise
