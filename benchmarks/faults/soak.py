"""Thirty simulated days in one daemon that is never restarted, with daily storms and streams that come and go."""

import asyncio
import gc
import threading

import click
import psutil
from threadpoolctl import threadpool_limits

from tests.faults.simulation.day import Day

NEWCOMERS = 2
PASSED_OVER = ("crash", "damaged checkpoint", "back_empty", "refusal")


class Month(Day):
    """A long run of the fault simulation that measures its own growth."""

    days = 30

    async def inject_faults(self) -> None:
        print("day  memory MB  objects  tasks  files  threads  database MB  ledger rows  settlements")
        market = self.market
        for day in range(self.days):
            ends = market.now() + 86400
            for name in [name for name in market.sources if name.startswith("day")]:
                market.end(name)
            for number in range(NEWCOMERS):
                market.add(f"day{day}-{number}.json", 3600, lambda last: self.rng.normal())
            market.feed()
            for _ in range(3):
                await self.storm([fault for fault in self.some_faults() if fault not in PASSED_OVER], 3000)
            await asyncio.sleep(ends - market.now())
            self.drop_the_records()
            self._measure(day + 1)

    def _measure(self, day: int) -> None:
        gc.collect()
        process, ledger = psutil.Process(), self.machine.crawler.context.ledger
        pages = self.machine.database.connection.execute("PRAGMA page_count").fetchone()[0]
        print(
            f"{day:3} {process.memory_info().rss / 2**20:10.1f} {len(gc.get_objects()):8} {len(asyncio.all_tasks()):6}"
            f" {process.num_fds():6} {threading.active_count():8} {pages * 4096 / 2**20:12.2f}"
            f" {len(ledger.entries):12} {ledger.totals().settlements:12}",
            flush=True,
        )


@click.command(help=__doc__)
@click.option("--days", default=30)
def main(days: int) -> None:
    month = Month(seed=0, pace=1)
    month.days = days
    with threadpool_limits(1):
        month.run()
    print(*month.broken or ["every promise held"], sep="\n")
    raise SystemExit(bool(month.broken))


if __name__ == "__main__":
    main()
