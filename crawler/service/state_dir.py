"""Where the state is kept."""

import os
from pathlib import Path


def state_folder(*given: Path | None, name: str = "forecast-crawler") -> Path:
    """The first folder that is given; else the one that systemd provides; else the user's own."""
    for folder in given:
        if folder is not None:
            return folder
    if provided := os.environ.get("STATE_DIRECTORY"):
        return Path(provided.split(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / name
