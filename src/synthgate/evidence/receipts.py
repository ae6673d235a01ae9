"""A receipt ties a released file to the evidence that supported it."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from ..model.evidence import Evidence
from ..model.policy import Use
from ..model.records import Count, Hash, Number, Record

RECEIPTS = "receipts"  # a folder beside the evidence


class Receipt(Record):
    format: Literal[1]
    file: str = Field(description="its path from the folder of the evidence")
    sha256: Hash
    rows: Count
    released: str
    evidence: Hash
    synthesizer: str
    dataset: str
    dataset_hash: Hash
    epsilon: Number
    delta: Number
    unit: str
    uses: list[Use]
    releases: Count = Field(description="from these rows, this one included")
    total_epsilon: Number
    total_delta: Number
    outside_epsilon: list[str]


def beside(table: Path) -> Path:
    return table.with_name(f"{table.name}.receipt.json")


def receipts_in(folder: Path) -> list[Receipt]:
    """Those that can be read. `check_receipts` names the others."""
    return [receipt for path in _paths(folder) if (receipt := _read(path))]


def check_receipts(folder: Path, evidence: Evidence) -> Iterator[tuple[bool, str]]:
    """For each receipt in the folder: whether it holds, and a sentence."""
    numbers = Counter((each.dataset_hash, each.releases) for each in receipts_in(folder))
    for path in _paths(folder):
        if not (receipt := _read(path)):
            yield False, f"{RECEIPTS}/{path.name} is no receipt."
            continue
        table = _find(folder, receipt)
        if not _follows_from(receipt, evidence):
            yield False, f"The receipt of {table.name} does not follow from this evidence."
        elif numbers[receipt.dataset_hash, receipt.releases] > 1:
            yield False, f"{table.name} is not the only file called release {receipt.releases}."
        elif not table.is_file():
            yield (
                True,
                f"{table.name} was released, and is not here to be checked. Put it in {folder}.",
            )
        elif hashlib.sha256(table.read_bytes()).hexdigest() != receipt.sha256:
            yield False, f"{table.name} is not the file that was released."
        elif beside(table).is_file() and beside(table).read_bytes() != path.read_bytes():
            yield False, f"{beside(table).name} is not the receipt that was written."
        else:
            total = f"which makes ε={receipt.total_epsilon:g} in all"
            count = f"release {receipt.releases} from these rows"
            yield True, f"{table.name} matches its receipt: {count}, {total}."


def _paths(folder: Path) -> list[Path]:
    return sorted((folder / RECEIPTS).glob("*.json"))


def _read(path: Path) -> Receipt | None:
    try:
        return Receipt.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None


def _find(folder: Path, receipt: Receipt) -> Path:
    """Where it was written, or else where a reviewer has put it."""
    written = folder / receipt.file
    return written if written.is_file() else folder / written.name


def _follows_from(receipt: Receipt, evidence: Evidence) -> bool:
    overall = evidence.decisions.get(receipt.synthesizer)
    decided = overall.datasets.get(receipt.dataset) if overall else None
    if decided is None or receipt.evidence != evidence.integrity.content:
        return False
    table = evidence.datasets[receipt.dataset]
    stated = (
        "supported",
        receipt.epsilon,
        receipt.delta,
        receipt.uses,
        receipt.dataset_hash,
        receipt.unit,
    )
    recorded = (
        decided.decision,
        decided.epsilon,
        decided.delta,
        decided.uses,
        table.hash,
        table.unit,
    )
    outside = evidence.outside_epsilon(receipt.synthesizer)
    is_whole = set(outside) <= set(receipt.outside_epsilon)
    return stated == recorded and is_whole and receipt.total_epsilon >= receipt.epsilon
