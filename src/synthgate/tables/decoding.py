"""From a file to its bytes, compressed or not, and from bytes to text."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

from bs4 import UnicodeDammit

from ..errors import InputError
from . import limits

_CHUNK = 16 << 20
_STREAMS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh[1-9]1AY": bz2, rb"\xfd7zXZ": lzma}
_DAMAGE = (EOFError, RuntimeError, ValueError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
_WESTERN = "windows-1252"


def read_bytes(path: Path) -> bytes:
    try:
        limits.require_bytes(path, path.stat().st_size)
        with path.open("rb") as file:
            stream, content = _unpacked(path, file), io.BytesIO()
            while content.write(stream.read(_CHUNK)):
                limits.require_bytes(path, content.tell())
        return content.getvalue()
    except (OSError, *_DAMAGE) as error:
        if not (isinstance(error, OSError) and error.filename):
            raise InputError(
                f"{path} is a damaged or encrypted archive. Save the table as CSV."
            ) from None
        fix = "Check the path; in a card, it is relative to the card."
        if re.search(r"\\|\b[A-Za-z]:/|[\t\n]", str(path)):
            fix = "It looks like a Windows path. Give the path on this machine, with / for \\."
        raise InputError(f"{path} cannot be read: {error.strerror}. {fix}") from None


def _unpacked(path: Path, file: io.BufferedReader) -> IO[bytes]:
    for mark, module in _STREAMS.items():
        if re.match(mark, file.peek(8)):
            return module.open(file)  # type: ignore[no-any-return]
    if file.peek(4).startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(file)
        names = [n for n in archive.namelist() if not re.search(r"/$|^__MACOSX/|\.DS_Store$", n)]
        if len(names) == 1:
            return archive.open(names[0])
        if not {"[Content_Types].xml", "mimetype"} & {*names}:  # as workbooks have
            raise InputError(f"{path} is a zip of {len(names)} files. Unpack the table first.")
        file.seek(0)
    return file


def decode(path: Path, content: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """The text, and a note if its encoding had to be assumed."""
    tried = [encoding] if encoding else ["utf-8", _WESTERN]
    decoded = UnicodeDammit(
        content, known_definite_encodings=tried[: bool(encoding)], user_encodings=tried
    )
    text, used = decoded.unicode_markup or "", decoded.original_encoding
    is_guess = len(decoded.tried_encodings) > len(tried) or decoded.contains_replacement_characters
    fix = 'Save all of it as UTF-8, or name its encoding in the card, as in encoding = "cp1251".'
    if (is_guess and content) or "\0" in text:
        raise InputError(f"{path} is not text in {encoding or 'UTF-8 or Windows-1252'}. {fix}")
    note = f"{path.name} is not UTF-8, so Windows-1252 is assumed. Labels may be garbled. {fix}"
    return text.removeprefix("\ufeff"), [note] * (used == _WESTERN and not encoding)
