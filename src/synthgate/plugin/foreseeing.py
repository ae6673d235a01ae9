"""What will a test ask for? It is known only where running the test can do nothing else."""

from __future__ import annotations

import ast
import inspect
from types import SimpleNamespace
from typing import Any

import pytest

from ..model.claim import Claim

_PLAIN = (ast.Constant, ast.Name, ast.Attribute, ast.List, ast.Tuple, ast.UnaryOp)
_SYNTAX = (ast.keyword, ast.expr_context, ast.unaryop)


def foreseen(item: pytest.Function) -> tuple[Claim, dict[str, Any]] | None:
    """Returns the claim and its arguments, if the test is one `audit.require` of plain values."""
    parameters = item.callspec.params
    is_skippable = any(mark.name in ("skip", "skipif") for mark in item.iter_markers())
    if is_skippable or item.cls or not _only_requires(item.function):
        return None
    asked = []
    recorder = SimpleNamespace(require=lambda claim, /, **given: asked.append((claim, given)))
    try:
        item.function(**{**parameters, "audit": recorder})
    except (AttributeError, NameError, TypeError):  # a fixture, or a mistake that it will report
        return None
    return asked[0]


def _only_requires(function: Any) -> bool:
    try:
        (definition,) = ast.parse(inspect.getsource(function)).body
    except (OSError, SyntaxError):
        return False
    if not isinstance(definition, ast.FunctionDef) or hasattr(function, "__wrapped__"):
        return False
    match definition.body[bool(ast.get_docstring(definition)) :]:
        case [ast.Expr(ast.Call() as call)] if ast.unparse(call.func) == "audit.require":
            parts = (node for part in (*call.args, *call.keywords) for node in ast.walk(part))
            return all(isinstance(node, _PLAIN + _SYNTAX) for node in parts)
    return False
