"""Writes the protocol's requests and reads its replies. A reader raises on anything malformed."""

import math
from typing import Any, NamedTuple, get_args
from urllib.parse import quote

import numpy as np
import orjson

from crawler.exchange import batch_format
from crawler.exchange.interface import DISORDER_SECONDS, Account, Earnings
from crawler.exchange.settings import ExchangeSettings
from crawler.exchange.wire import EMPTY_CDF, Request
from crawler.game.keys import WriteKey
from crawler.game.names import Horizon, is_valid_name
from crawler.game.rules import MAX_VALUE, NEAREST_NOISE, Rules, Terms
from crawler.game.settlement import classic_noise_scale
from strategies.compiled import Floats


def request(method: str, route: str, subject: str = "", query: str = "", body: bytes = b"") -> Request:
    path = f"/{route}/{quote(subject, safe=':')}" if subject else f"/{route}"
    return Request(method, f"{path}?{query}" if query else path, body)


class RequestWriter(NamedTuple):
    """The writer of one key's reads and cancellations, as the protocol has them or for a host that takes a `bearer`."""

    key: WriteKey
    bearer: bool = False

    def read(self, route: str, stream: str = "", parameters: bytes = b"") -> Request:
        if self.bearer:
            return self._signed(request("GET", route, stream, parameters.decode()))
        return request("GET", route, stream, body=parameters)

    def read_own(self, route: str, query: str = "") -> Request:
        """A read of the key's own account."""
        if self.bearer:
            return self._signed(request("GET", route, "", query))
        return request("GET", route, self.key.reveal(), query)

    def cancel(self, horizon: Horizon) -> Request:
        query = f"delay={horizon.delay}"
        if self.bearer:
            return self._signed(request("DELETE", "submit", horizon.stream, query))
        return request("DELETE", "submit", horizon.stream, f"write_key={quote(self.key.reveal(), safe='')}&{query}")

    def batch(self, method: str, route: str) -> Request:
        """A request to a batch route, as yet without its items."""
        return self._signed(Request(method, f"/{route}", content_type=batch_format.CONTENT_TYPE))

    def _signed(self, unsigned: Request) -> Request:
        return unsigned._replace(key=self.key.reveal())


def comma_joined(numbers: Floats) -> bytes:
    """The numbers joined by commas, each in the fewest digits that read back as the same number."""
    text = orjson.dumps(np.ascontiguousarray(numbers, float), option=orjson.OPT_SERIALIZE_NUMPY)
    # A form reads a plus sign as a space.
    return (text[1:-1] + b",").replace(b".0,", b",").replace(b"+", b"")[:-1]


def trimmed(scenarios: Floats, rules: Rules) -> Floats:
    """The scenarios sorted, and rounded to below the rules' noise. A value that repeats is kept exactly."""
    ordered = np.sort(scenarios)
    quarter = len(ordered) // 4
    low, middle, high = ordered.item(quarter), ordered.item(2 * quarter), ordered.item(-1 - quarter)
    if rules == "classic":
        precision = classic_noise_scale(ordered) / 100
    else:
        precision = min(NEAREST_NOISE / 4 * (abs(middle) + high - low), 1e-4 * (high - low))
    if not 1e-22 < precision < math.inf:
        return ordered
    power = 10.0 ** max(math.ceil(-math.log10(precision)), 0)
    exact = np.abs(ordered) > 1e15 / power
    repeats = ordered[1:] == ordered[:-1]
    exact[1:] |= repeats
    exact[:-1] |= repeats
    return np.where(exact, ordered, np.rint(ordered * power) / power)


def number(given: Any) -> float:
    if isinstance(given, bool) or not abs(found := float(given)) <= MAX_VALUE:
        raise ValueError("not a usable number")
    return found


class HostInfo(NamedTuple):
    """What a host's /config.json says."""

    terms: Terms
    database_id: str | None = None
    """Set only by a native host, which also has the routes /account and /crowd."""
    requests_per_second: float | None = None
    bearer: bool = False
    """Whether it takes the key in a header, and a GET's parameters in the query."""
    batches: bool = False
    """Whether it has the batch routes, in the version that we speak."""


def read_host(config: Any, assumed: Terms) -> HostInfo:
    rules = config.get("rules", assumed.rules)
    if rules not in get_args(Rules):
        raise ValueError("unknown rules")
    stated = ExchangeSettings(rules=rules, delays=config["delays"], scenarios=config["num_predictions"])
    native = config.get("forecast_crawler")
    if native is None:
        return HostInfo(stated.terms())
    rate = max(number(native["requests_per_second"]), 0.1)
    batches = native.get("batches") == batch_format.VERSION
    return HostInfo(stated.terms(), str(native["books"]), rate, native.get("bearer") is True, batches)


