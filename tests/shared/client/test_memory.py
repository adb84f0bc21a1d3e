import numpy as np
import pytest

from fedload.client.memory import Memory
from fedload.errors import FedloadError


def recall(folder, step, last_accepted, keep=None):
    memory = Memory(folder, step, last_accepted)
    found = memory.recall("rule")
    if keep:
        memory.keep("rule", np.array([keep]))
    return None if found is None else found.item()


def test_a_task_that_is_done_again_starts_from_the_same_values(tmp_path):
    assert recall(tmp_path, 2, None, keep=2) is None
    assert [recall(tmp_path, 4, 2, keep=4) for _ in range(3)] == [2, 2, 2]
    assert recall(tmp_path, 10, 4, keep=10) == 4
    assert len(list(tmp_path.glob("*-rule.*"))) == 2


def test_a_damaged_file_is_named(tmp_path):
    recall(tmp_path, 2, None, keep=2)
    [file] = tmp_path.glob("*-rule*")
    file.write_bytes(bytes(4))
    with pytest.raises(FedloadError, match=f"{file.name} is damaged"):
        recall(tmp_path, 4, 2)


def test_work_that_came_too_late_is_forgotten(tmp_path):
    recall(tmp_path, 2, None, keep=2)
    recall(tmp_path, 4, 2, keep=4)  # missed its deadline
    recall(tmp_path, 5, 2)  # an evaluation, which counts
    assert recall(tmp_path, 6, 5) == 2
