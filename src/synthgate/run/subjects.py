"""A loaded synthesizer or dataset, as it stands in the evidence."""

from __future__ import annotations

from pathlib import Path

from ..engine.environments import Environment
from ..model.evidence import ColumnRecord, DatasetRecord, SynthesizerRecord
from ..model.table import encoded_width
from ..tables.dataset import Dataset, class_training_rows
from ..tables.flags import undeclared_keys
from ..tables.splits import training_rows
from ..tables.unit import unit_of


def synthesizer_record(environment: Environment) -> SynthesizerRecord:
    card = environment.synthesizer.card
    return SynthesizerRecord(
        **card.model_dump(exclude={"python", "adapter"}),
        adapter=Path(card.adapter).name,
        source_hash=environment.source_digest,
        python=environment.python_version,
        packages=environment.packages,
        device=environment.device,
    )


def dataset_record(dataset: Dataset) -> DatasetRecord:
    table, card = dataset.table, dataset.card
    return DatasetRecord(
        description=card.description,
        credit=card.credit,
        hash=table.digest,
        rows=len(table),
        training_rows=training_rows(dataset),
        dimension=table.dimension,
        holdout_rows=len(table) - int(class_training_rows(table, card.train_fraction).sum()),
        target=card.target,
        unit=unit_of(card),
        rows_per_person=card.max_rows_per_person,
        columns={
            name: ColumnRecord(
                kind=column["kind"],
                width=encoded_width(column),
                domain="declared" if card.declares_domain(name) else "inferred",
                undeclared=undeclared_keys(name, column, card),
                clipped=round(dataset.clipped.get(name, 0), 3),
            )
            for name, column in table.schema["columns"].items()
        },
        notes=list(dataset.notes),
        unconfirmed=card.unconfirmed,
        unit_problem=dataset.unit_problem,
    )
