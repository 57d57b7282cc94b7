"""What a user's feeds read: a file that a program writes, and a Prometheus server. Both misbehave on demand."""

import asyncio
import json
import os
import shutil

import numpy as np

from crawler.exchange.feeds.feed import FeedError

PERIOD = 300.0
PAST_ROWS = 2500
TOKEN = "s3cr3t-t0ken"
HEADER = "time,value\n"


class FileWriter:
    """A program that appends a row each period. Row N has the value N."""

    def __init__(self, path, clock):
        self.path, self._clock = path, clock
        self.times = []
        """Each row's time, or NaN where the file gives a wrong or repeated one."""
        self.spoil = None
        self._due, self._rotations = clock.now() - PERIOD * (PAST_ROWS - 0.5), 0
        path.write_text(HEADER)
        self.write_what_is_due()

    def write_what_is_due(self):
        lines = []
        while self._due <= self._clock.now():
            stamp = {"wild date": 2.9e9, "old date": 9e8, "shared time": self._due - PERIOD}.get(self.spoil, self._due)
            lines.append("oops,what\n" * (self.spoil == "bad line") + f"{stamp:.0f},{len(self.times)}\n")
            self.times.append(stamp if stamp == self._due else np.nan)
            self._due, self.spoil = self._due + PERIOD, None
        if lines:
            self._write("".join(lines), "a")

    async def run(self):
        while True:
            await asyncio.sleep(self._due - self._clock.now() + 1e-3)
            self.write_what_is_due()

    def rotate(self, by_copy):
        self._rotations += 1
        (shutil.copy2 if by_copy else os.rename)(self.path, f"{self.path}.{self._rotations}")
        self._write(HEADER, "w")

    def drop_old_rows(self):
        """Rewrite the file without its oldest ten."""
        self._write(HEADER + "".join(self.path.read_text().splitlines(True)[11:]), "w")

    def _write(self, text, mode):
        with self.path.open(mode) as file:
            file.write(text)
        os.utime(self.path, (self._clock.now(),) * 2)


class Prometheus:
    """A server whose series have their times as values. `x` is one series; `pods` is a steady one and any visitor."""

    def __init__(self, clock):
        self._clock, self.faults, self._label_changes = clock, [], [0.0]
        self.visits = []
        """When the visiting series began and ended."""

    def change_label(self):
        self._label_changes.append(self._clock.now())

    async def fetch(self, address, max_bytes, query, start=None, end=None, step=None):
        if "hang" in self.faults:
            await asyncio.Event().wait()
        if "down" in self.faults:
            raise FeedError("Connection refused")
        if "503" in self.faults:
            return 503, json.dumps({"status": "error", "error": f"not ready for {TOKEN}"}).encode()
        if "nonsense" in self.faults:
            return 200, json.dumps({"status": "success", "data": {"resultType": "vector", "result": [TOKEN]}}).encode()
        times = np.arange(float(start), float(end) + 1e-3, step) if step else np.array([self._clock.now()])
        if "few samples" in self.faults and len(times) > 200:
            return 422, json.dumps({"status": "error", "error": "too many samples"}).encode()
        if "slow" in self.faults and step:
            await asyncio.sleep(len(times) / 25)
        labels = np.searchsorted(self._label_changes, times, "right")
        present = {str(label): labels == label for label in np.unique(labels)}
        if query == "pods":
            visiting = np.any([times < 0, *((first <= times) & (times < last) for first, last in self.visits)], axis=0)
            present = {"steady": times > 0, "visitor": visiting}
        result = []
        for label, when in present.items():
            if points := [[time, str(time)] for time in times[when].tolist()]:
                result.append({"metric": {"pod": label}} | ({"values": points} if step else {"value": points[0]}))
        data = {"resultType": "matrix" if step else "vector", "result": result}
        return 200, json.dumps({"status": "success", "data": data}).encode()
