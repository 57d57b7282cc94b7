"""Where the state is kept."""

import os
from pathlib import Path

from crawler.errors import InputError


def state_folder(*given: Path | None, name: str = "forecast-crawler") -> Path:
    """The first folder that is given; else the one that systemd provides; else the user's own."""
    folder = next((each for each in given if each is not None), None)
    if folder is None and (provided := os.environ.get("STATE_DIRECTORY")):
        return Path(provided.split(":")[0])
    folder = folder or Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", name)
    try:
        return folder.expanduser()
    except RuntimeError:
        raise InputError(f"There is no home folder for the state, {folder}. Give --state-dir.") from None
