"""Findings, synthesizers and datasets as they stand in the evidence."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from .._data.dataset import Dataset, class_training_rows
from .._data.splits import training_rows
from .._data.table import encoded_width
from .._finding import Finding
from .._runner.environments import Environment

Entry = dict[str, Any]


def finding_entry(heading: Entry, finding: Finding) -> Entry:
    """`heading` names the audit, the synthesizer and the dataset."""
    entry: Entry = heading | {
        "verdict": finding.verdict.value,
        "summary": finding.summary,
        "measures": finding.measures,
        "trials": [],
    }
    return dict(json.loads(json.dumps(entry | finding.details, default=_plain)))


def synthesizer_entry(environment: Environment) -> Entry:
    card = environment.synthesizer.card
    return card.model_dump(exclude={"python", "adapter"}) | {
        "adapter": Path(card.adapter).name,
        "source_hash": environment.source_digest,
        "python": environment.python_version,
        "packages": environment.packages,
        "device": environment.device,
    }


def devices_used(findings: list[Entry], synthesizer: str) -> list[str]:
    """The GPUs' models, and "CPU", that its own trials ran on."""
    trials = (t for f in findings if f["synthesizer"] == synthesizer for t in f["trials"])
    return sorted(
        {
            trial.get("gpu", "GPU") if trial["device"] == "cuda" else "CPU"
            for trial in trials
            if "device" in trial and not trial.get("previous")
        }
    )


def dataset_entry(dataset: Dataset) -> Entry:
    """Leaves out bounds and labels: inferred ones are private values."""
    table, card = dataset.table, dataset.card
    return {
        "description": card.description,
        "credit": card.credit,
        "hash": table.digest,
        "rows": len(table),
        "training_rows": training_rows(dataset),
        "dimension": table.dimension,
        "holdout_rows": len(table) - int(class_training_rows(table, card.train_fraction).sum()),
        "target": card.target,
        "unit": card.unit,
        "columns": {
            name: {
                "kind": column["kind"],
                "width": encoded_width(column),
                "domain": "declared" if card.declares_domain(name) else "inferred",
            }
            for name, column in table.schema["columns"].items()
        },
        "notes": list(dataset.notes),
    }


def _plain(value: Any) -> object:
    """Claims' arguments may be numpy values or ranges."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if hasattr(value, "__iter__") else str(value)
