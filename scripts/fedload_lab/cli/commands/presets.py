from typing import Annotated

from typer import Argument


def presets(
    name: Annotated[str | None, Argument(help="Print this preset, as a file to start from.")] = None,
) -> None:
    """List the presets, or print one.

    \b
    Example: fedload presets household > mine.toml
    """
    from fedload.errors import FedloadError
    from fedload.experiment.loading import PRESETS, suggest

    if name is None:
        for preset, path in PRESETS.items():
            print(f"{preset:14}{path.read_text(encoding='utf-8').splitlines()[0].removeprefix('# ')}")
    elif name in PRESETS:
        print(PRESETS[name].read_text(encoding="utf-8"), end="")
    else:
        raise FedloadError(f"There is no preset {name!r}.{suggest(name, list(PRESETS))}")
