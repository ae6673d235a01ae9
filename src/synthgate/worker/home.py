"""Gives a worker a home in its scratch folder, so that copies of the rows go when it does."""

from __future__ import annotations

import os
import re
import site
from pathlib import Path

_FOLDERS = {
    "HOME": "",
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_RUNTIME_DIR": ".run",
    "HF_HOME": ".cache/huggingface",
}
# Without these, their libraries write under the home, the working folder or TMPDIR.
_OTHER_FOLDERS = re.compile(
    r"(HF|HUGGINGFACE|TRANSFORMERS)_(\w+_)?(CACHE|PATH)|(TORCH|KERAS|RAY)_(HOME|TMPDIR)"
    r"|WANDB_(\w+_)?DIR|MLFLOW_TRACKING_URI|SCIKIT_LEARN_DATA|POLARS_TEMP_DIR|TEMP|TMP"
)
_OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "TRANSFORMERS_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "DO_NOT_TRACK": "1",
    "WANDB_MODE": "disabled",
}


def move_home(scratch: Path) -> None:
    """Points the home and the caches into `scratch`, and turns hubs and telemetry off.

    Python has found the user's own packages by now, and a child process is told where.
    """
    os.environ["PYTHONUSERBASE"] = site.getuserbase()
    for name in list(os.environ):
        if _OTHER_FOLDERS.fullmatch(name):
            del os.environ[name]
    for name, path in _FOLDERS.items():
        folder = scratch / "home" / path
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.environ[name] = str(folder)
    os.environ["JOBLIB_TEMP_FOLDER"] = str(scratch)  # otherwise /dev/shm
    os.environ.update(_OFFLINE)
