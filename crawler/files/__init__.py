"""The one place that reads users' data files."""

from collections.abc import Sequence
from pathlib import Path

from crawler.files.model import FileFormat, Recording

__all__ = ["FileFormat", "Recording", "read_recordings"]


def read_recordings(paths: Sequence[Path], format: FileFormat = FileFormat()) -> list[Recording]:  # noqa: B008
    """Reads every series in these files and folders, or raises InputError."""
    import pandas as pd

    found = []
    for path in sorted(f for p in paths for f in (p.glob("*.csv") if p.is_dir() else [p])):
        table = pd.read_csv(path, float_precision="round_trip", dtype={"series": str}, keep_default_na=False)
        panel = "series" in table
        for name, rows in table.groupby("series") if panel else [(path.stem, table)]:
            times, values = rows["time"].to_numpy(float), rows["value"].to_numpy(float)
            found.append(Recording(str(name), times, values, path.stem if panel else None))
    return found
