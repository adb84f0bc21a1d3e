"""The `fedload` command."""

import logging
import signal
import sys

import typer

from fedload_lab.commands.collect import collect
from fedload_lab.commands.compose import compose
from fedload_lab.commands.import_ import import_
from fedload_lab.commands.logs import logs
from fedload_lab.commands.run import run

app = typer.Typer(
    help="A testbed for federated forecasting of electricity load and solar output.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command("import")(import_)
for command in (run, logs, compose, collect):
    app.command()(command)


def main() -> None:
    from fedload.errors import FedloadError

    logging.getLogger().addHandler(logging.NullHandler())  # the server's log is not for this terminal
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    try:
        app()
    except FedloadError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
