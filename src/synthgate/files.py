"""Writing files so that a killed run never leaves half of one, and nobody's own is replaced."""

import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError

_PATTERN_MARKS = re.compile(r"[][\\*?#! ]")  # of a .gitignore


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Gives a path to write to. It takes the place of `path` if the block ends well."""
    draft = draft_beside(path)
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        error.filename = str(path)  # a failed write names no file, and the draft's means nothing
        raise
    finally:
        draft.unlink(missing_ok=True)


def draft_beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.draft")


def replace_file(path: Path, content: bytes) -> None:
    with drafting(path) as draft:
        draft.write_bytes(content)


def create_file(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Writes a new file, or raises FileExistsError."""
    with drafting(path) as draft:
        draft.touch(mode)
        draft.write_bytes(content)
        try:
            os.link(draft, path)
        except FileExistsError:
            raise
        except OSError:  # a file system with no hard links
            path.touch(mode, exist_ok=False)


def require_replaceable(path: Path, is_ours: Callable[[bytes], object], fix: str) -> None:
    """Raises InputError if `path` holds something that synthgate did not write."""
    if not path.exists():
        return
    content = path.read_bytes() if path.is_file() else None
    if content is None or (content and not is_ours(content)):
        raise InputError(f"{path} would be replaced, and synthgate did not write it. {fix}")


def keep_from_git(path: Path) -> None:
    """Lists a file in the .gitignore beside it, or all of a folder in its own."""
    if path.is_dir():
        ignore, line = path / ".gitignore", b"*"
    else:
        ignore = path.with_name(".gitignore")
        line = os.fsencode(_PATTERN_MARKS.sub(r"\\\g<0>", path.name))
    listed = ignore.read_bytes() if ignore.exists() else b""
    if line not in listed.splitlines():
        with ignore.open("ab") as file:
            file.write(b"\n" if listed and not listed.endswith(b"\n") else b"")
            file.write(line + b"\n")
