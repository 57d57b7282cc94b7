"""Times each strategy, post-processor, feed, route, file, command and call on a small input and on a large one."""

import click
import structlog
from threadpoolctl import threadpool_limits

from benchmarks.scaling.calls import calls, tables
from benchmarks.scaling.commands import backtests, commands, forecasts
from benchmarks.scaling.files import files
from benchmarks.scaling.parts import feeds, post_processors, strategies
from benchmarks.scaling.routes import routes

SIZES = {
    strategies: (200, 2048),
    post_processors: (20, 2000),
    feeds: (100, 10_000),
    routes: (100, 10_000),
    files: (10_000, 1_000_000),
    calls: (1000, 1_000_000),
    tables: (10, 1000),
    forecasts: (1000, 1_000_000),
    backtests: (1000, 10_000),
    commands: (1000, 10_000),
}


@click.command(help=__doc__)
@click.argument("only", nargs=-1, type=click.Choice([family.__name__ for family in SIZES]))
def main(only: tuple[str, ...]) -> None:
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("error"))
    for family, sizes in SIZES.items():
        if not only or family.__name__ in only:
            with threadpool_limits(1):
                small = dict(family(sizes[0]))
                print(f"\n{family.__name__:56}{sizes[0]:10,}{sizes[1]:12,}  CPU ms")
                for name, large in family(sizes[1]):
                    print(f"{name:56}{1e3 * small[name]:10.2f}{1e3 * large:12.2f}", flush=True)


if __name__ == "__main__":
    main()
