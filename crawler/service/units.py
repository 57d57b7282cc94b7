"""The places that the shipped systemd units use, so that a command beside a service finds what the service does."""

import re
from pathlib import Path

SERVICE_CONFIG = Path("/etc/forecast-crawler/crawler.yaml")
STATE_ROOT = Path("/var/lib")
UNIT_FOLDER = Path("/etc/systemd/system")


def unit_folder(config_path: Path | None) -> Path | None:
    """The state folder of the installed unit that runs on this configuration, if one does."""
    configs = {"forecast-crawler": SERVICE_CONFIG, "forecast-exchange": SERVICE_CONFIG.with_name("exchange.yaml")}
    for unit, config in configs.items():
        if config_path and config_path.resolve() == config.resolve() and (UNIT_FOLDER / f"{unit}.service").exists():
            return STATE_ROOT / unit
    return None


def unit_config(folder: Path | None) -> Path | None:
    """The configuration of the crawler or shard whose unit keeps its state in this folder, if one does."""
    if folder is None or not SERVICE_CONFIG.exists():
        return None
    folder, root = folder.resolve(), STATE_ROOT.resolve()
    is_in_root = folder.parent in (root, root / "private")  # DynamicUser makes the folder a link into `private`
    return SERVICE_CONFIG if is_in_root and re.fullmatch(r"forecast-crawler(-\d+-\d+)?", folder.name) else None
