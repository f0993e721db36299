"""`freshgate status`."""

import click

from freshgate.cli.client import Client, show


@click.command("status")
def command() -> None:
    """Show the background backlog, and the models and providers in use."""
    show(Client.find().call("GET", "/v1/status"))
