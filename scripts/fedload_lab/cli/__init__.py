"""The `fedload` command."""

import io
import logging
import sys
from typing import Annotated

import typer

from fedload import __version__
from fedload_lab.cli.commands.arguments import require_full_install
from fedload_lab.cli.commands.audit import audit
from fedload_lab.cli.commands.backtest import backtest
from fedload_lab.cli.commands.cancel import cancel
from fedload_lab.cli.commands.client import client
from fedload_lab.cli.commands.collect import collect
from fedload_lab.cli.commands.compose import compose
from fedload_lab.cli.commands.enroll import enroll
from fedload_lab.cli.commands.export import export
from fedload_lab.cli.commands.forecast import forecast
from fedload_lab.cli.commands.import_ import import_
from fedload_lab.cli.commands.logs import logs
from fedload_lab.cli.commands.open_ import open_
from fedload_lab.cli.commands.planning import planning
from fedload_lab.cli.commands.presets import presets
from fedload_lab.cli.commands.replay import replay
from fedload_lab.cli.commands.report import report
from fedload_lab.cli.commands.resume import resume
from fedload_lab.cli.commands.revoke import revoke
from fedload_lab.cli.commands.run import run
from fedload_lab.cli.commands.schedule import schedule
from fedload_lab.cli.commands.serve import serve
from fedload_lab.cli.commands.sweep import sweep
from fedload_lab.cli.interrupts import handle_interrupts

# A device installs only the client's requirements. Every command that is not listed here needs pandas.
_NEEDED_PACKAGE = dict.fromkeys(["client", "presets", "import", "forecast"], "fedload") | dict.fromkeys(
    ["serve", "enroll", "revoke"], "flask"
)

app = typer.Typer(
    help="""A testbed for federated forecasting of electricity load and solar output.

    \b
    Example: fedload run                # the bundled homes, to a report
             fedload run --help         # each command has an example
    """,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    *(import_, presets, run, sweep, backtest, resume, cancel, replay),
    *(logs, report, audit, planning, forecast, export),
    *(compose, collect, open_),
    *(serve, enroll, revoke, client, schedule),
):
    summary = (command.__doc__ or "").partition("\n")[0].partition(". ")[0].removesuffix(".")
    app.command(command.__name__.removesuffix("_"), short_help=f"{summary}.")(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fedload {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    require_full_install(_NEEDED_PACKAGE.get(context.invoked_subcommand or "", "pandas"))


def main() -> None:
    from fedload.errors import FedloadError

    logging.getLogger().addHandler(logging.NullHandler())  # the server's log is not for this terminal
    handle_interrupts()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may have letters that the terminal lacks
    try:
        app()
    except FedloadError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
