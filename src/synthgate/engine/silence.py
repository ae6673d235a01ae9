"""Keeps what a user's function prints, logs or warns of from the terminal: it may quote rows."""

from __future__ import annotations

import contextlib
import io
import logging
import os
import tempfile
import warnings
from collections.abc import Iterator
from typing import IO


@contextlib.contextmanager
def captured_output() -> Iterator[io.BytesIO]:
    """Captures all output. The buffer that it yields is filled when the block ends."""
    captured, printed = io.BytesIO(), io.StringIO()
    with (
        tempfile.TemporaryFile() as written,
        _descriptor_to(1, written),
        _descriptor_to(2, written),
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(printed),
        _logging_to(printed),
        warnings.catch_warnings(record=True) as warned,
    ):
        yield captured
        text = "\n".join([printed.getvalue(), *(str(warning.message) for warning in warned)])
        written.seek(0)
        captured.write(written.read() + text.encode("utf-8", "backslashreplace"))


@contextlib.contextmanager
def _descriptor_to(descriptor: int, file: IO[bytes]) -> Iterator[None]:
    original = os.dup(descriptor)
    os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        os.dup2(original, descriptor)
        os.close(original)


@contextlib.contextmanager
def _logging_to(stream: IO[str]) -> Iterator[None]:
    """Sends log records only to `stream`. pytest's handlers would copy them into its report."""
    root = logging.getLogger()
    original, root.handlers = root.handlers, [logging.StreamHandler(stream)]
    try:
        yield
    finally:
        root.handlers = original
