"""Real devices that call in, in a masked run of which only a sample takes part in the opening."""

import socket
from contextlib import ExitStack

import psutil
import pytest

from tests.support.commands import fedload, started, summary_of, wait_until
from tests.support.masked import SEVEN, write_seven

SETTINGS = ["--set=training.rounds=2", "--set=model.lookback=7d", "--set=data.sample=5", "--no-report"]


@pytest.mark.slow
def test_the_model_is_that_of_a_simulation_and_idle_devices_hold_no_connection(tmp_path):
    homes = write_seven(tmp_path / "homes")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        url = f"http://127.0.0.1:{(port := probe.getsockname()[1])}"
    assert "Enrolled 7 training clients" in fedload("enroll", *SEVEN, "--folder", "tokens", cwd=tmp_path)
    with ExitStack() as stack:
        stack.enter_context(
            started("serve", "--port", port, "--call-in", 2, "--state", tmp_path / "fedload-server")
        )
        devices = []
        for name in SEVEN:
            files = ["--token", tmp_path / f"tokens/{name}.token", "--readings", homes / name]
            device = stack.enter_context(
                started("client", "--server", url, *files, "--state", tmp_path / name)
            )
            assert any("connected" in line for line in device.stdout)
            devices.append(psutil.Process(device.pid))
        wait_until(lambda: not any(device.net_connections() for device in devices))
        fedload("run", "frugal", "--server", url, *SETTINGS, "--out", "pilot", cwd=tmp_path)
    masked = ["--set=privacy.masking=true", "--set=data.test_clients=0", "--set=baselines=[]"]
    fedload("run", "frugal", "--data", homes, *SETTINGS, *masked, "--out", tmp_path / "sim")
    pilot, simulated = summary_of(tmp_path / "pilot"), summary_of(tmp_path / "sim")
    assert pilot["model_sha256"] == simulated["model_sha256"]
    assert (len(pilot["roles"]), len(pilot["sample"]["others"]), pilot["absences"]) == (5, 2, {})
