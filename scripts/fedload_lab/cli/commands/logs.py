from typing import Annotated

from typer import Option

from fedload_lab.cli.commands.arguments import Authority, OperatorToken, PilotServer, RunOrId, server_access


def logs(
    run: RunOrId,
    round: Annotated[int | None, Option(min=1, help="Show one round, with each client's part.")] = None,
    client: Annotated[str | None, Option(help="Show one client's part in each round.")] = None,
    follow: Annotated[bool, Option("--follow", help="Keep printing until the run ends.")] = False,
    server: PilotServer = None,
    token: OperatorToken = None,
    ca: Authority = None,
) -> None:
    """Print a run's rounds.

    \b
    Example: fedload logs runs/first --round 2
    """
    from fedload_lab.cli.terminal import make_console
    from fedload_lab.cli.terminal.rounds import print_rounds, print_rounds_on_server
    from fedload_lab.execution.run_ids import folder_of, server_with

    if folder := folder_of(run, access := server_access(server, token, ca)):
        print_rounds(make_console(), folder, round, client, follow)
    else:
        with server_with(str(run), access) as operator:
            print_rounds_on_server(make_console(), operator, str(run), round, client, follow)
