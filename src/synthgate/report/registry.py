"""Each planned release as a draft record for the OpenDP deployments registry."""

from __future__ import annotations

import json

from ..model.evidence import Evidence, TableDecision
from ..model.records import JsonObject

_UNSTATED = "Not stated"
_TUNING = "Audits and any tuning used the private rows, outside ε."


def render_registry(evidence: Evidence) -> str:
    records = [
        {
            "status": "Draft",
            "registry_authors": [evidence.run.owner or _UNSTATED],
            "tier": 3,
            "deployment": _deployment(evidence, synthesizer, dataset, decided),
        }
        for synthesizer, overall in evidence.decisions.items()
        for dataset, decided in overall.datasets.items()
        if decided.epsilon and decided.delta is not None and dataset in evidence.datasets
    ]
    return json.dumps(records, indent=1, ensure_ascii=False) + "\n"


def _deployment(evidence: Evidence, name: str, dataset: str, decided: TableDecision) -> JsonObject:
    stated, card, table = (
        evidence.privacy[name],
        evidence.synthesizers[name],
        evidence.datasets[dataset],
    )
    domain = f"{len(table.columns)} columns, with labels and bounds {stated.domain[dataset]}"
    unit = f"Adjacency: {stated.adjacency}. {stated.per_person.get(dataset, '')}"
    basis = f"synthgate's decision is {decided.decision}. Evidence: {evidence.integrity.content}."
    is_pure = card.dp_variant == "pure" or not decided.delta
    return {
        "name": f"Synthetic {dataset}",
        "data_curator": stated.owner or _UNSTATED,
        "description": f"Synthetic rows for the table {dataset}. {table.description}".strip(),
        "intended_use": stated.intended_use or " and ".join(decided.uses),
        "data_product_type": "Dataset",
        "data_product_region": _UNSTATED,
        "publication_date": evidence.run.started[:10],
        "dp_flavor": {
            "name": "Pure DP" if is_pure else "Approximate DP",
            "data_domain": domain,
            "unprotected_quantities": "; ".join(evidence.outside_epsilon(name, dataset)),
        },
        "privacy_loss": {
            "privacy_unit": "one row" if table.unit_problem else table.unit,
            "privacy_unit_description": unit.strip(),
            "privacy_parameters": {
                "epsilon": decided.epsilon,
                "delta": 0 if is_pure else decided.delta,
            },
        },
        "model": {"model_name": "Central", "is_many_release": False, "is_interactive": False},
        "accounting": {"post_processing": "Sampling rows", "composition": stated.composition},
        "implementation": {
            "pre_processing_eda_hyperparameter_tuning": _TUNING,
            "mechanisms": " ".join([f"{name}.", card.description, *card.requires, *stated.caveats]),
            "justification": basis,
        },
    }
