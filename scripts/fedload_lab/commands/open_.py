from typing import Annotated

from typer import Option

from fedload_lab.commands.arguments import OPERATOR_TOKEN, SERVER_STATE, Authority, OperatorToken


def open_(
    server: Annotated[
        str | None, Option(metavar="URL", help="A pilot's. The default is the Compose testbed.")
    ] = None,
    token: OperatorToken = SERVER_STATE / OPERATOR_TOKEN,
    ca: Authority = None,
) -> None:
    """Open the server's live page. The link can only watch, and voids any earlier one.

    \b
    Example: fedload open
    """
    import sys
    import webbrowser
    from contextlib import closing

    from fedload_lab.backends.base import ServerAccess
    from fedload_lab.backends.containers import Containers
    from fedload_lab.backends.engine import Project
    from fedload_lab.backends.pilot import Pilot

    if server:
        with closing(Pilot(ServerAccess(url=server, token_file=token, authority=ca))) as pilot:
            link = server.rstrip("/") + pilot.live_page()
    else:
        with closing(Containers.standing(project := Project())) as testbed:
            link = f"http://{project.compose('port', 'server', '8000').strip()}{testbed.live_page()}"
    print(link)
    if sys.stdout.isatty():
        webbrowser.open(link)
