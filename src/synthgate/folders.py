"""Where trials, built environments and downloads are kept, and where the starter is."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    chosen = os.environ.get("SYNTHGATE_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path("synthgate")


def starter_folder() -> Path:
    """An editable install has no bundled copy of the starter, and runs from the repository."""
    package = Path(__file__).parent
    return package / "_starter" if (package / "_starter").is_dir() else package.parents[1]
