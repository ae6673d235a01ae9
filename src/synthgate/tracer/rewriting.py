"""Loads the synthesizer's modules with their arithmetic routed through `hooks/operators.py`.

It works as pytest does on `assert`: on the syntax tree, with the same line numbers and results.

    a + b - c        __synthgate__.add(location, "+-", a, b, c)
    a += b           a = __synthgate__.add_in_place(location, "+", a, b)
    a[i] += b        __synthgate__.Target(location, a)[i] += b
    a < b            __synthgate__.compare(location, "lt", a, b)
    np.minimum       __synthgate__.watched(location, np.minimum, "minimum")

A sum or comparison runs as it was written while its location is in `__synthgate__.idle`.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection
from copy import deepcopy
from functools import cache
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from .places import is_synthesizer_code

HOOKS = "__synthgate__"  # among the builtins
_SIGNS: dict[type, str] = {ast.Add: "+", ast.Sub: "-"}
_COMPARISONS: dict[type, str] = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_NOT_NUMBERS = (ast.JoinedStr, ast.Dict, ast.Set)
# An installed module that has none of these words keeps its bytecode, which loads far faster.
_ABOUT_PRIVACY = re.compile(rb"noise|laplace|privacy|randomis", re.IGNORECASE)


def install(watched_names: Collection[str]) -> None:
    """Rewrites each module that is loaded from now on, and each function of these names in it."""
    loader: Any = SourceFileLoader
    get_code, source_to_code = loader.get_code, loader.source_to_code

    @cache
    def rewritten(source: bytes, path: str) -> CodeType:
        tree = _Rewriter(path, watched_names).visit(ast.parse(source, path))
        return compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)

    def compile_source(self: Any, source: bytes, path: str, *more: Any, **keywords: Any) -> Any:
        if _is_rewritten(source, path):
            return rewritten(source, path)
        return source_to_code(self, source, path, *more, **keywords)

    def load_code(self: Any, name: str) -> Any:
        """Neither reads nor writes the cached bytecode of a module that is rewritten."""
        path = self.get_filename(name)
        if is_synthesizer_code(path) and _is_rewritten(source := self.get_data(path), path):
            return rewritten(source, path)
        return get_code(self, name)

    loader.source_to_code, loader.get_code = compile_source, load_code


def _is_rewritten(source: bytes, path: str) -> bool:
    if not is_synthesizer_code(str(path)) or b"numba" in source:  # which compiles the bytecode
        return False
    return "-packages" not in str(path) or bool(_ABOUT_PRIVACY.search(source))


class _Rewriter(ast.NodeTransformer):
    def __init__(self, path: str, watched_names: Collection[str]) -> None:
        self._path, self._watched_names = path, watched_names

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        terms: list[ast.expr] = [node]
        signs = ""
        while isinstance(first := terms[0], ast.BinOp) and type(first.op) in _SIGNS:
            terms[:1], signs = [first.left, first.right], _SIGNS[type(first.op)] + signs
        if not _may_add_noise(terms):
            return self.generic_visit(node)
        plain, visited = deepcopy(node), [self.visit(term) for term in terms]
        return self._unless_idle(plain, "add", ast.Constant(signs), *visited)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        target = node.target
        if type(node.op) not in _SIGNS or not _may_add_noise([target, node.value]):
            return node
        if isinstance(target, ast.Name):
            sign, before = ast.Constant(_SIGNS[type(node.op)]), ast.Name(target.id, ast.Load())
            after = _call(node, "add_in_place", self._location(node), sign, before, node.value)
            return ast.copy_location(ast.Assign([target], after), node)
        target.value = _call(target, "Target", self._location(node), target.value)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) != 1 or type(node.ops[0]) not in _COMPARISONS:
            return self.generic_visit(node)
        plain, name = deepcopy(node), ast.Constant(_COMPARISONS[type(node.ops[0])])
        sides = self.visit(node.left), self.visit(node.comparators[0])
        return self._unless_idle(plain, "compare", name, *sides)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = self._watched(node.func)
        if getattr(node.func, "id", "") == "map":
            node.args[:1] = map(self._watched, node.args[:1])
        return node

    def _unless_idle(self, plain: ast.expr, hook: str, *arguments: ast.expr) -> ast.expr:
        idle = ast.Attribute(ast.Name(HOOKS, ast.Load()), "idle", ast.Load())
        is_idle = ast.Compare(self._location(plain), [ast.In()], [idle])
        hooked = _call(plain, hook, self._location(plain), *arguments)
        return ast.copy_location(ast.IfExp(is_idle, plain, hooked), plain)

    def _watched(self, function: ast.expr) -> ast.expr:
        name = getattr(function, "attr", None) or getattr(function, "id", None)
        if name not in self._watched_names:
            return function
        return _call(function, "watched", self._location(function), function, ast.Constant(name))

    def _location(self, node: ast.expr | ast.stmt) -> ast.Constant:
        return ast.Constant(f"{self._path}:{node.lineno}:{node.col_offset}:{node.end_col_offset}")


def _may_add_noise(terms: list[ast.expr]) -> bool:
    """Tells a sum of two variables or more from one with literals, or from joined text."""
    literals = [term.value for term in terms if isinstance(term, ast.Constant)]
    if any(isinstance(literal, (str, bytes)) for literal in literals):
        return False
    return len(terms) - len(literals) > 1 and not any(isinstance(t, _NOT_NUMBERS) for t in terms)


def _call(original: ast.AST, hook: str, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(HOOKS, ast.Load()), hook, ast.Load())
    return ast.copy_location(ast.Call(function, list(arguments), []), original)
