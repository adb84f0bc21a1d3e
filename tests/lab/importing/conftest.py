from functools import partial

import pytest

from tests.support.imports import import_text


@pytest.fixture
def load(tmp_path):
    return partial(import_text, tmp_path)
