import numpy as np
import pytest

from fedload.errors import FedloadError
from fedload.models import cache
from fedload.models.cache import exported_model
from fedload.models.spec import ModelSpec

SPEC = ModelSpec(
    name="dense", input_shape=(1, 3), horizon=1, outputs=1, hidden=(2,), l2=0, batch_size=2, runtime="litert"
)


@pytest.mark.slow
def test_a_damaged_entry_is_built_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    graphs, weights = exported_model(SPEC, 0)
    for name, damage in (
        ("seed-0.f32", lambda body: bytes(len(body))),
        ("gradient.tflite", lambda body: body[:99]),
    ):
        [file] = tmp_path.rglob(name)
        file.write_bytes(damage(file.read_bytes()))
        again = exported_model(SPEC, 0)
        assert again[0] == graphs
        np.testing.assert_array_equal(again[1], weights)


def test_a_cache_that_cannot_be_written_is_named_before_any_work(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # no user can make a folder in it, not even root
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    monkeypatch.setattr(cache, "run_in_subprocess", lambda *_: pytest.fail("It began to build."))
    with pytest.raises(FedloadError, match="Set XDG_CACHE_HOME"):
        exported_model(SPEC, 0)
