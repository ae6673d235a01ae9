"""A Python function in place of a synthesizer card. A worker must be able to load it afresh."""

from __future__ import annotations

import ast
import inspect
import sys
from collections.abc import Callable
from pathlib import Path

from ..errors import InputError
from .models import SynthesizerCard
from .workspace import Synthesizer

_FIX = "Define it with `def` at the top level of a .py file, and import it from there."


def synthesizer_from(function: Callable[..., object], root: Path) -> Synthesizer:
    name = getattr(function, "__name__", type(function).__name__)
    module = sys.modules.get(getattr(function, "__module__", ""))
    file = Path(getattr(module, "__file__", None) or "").resolve()

    def refusal(why: str, fix: str = _FIX) -> InputError:
        return InputError(f"The synthesizer {name} cannot reach a worker process: {why}. {fix}")

    if not inspect.isfunction(function) or name == "<lambda>":
        raise refusal("it is a lambda, a partial, a method or another object with no address")
    if module is None or file.suffix != ".py" or not file.is_file():
        raise refusal("it was defined in a notebook or a prompt, and not in a file")
    if getattr(module, name, None) is not function:
        raise refusal("it is not at the top level of its file")
    if module.__name__ == "__main__":
        if problem := _problem_with_script(file, function):
            raise refusal(*problem)
    elif module.__package__:  # its relative imports need the package
        above_package = file.parents[module.__package__.count(".") + 1]
        card = SynthesizerCard(adapter=f"{module.__name__}:{name}")
        return Synthesizer(name, card, module.__name__, name, above_package, root.resolve())
    card = SynthesizerCard(adapter=f"{file.name}:{name}")
    return Synthesizer(name, card, file, name, file.parent, root.resolve())


def _problem_with_script(file: Path, function: Callable[..., object]) -> tuple[str, str] | None:
    """Returns why a worker could not load the function from this script, and the fix.

    A worker runs the script again, all but the lines under its `__main__` guard.
    """
    guarded: set[int] = set()
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, ast.If) and "'__main__'" in ast.unparse(node.test):
            guarded.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
    if inspect.unwrap(function).__code__.co_firstlineno in guarded:
        return "it is defined under the script's __main__ guard", "Move it above the guard."
    frame = inspect.currentframe()
    while frame:
        if frame.f_locals is vars(sys.modules["__main__"]) and frame.f_lineno not in guarded:
            return (
                f"a worker loads {file.name} again, and would start this audit too",
                'Put the audit under `if __name__ == "__main__":`.',
            )
        frame = frame.f_back
    return None
