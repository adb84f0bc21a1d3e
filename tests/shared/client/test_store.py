import os

import pytest

from fedload.client.store import ClientStore
from fedload.errors import FedloadError


def do_task(folder, task, last_accepted, put=None):
    store = ClientStore(folder, task, last_accepted)
    found = store.get("rule")
    if put:
        store.put("rule", put)
    return found


def test_a_task_that_is_done_again_starts_from_the_same_values(tmp_path):
    assert do_task(tmp_path, 2, None, b"2") is None
    assert [do_task(tmp_path, 4, 2, b"4") for _ in range(3)] == [b"2"] * 3
    assert do_task(tmp_path, 10**7, 4, b"5") == b"4"
    assert do_task(tmp_path, 9 * 10**7, 10**7, b"6") == b"5"
    assert do_task(tmp_path, 10**8, 9 * 10**7, b"7") == b"6"
    assert do_task(tmp_path, 10**8 + 1, 10**8, b"8") == b"7"  # As text, this number sorts before the last.
    assert len(list(tmp_path.glob("*-rule.*"))) == 2


def test_a_damaged_file_is_named(tmp_path):
    do_task(tmp_path, 2, None, b"four")
    [file] = tmp_path.glob("*-rule*")
    file.write_bytes(bytes(4))
    with pytest.raises(FedloadError, match=f"{file.name} is damaged"):
        do_task(tmp_path, 4, 2)


def test_work_that_came_too_late_is_forgotten(tmp_path):
    do_task(tmp_path, 2, None, b"2")
    do_task(tmp_path, 4, 2, b"4")  # This one misses its deadline.
    do_task(tmp_path, 5, 2)  # This one counts, and writes nothing.
    assert do_task(tmp_path, 6, 5) == b"2"


def test_no_rollback_touches_what_is_made_once(tmp_path):
    keys = [ClientStore(tmp_path, task, None).once("key", lambda: os.urandom(16)) for task in (3, 3, 8)]
    assert len(set(keys)) == 1
