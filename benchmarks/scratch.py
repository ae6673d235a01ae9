"""What the benchmarks of whole fits share: an empty trial store, and a session on it."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from synthgate.cards.workspace import Workspace
from synthgate.cli.init import write_workspace
from synthgate.session.options import Options
from synthgate.session.progress import ProgressDisplay
from synthgate.session.session import Session

NOTHING = "def synthesize(train, schema, **_):\n    return train\n"


@contextlib.contextmanager
def workspace() -> Iterator[Path]:
    """With the card `nothing`, which hands back the rows that it was given."""
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, SYNTHGATE_CACHE=f"{folder}/cache"),
    ):
        root = Path(folder, "workspace")
        write_workspace(root)
        (root / "synthesizers" / "nothing.py").write_text(NOTHING)
        (root / "synthesizers" / "nothing.toml").write_text('adapter = "nothing.py"')
        yield root


def session(
    root: Path, jobs: int | None = None, device: str = "cpu"
) -> contextlib.closing[Session]:
    options = Options(jobs, device=device)
    return contextlib.closing(Session(Workspace.open(root), options, ProgressDisplay(sys.stderr)))
