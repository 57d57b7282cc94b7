"""A series' own labels, as they appear beside ours in the metrics and in Alertmanager."""

import re
from collections.abc import Mapping

OURS = frozenset({"alertname", "estimate", "feed", "horizon", "kind", "quantile", "severity", "side", "stream"})
_UNUSABLE = re.compile(r"[^A-Za-z0-9_]")
_USABLE_START = re.compile(r"[A-Za-z]|_(?!_)")


def exported_labels(own: Mapping[str, str]) -> dict[str, str]:
    """The labels, with `__name__` as `metric`. One that clashes gets `exported_` in front, as in Prometheus.

    Before Prometheus 3 and Alertmanager 0.27, a name has only letters, digits and underscores.
    """
    cleaned = {name: "metric" if name == "__name__" else _UNUSABLE.sub("_", name) for name in own}
    kept = {name for name in own if cleaned[name] == name and name not in OURS and _USABLE_START.match(name)}
    labels: dict[str, str] = {}
    for name, new in cleaned.items():
        while name not in kept and (new in OURS or new in kept or new in labels or not _USABLE_START.match(new)):
            new = f"exported_{new}"
        labels[new] = own[name]
    return labels
