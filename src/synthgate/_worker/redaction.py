"""Tracebacks that are safe for a report or a CI log: exceptions often quote the data."""

from __future__ import annotations

import re
import traceback
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

MASK = "<masked>"
_MAX_MESSAGE = 600
_MAX_CHAIN = 5
_NUMBER = r"(?<![A-Za-z_0-9])[0-9]+(?:\.[0-9]+)*(?:[eE][-+]?[0-9]+)?"
_CUT_SHORT = r"""[^\s'"]+(?: [^\s'"]+)*\.\.\."""  # pandas shortens long cells like this


class Redactor:
    """Masks every label of the table, every whole number in it, and all fractions."""

    def __init__(self, values: NDArray[np.float64], schema: dict[str, Any]) -> None:
        self._numbers: list[NDArray[np.float64]] = []
        labels: set[str] = set()
        for index, column in enumerate(schema["columns"].values()):
            if column["kind"] == "numeric":
                self._numbers += [values[:, index], np.array(column["bounds"], dtype=float)]
            else:
                for label in map(str, column["categories"]):
                    labels |= {label, repr(label)[1:-1], ascii(label)[1:-1]}
        longest_first = sorted(filter(None, labels), key=len, reverse=True)
        label = "|".join(map(re.escape, longest_first))
        self._pattern = re.compile(
            rf"(?P<text>{_CUT_SHORT}|(?<!\w)(?:{label})(?!\w|\.[0-9]))|{_NUMBER}"
        )

    def text(self, message: str) -> str:
        # Cut well past the limit first, so that no value is split before it is masked.
        masked = self._pattern.sub(self._mask, message[: 8 * _MAX_MESSAGE])
        return masked if len(masked) <= _MAX_MESSAGE else masked[:_MAX_MESSAGE] + " [cut]"

    def headline(self, error: BaseException) -> str:
        message = self.text(str(error))
        return f"{type(error).__name__}: {message}" if message else type(error).__name__

    def traceback(self, error: BaseException) -> str:
        sections: list[str] = []
        link: BaseException | None = error
        while link is not None and len(sections) < _MAX_CHAIN:
            lines = ["Traceback (most recent call last):"]
            for frame in traceback.extract_tb(link.__traceback__):
                path = Path(frame.filename)
                if path.parent != Path(__file__).parent:
                    short = Path(*path.parts[-2:])
                    lines.append(f'  File "{short}", line {frame.lineno}, in {frame.name}')
                    lines += [f"    {frame.line}"] if frame.line else []
            sections.insert(0, "\n".join([*lines, self.headline(link)]))
            link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
        return "\n\nThat led to:\n\n".join(sections)

    @cached_property
    def _whole(self) -> set[float]:
        return {number for numbers in self._numbers for number in np.abs(numbers).tolist()}

    def _mask(self, match: re.Match[str]) -> str:
        found = match.group()
        if match.group("text") or not found.isdigit() or float(found) in self._whole:
            return MASK
        return found
