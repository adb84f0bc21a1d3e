import os
import signal
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from fedload_server.database import Database
from tests.support.fleets import write_fleet

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def model_cache(tmp_path_factory):
    """Empty at first, shared by the test processes, and not the user's own."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "XDG_CACHE_HOME", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache")
        )
        yield


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """Four made-up homes, the last of them a testing client."""
    return write_fleet(tmp_path_factory.mktemp("fleet"))


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("FEDLOAD_TEST_DATA")):
        pytest.skip("FEDLOAD_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path)) as database:
        yield database