def read_budgets(budgets: Any) -> dict[str, float]:
    """Each stream's budget. A stream with an invalid one is left out."""
    found = {name: _or_nan(budget) for name, budget in budgets.items()}
    return {name: budget for name, budget in found.items() if 0 <= budget <= MAX_VALUE}


def read_points(rows: Any, count: int) -> tuple[Floats, Floats]:
    if not isinstance(rows, list):
        raise TypeError("not a list")
    points = np.array([(_or_nan(time), _or_nan(value)) for time, value in rows[:count]]).reshape(-1, 2)
    return _plausible_points(points[::-1, 0], points[::-1, 1])


def read_packed_points(data: bytes) -> tuple[Floats, Floats]:
    """The points of one result in a batch."""
    points = np.frombuffer(data, batch_format.FLOAT).astype(float).reshape(2, -1)
    times, values = points[0], points[1]
    stamps = times.tolist()  # a poll brings a few points, and on so few a list is quicker than an array
    is_sound = math.isfinite(sum(stamps)) and stamps == sorted(stamps)
    return (times, values) if is_sound else _plausible_points(times, values)


def _plausible_points(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Points in the order published, sorted by time and without any stamped well after the two latest published."""
    is_finite = np.isfinite(times)
    latest = times[-2:][is_finite[-2:]]
    kept = np.flatnonzero(is_finite & (times <= latest.max() + DISORDER_SECONDS) if len(latest) else is_finite)
    order = kept[times[kept].argsort(kind="stable")]
    return times[order], values[order]


def read_accepted(reply: Any) -> bool:
    if reply not in (True, False):
        raise ValueError("neither true nor false")
    return bool(reply)


def read_shares(cdf: Any, values: Floats) -> Floats | None:
    """The CDF at `values`, interpolated since a host may leave some out; None if nobody plays."""
    if cdf is None or cdf == EMPTY_CDF or not cdf.get("x"):
        return None
    shares = np.interp(values, list(map(number, cdf["x"])), list(map(number, cdf["y"])))
    return np.maximum.accumulate(shares.clip(0, 1))


def horizon_of(text: Any) -> Horizon | None:
    delay, _, stream = text.partition("::")
    return Horizon(stream, int(delay)) if delay.isdecimal() and len(delay) < 11 and is_valid_name(stream) else None


def read_active(texts: Any) -> set[Horizon]:
    if not isinstance(texts, list):
        raise TypeError("not a list")
    return set(filter(None, map(horizon_of, texts)))


def read_performance(totals: Any) -> dict[Horizon, float]:
    return {horizon: number(total) for text, total in totals.items() if (horizon := horizon_of(text))}


class Statement(NamedTuple):
    """A native host's reply to /account."""

    database_id: str
    cursor: str
    whole: bool
    """Whether it lists every horizon, and not just those that were paid since the cursor that was sent."""
    account: Account
    accuracy: dict[str, Any] | None


def read_statement(reply: Any) -> Statement:
    earnings = {
        horizon: Earnings(number(total), number(subsidy), int(min(number(count), 2**53)))
        for text, (total, subsidy, count) in reply["earnings"].items()
        if (horizon := horizon_of(text))
    }
    balance, bankruptcy = number(reply["balance"]), number(reply["bankruptcy"])
    account = Account(balance, bankruptcy, earnings, int(reply["rank"]), int(reply["players"]))
    accuracy = _read_accuracy(reply["accuracy"]) if "accuracy" in reply else None
    return Statement(str(reply["books"]), str(reply["cursor"]), bool(reply["whole"]), account, accuracy)


def _read_accuracy(reply: Any) -> dict[str, Any]:
    horizons = [
        {"stream": str(row["stream"])[:205], "delay": int(row["delay"]), "scored": int(row["scored"])}
        | {key: float(row[key]) for key in ("crps", "crowd_crps")}
        for row in reply["horizons"]
    ]
    scored = int(reply["scored"])
    relative_crps = number(reply["relative_crps"]) if scored else None
    return {"name": str(reply["name"]), "scored": scored, "relative_crps": relative_crps, "horizons": horizons}


class Transaction(NamedTuple):
    """One payment in a host's /transactions."""

    serial: tuple[int, int]
    horizon: Horizon
    amount: float
    scenarios: float
    """How many were in the pool."""
    budget: float
    """Zero on a host from before there was a subsidy, which did not state it."""


def read_transactions(rows: Any) -> list[Transaction]:
    """The payments in a /transactions reply, oldest first."""
    found = []
    for serial, fields in rows:
        if "amount" in fields and (horizon := horizon_of(f"{fields.get('delay')}::{fields.get('stream')}")):
            millisecond, sequence = map(int, serial.split("-"))
            numbers = fields["amount"], fields.get("submissions_count", 0), fields.get("budget", 0)
            found.append(Transaction((millisecond, sequence), horizon, *map(number, numbers)))
    return sorted(found)


def _or_nan(given: Any) -> float:
    try:
        return float(given)
    except (TypeError, ValueError, OverflowError):
        return math.nan
