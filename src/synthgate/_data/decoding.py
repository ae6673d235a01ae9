"""From a file's bytes, compressed or not, to lines of text."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .._errors import InputError
from . import limits

_CHUNK = 16 << 20


@dataclass(frozen=True)
class TextFile:
    path: Path
    content: bytes
    encoding: str

    @classmethod
    def decode(cls, path: Path, content: bytes) -> TextFile:
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        for encoding in ["utf-16"] if is_wide else ["utf-8-sig", "cp1252"]:
            with contextlib.suppress(UnicodeDecodeError):
                if "\0" not in content.decode(encoding):
                    return cls(path, content, encoding)
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8 CSV.")

    def lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self.content), self.encoding, newline="")


def read_bytes(path: Path) -> bytes:
    try:
        limits.require_bytes(path, path.stat().st_size)
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            content = io.BytesIO()
            while content.write(stream.read(_CHUNK)):
                limits.require_bytes(path, content.tell())
        return content.getvalue()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is a damaged gzip file. Copy or compress it again.") from None
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. Check the path; in a card, it is relative "
            "to the card."
        ) from None
