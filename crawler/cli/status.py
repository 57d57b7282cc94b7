import contextlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from crawler.cli._arena import arena_status, show_arena
from crawler.cli._options import chosen_folder, config_option, json_option, state_option
from crawler.cli._output import print_json
from crawler.cli._tables import print_table
from crawler.cli._watch import show_watch, show_watched_stream
from crawler.runtime.text import ago, printable
from crawler.service.units import unit_folder

WATCH_SECONDS = 2.0
FAULTS_SHOWN = 8


@click.command()
@click.argument("stream", required=False)
@state_option
@config_option
@click.option("--watch", is_flag=True, help="Refresh every two seconds, until Ctrl-C.")
@json_option
def command(stream: str | None, state_dir: Path | None, config_path: Path | None, watch: bool, as_json: bool) -> None:
    """Show the alerts and how play is going, or explain one stream."""
    from crawler.analysis.status import explain_stream, read_status

    folder = chosen_folder(state_dir or unit_folder(config_path), config_path)
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            status = explain_stream(folder, printable(stream)) if stream else read_status(folder) | arena_status(folder)
            if watch:
                click.clear()
            (print_json if as_json else _show_stream if stream else _show)(status)
            if not watch:
                return
            time.sleep(WATCH_SECONDS)


def _show(status: dict[str, Any]) -> None:
    if "name" not in status:
        click.echo("An exchange that carries {streams} streams\n".format(**status))
        _show_leaderboard(status)
        return
    if status["watch"]:
        show_watch(status["watch"], _condition(status))
    if "ts_arena" in status:
        show_arena(status["ts_arena"], _condition(status))
    if (status["watch"] or "ts_arena" in status) and not status["streams"]:
        _show_faults(status)
        return
    rank = ", rank {rank} of {players}".format(**status) if status["rank"] else ""
    name, host = status["name"] or "A new crawler", status["url"] or "the embedded exchange"
    click.secho(f"{name} on {host}: {_condition(status)}", bold=True)
    click.echo(
        "Balance {balance:+,.2f} (skill {skill:+,.2f}, subsidy {subsidy:+,.2f}){}\n"
        "Playing {horizons:,} horizons; {streams:,} streams entered, {submissions:,} submissions, "
        "{settlements:,} settlements".format(rank, **status)
    )
    ratio = status["relative_crps"]
    click.echo("" if ratio is None else f"CRPS {ratio:.3f} times the crowd's; lower is better\n")
    _show_leaderboard(status)
    for side in ("best", "worst"):
        _table(
            f"{side.title()} horizons",
            ["stream", "top strategy", "delay", "skill", "settlements"],
            [(x["stream"], x["strategy"], x["delay"], f"{x['skill']:+,.2f}", x["settlements"]) for x in status[side]],
            words=2,
        )
    weights = [(row["strategy"], f"{row['weight']:.0%}", row["horizons"]) for row in status["strategies"]]
    _table("Strategies", ["strategy", "weight", "horizons"], weights)
    for title, key, unit in (("Not playing", "not_playing", "horizons"), ("Ignored", "ignored", "streams")):
        rows = [(row["reason"], row["example"], row[unit]) for row in status[key]]
        _table(title, ["reason", "for example", unit], rows, words=2)
    _show_faults(status)


def _condition(status: dict[str, Any]) -> str:
    if not status["running"]:
        stale = "; its last submissions play on" if status["url"] and status["horizons"] else ""
        return "not running" + (f", last seen {ago(status['seen_at'])}" if status["seen_at"] else "") + stale
    if status["trouble"]:
        return f"running, but {status['trouble']}"
    return f"running, with {status['late']:,} late turns in a minute" if status["late"] else "running and keeping up"


def _show_stream(status: dict[str, Any]) -> None:
    if status["watch"]:
        show_watched_stream(status["watch"])
        if not status["horizons"]:
            _show_faults(status)
            return
    playing = sum(row["playing"] for row in status["horizons"])
    headline = f"playing {playing} of {len(status['horizons'])} horizons"
    headline = f"ignored, because {status['ignored']}" if status["ignored"] else headline
    click.secho(f"{status['stream']}: {headline}\n", bold=True)
    _table(
        "Horizons (the edge is the expected skill at a settlement, for a budget of 1)",
        ["delay", "state", "submissions", "settlements", "skill", "subsidy", "edge"],
        [
            (
                row["delay"],
                "playing" if row["playing"] else f"out: {row['reason'] or 'not entered yet'}",
                row["submissions"],
                row["settlements"],
                f"{row['skill']:+,.2f}",
                f"{row['subsidy']:+,.2f}",
                "{edge:+.3f} ± {edge_error:.3f}".format(**row) if row["edge_error"] else None,
            )
            for row in status["horizons"]
        ],
        words=2,
    )
    _table(
        "Accuracy beside the crowd's, which pools everyone's scenarios (lower is better)",
        ["delay", "arrivals", "CRPS", "the crowd's"],
        sorted((row["delay"], row["scored"], row["crps"], row["crowd_crps"]) for row in status["accuracy"]),
        words=0,
    )
    cells = {(row["strategy"], row["delay"]): row for row in status["strategies"]}
    delays = sorted({delay for _, delay in cells})
    names = dict.fromkeys(name for name, _ in cells)
    title = "Each strategy's weight, and its own recent CRPS (lower is better)"
    rows = [(name, *(_weight_cell(cells[name, at]) for at in delays)) for name in names]
    _table(title, ["strategy", *(f"{delay} s" for delay in delays)], rows)
    _show_leaderboard(status)
    _show_faults(status)


def _weight_cell(row: dict[str, Any]) -> str:
    return f"{row['weight']:.0%}" + ("" if row["crps"] is None else f" ({row['crps']:.3g})")


def _show_leaderboard(status: dict[str, Any]) -> None:
    rows = [
        (row["name"] + (" (you)" if row["ours"] else ""), f"{row['balance']:+,.2f}", row["settlements"])
        for place, row in enumerate(status["leaderboard"])
        if place < 10 or row["ours"]
    ]
    _table("Leaderboard", ["player", "balance", "settlements"], rows)


def _show_faults(status: dict[str, Any]) -> None:
    rows = [
        (row["event"], row["reason"], ", ".join(row["examples"][:1]), row["count"], ago(row["last_at"]))
        for row in status["faults"][:FAULTS_SHOWN]
    ]
    _table("Latest faults", ["event", "reason", "for example", "count", "last"], rows, words=3)


def _table(title: str, headings: list[str], rows: Sequence[Sequence[object]], words: int = 1) -> None:
    if rows:
        print_table(title, headings, rows, words)
