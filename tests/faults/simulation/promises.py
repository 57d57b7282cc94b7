"""What must hold, judged from the exchange's side. Each check gives a line for each breach."""

import asyncio

import numpy as np

from crawler.analysis.status import read_status
from crawler.exchange.interface import Earnings
from crawler.play.horizon_state import REFUSAL_COOLDOWN_SECONDS
from crawler.play.ledger import Ledger
from crawler.service.metrics import MetricsCollector
from tests.exchange.support import RICH
from tests.support import START

UNFORESEEN = ("job_failed", "stream_failed", "fallback_used", "checkpoint_failed", "fit_failed")
SOUND_POINTS = 2
"""A stream whose own data was at fault counts as healthy once it has had this many sound points."""


async def served_again(day, source):
    """Within two periods the exchange holds a forecast made from the newest point at the calm, or a later one."""
    market, period = day.market, source.period
    for _ in range(SOUND_POINTS if source.name == "wild.json" else not source.rows):
        period = max(period, source.due - market.now())
        await asyncio.sleep(source.due - market.now() + 0.01)
    stamp, calm = source.rows[-1][0], market.now()
    await asyncio.sleep(2 * period)
    broken = []
    for horizon in market.horizons(source.name):
        if horizon not in day.left and horizon not in day.network.forbidden:
            day.recoveries += 1
            held, latest = market.held_scenarios(horizon), source.rows[-1][0]
            recent = [np.sort(sent) for made, sent in day.machine.forecasts[horizon] if stamp <= made <= latest]
            if held is None or not any(
                np.allclose(held, sent, atol=1e-5 + 1e-6 * np.abs(sent).max()) for sent in recent
            ):
                broken.append(f"not served: {horizon}, two periods after {calm - START:.0f} s")
    return broken


def at_the_end(day):
    checks = (well_formed, ledger_agrees, left_stays_left, refusals_heeded, key_kept, nothing_unforeseen)
    return [line for check in checks for line in check(day)]


def well_formed(day):
    for horizon in set(day.network.malformed):
        yield f"malformed submission: {horizon}"


def ledger_agrees(day):
    """As saved. Of an exchange that lost its state, the ledger keeps a total that it really held."""
    market, records = day.market, Ledger(day.machine.database).entries
    # A foreign host states the pay alone; the count and the subsidy are estimates there.
    exact = slice(1 if market.foreign else 3)
    for horizon in sorted({*records, *market.earnings}):
        record, true = records.get(horizon), market.earnings.get(horizon, Earnings())
        ours = Earnings(record.total, record.subsidy, record.settlements) if record else Earnings()
        earlier = (market.lost_earnings or {}).get(horizon) or [Earnings()]
        if not any(np.allclose(ours[exact], true.plus(lost)[exact], rtol=0, atol=1e-6) for lost in earlier):
            yield f"ledger differs: {horizon} has {tuple(ours)} for {tuple(true)}"


def left_stays_left(day):
    for horizon, asked_at in day.left.items():
        if day.network.last_sent.get(horizon, 0) > asked_at:
            yield f"submitted after leaving: {horizon}"
        if day.market.held_scenarios(horizon) is not None:
            yield f"still playing: {horizon}"


def refusals_heeded(day):
    for horizon, times in day.network.refusals.items():
        # A step of the clock, or a restart of either side, may bring the next try forward.
        excuses = len(day.machine.starts) + sum(fault.startswith(("clock", "back_empty")) for _, fault, _ in day.story)
        if (np.diff(times) < REFUSAL_COOLDOWN_SECONDS).sum() >= excuses:
            yield f"refusal retried: {horizon}"


def key_kept(day):
    """The log is taken before the last guard, which would blank the key out."""
    machine = day.machine
    metrics = MetricsCollector(machine.crawler, machine.health, machine.report_recorder.weights).collect()
    shown = {"log": day.logs, "status": read_status(machine.folder), "metrics": list(metrics)}
    # The report and the export are made from these files alone.
    files = {path.name: path.read_bytes() for path in machine.folder.iterdir()}
    for place, content in ({place: repr(each).encode() for place, each in shown.items()} | files).items():
        if RICH.reveal().encode() in content:
            yield f"key leaked: {place}"


def nothing_unforeseen(day):
    for event, reason in {(entry["event"], entry.get("reason") or entry.get("exception")) for entry in day.logs}:
        if event == "job_failed" and reason.endswith("TimeoutError"):
            continue  # a stall on top of hung requests may use up a run's time
        if event in UNFORESEEN or (event == "strategy_failed" and "flaky" not in reason.lower()):
            yield f"unforeseen: {event}: {reason}"
    if day.market.host.events.faults:
        yield f"unforeseen: the host had {dict(day.market.host.events.faults)}"
