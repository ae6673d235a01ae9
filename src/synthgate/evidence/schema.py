"""`python -m synthgate.evidence.schema` writes the JSON Schema from the evidence's records."""

from __future__ import annotations

import json
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema

from ..model.evidence import Evidence

PATH = Path(__file__).parent / "evidence.schema.json"


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def generated() -> str:
    schema = Evidence.model_json_schema(schema_generator=_WithoutFieldTitles)
    dialect = {"$schema": _WithoutFieldTitles.schema_dialect}
    return json.dumps(dialect | schema, indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    PATH.write_text(generated(), encoding="utf-8")
