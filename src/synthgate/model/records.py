"""The base of everything that is written as JSON."""

from __future__ import annotations

import json
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

# For the few values whose keys are not ours to fix: arguments, figures and adapters' reports.
JsonObject = dict[str, Any]
Number = Annotated[int | float, WithJsonSchema({"type": "number"})]  # 10 stays 10, not 10.0
Count = Annotated[int, Field(ge=0)]
Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Record(BaseModel):
    """Only the keys that were given are written. Unknown keys, from later versions, are ignored."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def changed(self, **keys: object) -> Self:
        assert keys.keys() <= type(self).model_fields.keys()
        return self.model_copy(update=keys)

    def given(self) -> JsonObject:
        """Returns the keys that were given, to build a wider record from."""
        return {key: value for key, value in self if key in self.model_fields_set}

    def to_json(self) -> JsonObject:
        return dict(json.loads(json.dumps(self.model_dump(exclude_unset=True), default=_plain)))


def _plain(value: Any) -> object:
    """Returns a value that JSON can hold. Claims' arguments may be numpy values or ranges."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if hasattr(value, "__iter__") else str(value)
