"""The arguments that `run` and `sweep` share."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from typer import Argument, Option

if TYPE_CHECKING:
    from fedload_lab.runs.summary import ServerAccess

ExperimentName: TypeAlias = Annotated[
    str, Argument(help="A TOML file, or a name that `fedload presets` lists.")
]
Data: TypeAlias = Annotated[
    str | None, Option(help="A data set, or a file to import. The default is the bundled homes.")
]
Scenario: TypeAlias = Annotated[int | None, Option(help="1 to 4: the paper's clients and epochs a round.")]
Backend: TypeAlias = Annotated[
    str, Option(help="sim, process, docker, ray, or auto for docker where it answers, else process.")
]
Seed: TypeAlias = Annotated[int | None, Option(help="The same seed gives the same model.")]
Settings: TypeAlias = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")
]
NoReport: TypeAlias = Annotated[bool, Option("--no-report", help="Write no report.html.")]
Workers: TypeAlias = Annotated[
    int | None, Option(min=1, max=1024, help="How many local processes. The default is one for each core.")
]
Retrain: TypeAlias = Annotated[str, Option(metavar="DAYS", help="How often to retrain, such as 7d.")]
ServerState: TypeAlias = Annotated[Path, Option(help="The server's folder, with its store.")]
Authority: TypeAlias = Annotated[
    Path | None, Option(help="The server's certificate to trust. The default is the system's authorities.")
]
OperatorToken: TypeAlias = Annotated[
    Path | None,
    Option(help="With --server: the operator's token. The default is fedload-server/operator.token."),
]
PilotServer: TypeAlias = Annotated[
    str | None, Option(metavar="URL", help="A pilot's server. The default is the Compose testbed.")
]
RunOrId: TypeAlias = Annotated[Path, Argument(help="A run's folder, or its id.")]
UserFiles: TypeAlias = Annotated[
    list[Path] | None,
    Option("--user-file", metavar="FILE", exists=True, dir_okay=False, help="A file of your own code."),
]

DAILY_PRESET = "gate-closure"
SERVER_STATE = Path("fedload-server")
OPERATOR_TOKEN = "operator.token"


def require_full_install(package: str = "pandas") -> None:
    if not find_spec(package):
        sys.exit("Error: This command needs a full install of fedload.")


def server_access(server: str | None, token: Path | None, ca: Path | None) -> "ServerAccess | None":
    from fedload.errors import FedloadError
    from fedload_lab.runs.summary import ServerAccess

    if not server:
        if token or ca:
            raise FedloadError(f"{'--token' if token else '--ca'} is for a pilot, and needs its --server.")
        return None
    token = token or SERVER_STATE / OPERATOR_TOKEN
    return ServerAccess(url=server, token_file=token.absolute(), authority=ca and ca.absolute())


def overrides_from(settings: list[str] | None, data: str | None, seed: int | None) -> dict[str, Any]:
    from fedload.experiment.loading import parse_override

    named = {key: value for key, value in (("data.path", data), ("seed", seed)) if value is not None}
    return dict(map(parse_override, settings or [])) | named
