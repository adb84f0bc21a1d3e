from fedload_lab.cli.commands.arguments import (
    Authority,
    OperatorToken,
    PilotServer,
    server_access,
)


def open_(
    server: PilotServer = None,
    token: OperatorToken = None,
    ca: Authority = None,
) -> None:
    """Open the server's live page. The link can only watch, and voids any earlier one.

    \b
    Example: fedload open
    """
    import sys
    import webbrowser
    from contextlib import closing

    from fedload_lab.backends.docker.containers import Containers
    from fedload_lab.backends.docker.engine import Project
    from fedload_lab.backends.pilot import Pilot

    if access := server_access(server, token, ca):
        with closing(Pilot(access)) as pilot:
            link = access.url.rstrip("/") + pilot.live_page()
    else:
        with closing(Containers.standing(project := Project())) as testbed:
            link = f"http://{project.compose('port', 'server', '8000').strip()}{testbed.live_page()}"
    print(link)
    if sys.stdout.isatty():
        webbrowser.open(link)
