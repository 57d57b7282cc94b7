"""This machine's live metrics."""

import psutil

from crawler.exchange.feeds.publisher import Feed


class MachineMetrics(Feed):
    label = "machine"
    every = 5.0

    def __init__(self) -> None:
        psutil.cpu_percent()  # each call reports on the time since the one before

    async def read(self) -> dict[str, float]:
        return {
            "machine_cpu_percent.json": psutil.cpu_percent(),
            "machine_memory_megabytes.json": psutil.virtual_memory().used // 2**20,
            "machine_load.json": round(psutil.getloadavg()[0], 2),
        }
