"""Where trials, built environments and downloads are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    chosen = os.environ.get("SYNTHGATE_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path("synthgate")
