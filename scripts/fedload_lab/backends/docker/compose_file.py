"""Writes the Compose file for a data set. docker-compose.yml is its output for the bundled homes."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from fedload.basics import Role
from fedload.hashing import sha256
from fedload.user_code import UserFiles
from fedload_lab.runs.dataset import DataSet

_TEMPLATE = """\
# Written by `fedload compose`. Each house sees its own readings and no others; the server sees none.

x-locked: &locked
  pull_policy: never
  restart: on-failure
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]

x-train: &train
  <<: *locked
  image: fedload-train{client_command}
  depends_on: {{server: {{condition: service_started}}}}

x-test: &test
  <<: *train
  image: fedload-test

services:
  server:
    <<: *locked
    image: fedload-server
    build: {{context: {context}, dockerfile: server/Dockerfile}}
    command: [serve, --compose-network, --data, {data}{options}]
    ports: ["127.0.0.1:${{FEDLOAD_PORT:-8000}}:8000"]
    volumes: [server:/state, operator:/operator:ro{file_mounts}]
    depends_on: {{enroll: {{condition: service_completed_successfully}}}}

{clients}

  # Runs once, to put a token into each volume. The server is given only their hashes.
  enroll:
    <<: *locked
    image: fedload-server
    command: [enroll, /enroll]
    network_mode: none
    restart: "no"
    healthcheck: {{disable: true}}
    volumes:
      - server:/state
      - operator:/enroll/operator
{enrolled}

volumes:
  server:
  operator:
{volumes}
"""


def compose_text(
    dataset: DataSet,
    roles: Mapping[str, Role],
    checkout: Path,
    base: Path,
    first_run: bool,
    user_files: UserFiles = (),
) -> str:
    """Paths within `base`, the folder that Compose resolves them against, are written relative to it."""
    context = _scalar(_path(checkout, base))
    file_options = [_scalar(f"--user-file=/user/{file.name}") for file in user_files]
    file_mounts = "".join(f", {_read_only(_path(file, base), f'/user/{file.name}')}" for file in user_files)
    unbuilt = {"train", "test"}
    clients = []
    for client, role in roles.items():
        service = service_name(client)
        readings = _read_only(_path(dataset.folders[client], base), "/readings")
        volumes = f"volumes: [{readings}, {service}:/state{file_mounts}]"
        if role in unbuilt:  # the first client of each role builds the image for the rest
            unbuilt.remove(role)
            build = f"build: {{context: {context}, dockerfile: client_{role}/Dockerfile}}"
            clients.append(f"  {service}:\n    <<: *{role}\n    {build}\n    {volumes}")
        else:
            clients.append(f"  {service}: {{<<: *{role}, {volumes}}}")
    return _TEMPLATE.format(
        context=context,
        data=_scalar(dataset.name),
        options=", --first-run" * first_run + "".join(f", {option}" for option in file_options),
        client_command=f"\n  command: [{', '.join(file_options)}]" if user_files else "",
        file_mounts=file_mounts,
        clients="\n".join(clients),
        enrolled="\n".join(
            f"      - {service_name(client)}:/enroll/{role}/{quote(client, safe='')}"
            for client, role in roles.items()
        ),
        volumes="\n".join(f"  {service_name(client)}:" for client in roles),
    )


def service_name(client: str) -> str:
    """The name of a client's service and volume. An id that is no valid name gets a hash, to stay unique."""
    if re.fullmatch(r"[a-z][a-z-]{0,40}[0-9]{1,12}", client):
        return client
    readable = re.sub(r"[^a-z0-9]+", "-", client.lower()).strip("-")[:40]
    return f"{readable if readable[:1].isalpha() else 'client-' + readable}_{sha256(client.encode())[:6]}"


def _path(path: Path, base: Path) -> str:
    if not path.is_relative_to(base):
        return str(path)
    return "." if path == base else os.path.join(".", path.relative_to(base))  # noqa: PTH118


def _read_only(source: str, target: str) -> str:
    """A read-only mount. `z` labels the files for containers under SELinux, and does nothing elsewhere."""
    if _is_plain(source) and _is_plain(target):
        return f'"{source}:{target}:ro,z"'
    fields = f"source: {_scalar(source)}, target: {_scalar(target)}, read_only: true"
    # Compose passes the label on only with create_host_path, and then splits the paths at their colons.
    options = "create_host_path: false" if ":" in source + target else "create_host_path: true, selinux: z"
    return f"{{type: bind, {fields}, bind: {{{options}}}}}"


def _is_plain(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z./][A-Za-z0-9_./-]*", text))


def _scalar(text: str) -> str:
    """Quotes text for YAML, and doubles each `$`, which Compose would otherwise expand."""
    return text if _is_plain(text) else json.dumps(text.replace("$", "$$"), ensure_ascii=False)
