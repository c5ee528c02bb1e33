"""The dashboard command. It prints its address first, and then runs until it is stopped."""

from contextlib import suppress

import click

import osship
from osship.cli.running import guarded, print_json


@click.command("dashboard")
@click.argument("runs", default="runs")
@click.option("--port", type=click.IntRange(0, 65535), default=8642, help="0 picks a free one.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def dashboard(runs: str, port: int, as_json: bool) -> None:
    """Show the runs in a browser, live while they train."""
    with guarded():
        server = osship.open_dashboard(runs, port=port)
    if as_json:
        print_json({"url": server.url})
    else:
        click.echo(f"Dashboard: {server.url} (Ctrl-C stops it)")
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()
