"""Imports an adapter without calling it, in a worker that has no rows."""

from __future__ import annotations

import ast
import traceback
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from types import FunctionType
from typing import Any

_OUR_FOLDER = str(Path(__file__).parent)


def try_imports(load: Callable[[], object]) -> dict[str, Any]:
    """Returns the worker's reply. It has a traceback only for an import or syntax error.

    Any other exception could quote a file that the adapter opens by itself.
    """
    try:
        function = load()
        if isinstance(function, FunctionType):
            _run_leading_imports(function)
    except (ImportError, SyntaxError) as error:
        return {"status": "crashed", "traceback": _formatted(error)}
    except BaseException:
        return {"status": "crashed"}
    return {"status": "ok"}


def _run_leading_imports(function: FunctionType) -> None:
    """Runs the imports that the function begins with. A later one may need what precedes it."""
    code = function.__code__
    for node in ast.parse(Path(code.co_filename).read_bytes()).body:
        if isinstance(node, ast.FunctionDef) and node.lineno == code.co_firstlineno:
            body = node.body[1:] if ast.get_docstring(node) else node.body
            imports = takewhile(lambda each: isinstance(each, (ast.Import, ast.ImportFrom)), body)
            module = ast.Module(list(imports), type_ignores=[])
            exec(compile(module, code.co_filename, "exec"), dict(function.__globals__))


def _formatted(error: BaseException) -> str:
    """Gives the frames outside our code and Python's importer, and the whole message."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((_OUR_FOLDER, "<frozen importlib"))
    ]
    message = traceback.format_exception_only(type(error), error)
    return "".join([*traceback.format_list(frames), *message])
