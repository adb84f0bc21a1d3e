from pathlib import Path
from typing import Annotated

from typer import Option


def compose(
    data: Annotated[str | None, Option(help="A data set. The default is the bundled homes.")] = None,
    test_clients: Annotated[str, Option(help="A share of the clients, or a TOML list of ids.")] = "0.2",
    out: Annotated[Path | None, Option(help="A new file. The default is to print it.")] = None,
) -> None:
    """Write a Compose file with a container for each client of a data set.

    \b
    Example: fedload compose --data datasets/london --out london.yml
    """
    from fedload.errors import FedloadError
    from fedload.experiment.loading import load_experiment, parse_override
    from fedload.experiment.schema import BUNDLED_DATA
    from fedload.federation.cohorts import assign_roles
    from fedload_lab.backends.docker.compose_file import compose_text
    from fedload_lab.backends.docker.engine import require_checkout
    from fedload_lab.runs.dataset import DataSet

    if out and out.exists():
        raise FedloadError(f"{out} exists. Remove it, or choose another name.")
    dataset = DataSet.open(data or BUNDLED_DATA)
    overrides = dict([parse_override(f"data.test_clients={test_clients}")])
    overrides["training.clients_per_round"] = "all"
    roles = assign_roles(dataset.folders, load_experiment("paper", None, overrides))
    base = out.resolve().parent if out else Path.cwd()
    text = compose_text(dataset, roles, require_checkout(), base, first_run=True)
    if out:
        out.write_text(text, encoding="utf-8")
        print(f"Start it with: docker compose --file {out} up --remove-orphans")
    else:
        print(text, end="")
