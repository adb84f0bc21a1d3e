"""The `docker` command, pointed at this checkout's Compose project."""

import json
import shutil
import subprocess
from functools import cached_property
from pathlib import Path

from fedload.errors import FedloadError
from fedload_lab.runs.dataset import CHECKOUT


def engine_answers() -> bool:
    if not shutil.which("docker"):
        return False
    try:
        docker("compose", "version", timeout=20)
        docker("version", timeout=20)
    except (FedloadError, subprocess.TimeoutExpired):
        return False
    return True


def docker(*arguments: str | Path, timeout: float | None = None) -> str:
    done = subprocess.run(
        ["docker", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )
    if done.returncode:
        lines = (done.stderr or done.stdout).strip().splitlines()
        raise FedloadError("Docker failed: " + "\n".join(lines[-3:]))
    return done.stdout


def require_checkout() -> Path:
    if not CHECKOUT:
        raise FedloadError("The images are built from fedload's repository. Run this from a clone of it.")
    return CHECKOUT


class Project:
    """The project that `docker compose up` starts in the checkout, whichever Compose file it last used."""

    def __init__(self) -> None:
        self.checkout = require_checkout()
        if not engine_answers():
            raise FedloadError("No Docker engine with Compose answers. The process back end needs none.")

    @cached_property
    def name(self) -> str:
        file = self.checkout / "docker-compose.yml"
        return str(json.loads(docker("compose", "--file", file, "config", "--format", "json"))["name"])

    def compose(self, *arguments: str | Path, file: Path | None = None) -> str:
        source = ["--file", file, "--project-directory", self.checkout] if file else []
        return docker("compose", "--project-name", self.name, *map(str, source), *arguments)

    def running(self) -> dict[str, str]:
        """The container of each service that is up."""
        listing = docker(
            "ps",
            *("--filter", f"label=com.docker.compose.project={self.name}"),
            *("--filter", "status=running"),
            *("--format", '{{.Label "com.docker.compose.service"}} {{.ID}}'),
        )
        return dict(line.split() for line in listing.splitlines())

    def revive(self) -> None:
        """Restarts killed containers. Docker does so after a crash, but not after `docker kill`."""
        label = f"label=com.docker.compose.project={self.name}"
        killed = docker(
            "ps", "--quiet", "--filter", label, "--filter", "status=exited", "--filter", "exited=137"
        )
        if killed:
            docker("start", *killed.split())

    def memory(self) -> int:
        return int(docker("info", "--format", "{{.MemTotal}}"))
