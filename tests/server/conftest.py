from contextlib import closing

import pytest

from tests.support.server import Server


@pytest.fixture
def server(tmp_path):
    with closing(Server(tmp_path)) as server:
        yield server
