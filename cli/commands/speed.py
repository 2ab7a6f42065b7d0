"""`evolve bench speed`."""

import click

from evolve.cli.options import common
from evolve.cli.output import print_json, say, warn


@click.command()
@click.option(
    "--messages",
    "sizes",
    type=click.IntRange(50, 10**6),
    multiple=True,
    default=(1000, 10_000, 100_000),
    metavar="N",
    help="A session's size. It can be repeated. Default: 1000, 10000 and 100000.",
)
@click.option("--rebuild", is_flag=True, help="Also rebuild a million events in 10,000 sessions.")
@common
def speed(sizes: tuple[int, ...], rebuild: bool, as_json: bool) -> None:
    """Time evolve on made-up sessions in a scratch store. It takes some minutes.

    It exits with 1 if an answer was wrong or incomplete. A missed target is only shown.
    """
    from evolve.bench.speed.running import run_speed
    from evolve.bench.speed.targets import markdown

    report = run_speed(sizes, rebuild_sessions=10_000 if rebuild else 0, tell=warn)
    if as_json:
        print_json(report)
    else:
        say("\n".join(markdown(report)))
    if failed := [check.name for check in report.checks if not check.passed]:
        raise click.ClickException(f"these checks failed: {'; '.join(failed)}")
