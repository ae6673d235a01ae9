"""TOML to checked models, with errors that name the file, the key and the fix."""

from __future__ import annotations

import re
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ValidationError

from ..errors import InputError, suggest
from .models import ColumnCard, Keys, NoiseCard, NoiseFunction, PolicyCard, Selected, Waiver

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

Model = TypeVar("Model", bound=Keys)

_NESTED: dict[object, type[Keys]] = {
    "columns": ColumnCard,
    "select": Selected,
    "waivers": Waiver,
    "policy": PolicyCard,
    "noise": NoiseCard,
}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        is_escape = re.search("Unescaped|hex value", str(error))
        hint = " In a Windows path, write / for each \\." if is_escape else ""
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from None


def parse(model: type[Model], keys: object, path: Path) -> Model:
    try:
        return model.model_validate(keys)
    except ValidationError as error:
        problems = " ".join(_explain(model, details) for details in error.errors())
        raise InputError(f"{path}: {problems}") from None


def _explain(model: type[Keys], details: ErrorDetails) -> str:
    location = details["loc"]
    key = ".".join(map(str, location))
    if details["type"] == "extra_forbidden":
        if location[:2] == ("noise", "functions"):
            model = NoiseFunction
        elif len(location) > 1:
            model = _NESTED.get(location[0], model)
        return f"Unknown key {key!r}. {suggest(str(location[-1]), model.model_fields)}"
    if details["type"] == "missing":
        return f"The key {key!r} is missing; add it."
    message = details["msg"].removeprefix("Value error, ")
    return f"{key}: {message}." if key else f"{message}."
