"""The real exchange and server, fed with synthetic one-minute streams, noting when each is answered."""

import os
import time
from collections import Counter
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from crawler.config import Config
from crawler.exchange.batch_format import read_items
from crawler.exchange.embedded.state import Stream
from crawler.exchange.feeds.replay import Replay
from crawler.files import Recording
from crawler.runtime.clock import WallClock
from crawler.runtime.jobs import Job
from crawler.service.hosting import open_engine, serve
from crawler.service.process import ServiceProcess

PERIOD = 60.0
FUTURE_POINTS = 60


def recordings(count: int, history: int, together: bool) -> list[Recording]:
    """Prices, counts and readings. None stands still, so every point calls for four new submissions."""
    rng, now, made = np.random.default_rng(0), time.time(), []
    rows = np.arange(history + FUTURE_POINTS)
    for index in range(count):
        walk = rng.standard_t(4, len(rows)).cumsum()
        cycle = np.sin(2 * np.pi * rows / rng.uniform(10, 400))
        values = ((1000 + walk).round(2), rng.poisson(300 + 100 * cycle) * 1.0, 20 + 5 * cycle + walk / 9)[index % 3]
        phase = rng.uniform(0, 1) + 50 if together else rng.uniform(0, PERIOD)
        made.append(Recording(f"stream_{index}.json", now + phase + PERIOD * (rows - history), values))
    return made


def host(folder: Path, port: int, count: int, history: int, together: bool, pipe: Connection) -> None:
    """Answers each message on the pipe with what has happened since the one before."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    exchange = {"demo": [], "rivals": ["baseline"], "z_streams": False}
    settings = {"exchange": exchange, "server": {"requests_per_second": 1e6}, "logging": {"level": "error"}}
    process = ServiceProcess(Config.model_validate(settings), None, folder)

    async def main() -> None:
        from crawler.exchange.server.api import Api
        from crawler.exchange.server.call import ApiCall

        engine = open_engine(process, WallClock(), live=True)
        replay = Replay(engine, recordings(count, history, together))
        for index, stream in enumerate(engine.streams.values()):
            stream.budget = 2.0 if together and index % 10 == 0 else 1.0
        process.save()
        counts: Counter[str] = Counter()
        answers: list[tuple[float, float]] = []
        owed: dict[str, set[int]] = {}
        entered = set()
        submit, answer = engine.submit, Api.answer

        def record_arrival(stream: Stream) -> None:
            counts["points"] += 1
            counts["missed"] += bool(owed.get(stream.name))
            owed[stream.name] = set(stream.pools)

        def noting_submit(code, horizon, scenarios) -> None:
            submit(code, horizon, scenarios)
            if not engine.players[code].built_in:
                counts["submissions"] += 1
                entered.add(horizon)
                waiting, stream = owed.get(horizon.stream, set()), engine.streams[horizon.stream]
                if waiting == {horizon.delay}:
                    answers.append((engine.clock.now() - stream.times[-1], stream.budget))
                waiting.discard(horizon.delay)

        async def counting_answer(api, request, address=""):
            counts["requests"] += 1
            if request.target == "/points":
                counts["whole histories"] += sum(item.number > 100 for item in read_items(request.body))
            elif request.target.startswith("/lagged"):
                counts["whole histories"] += ApiCall(request).integer("count", 0) > 99
            return await answer(api, request, address)

        async def report() -> None:
            if pipe.poll():
                pipe.recv()
                pipe.send({"counts": counts, "answers": answers, "entered": len(entered)})
                counts.clear()
                answers.clear()

        engine.on_arrival.append(record_arrival)
        engine.submit, Api.answer = noting_submit, counting_answer
        await serve(process, engine, port)
        process.jobs += [replay.job(), Job("report", report, 0.05)]
        await process.run_jobs(1.0, None)

    process.run(main)
