"""Plays clients whose answers depend only on their names and tasks, so that any fedload can finish a run."""

from tests.support.server import COUNTS, DESCRIBED, weights

ROLES = dict.fromkeys("abcdef", "train") | {"z": "test"}
METHODS = {"global": {"rmse": 1}, "cluster": {"rmse": 1}}
FINISHED = {"kind": "finish", "scores": {"test": METHODS}, "csv_bytes": 1, "compressed_bytes": 1}


def answer(server, client, task):
    place = list(ROLES).index(client)
    if task["kind"] == "train":
        return server.upload(client, weights(place, task["round"], place * task["round"]))
    results = {
        "describe": DESCRIBED,
        "survey": COUNTS | {"train": 50 + place, "summary": [float(place < 3)] * 8},
        "evaluate": {"kind": "evaluate", "rmse": 1},
        "finish": FINISHED,
    }
    return server.report(client, results[task["kind"]])


def open_tasks(server):
    return {
        client: task
        for client in ROLES
        if (task := server.call(client, "GET", "/task").get_json(silent=True))
    }


def finish(server, run):
    """Resumes a run, and gives the clients that it asked first and what each of its rounds did."""
    server.operator.resume(run)
    asked_first = list(open_tasks(server))
    while server.header(run)["status"] == "running":
        for client, task in open_tasks(server).items():
            assert answer(server, client, task).status_code == 204
        server.coordinator.close_step()
    rounds = server.call("operator", "GET", f"/runs/{run}").json["rounds"]
    return [
        server.header(run)["status"],
        asked_first,
        [[each[key] for key in ("clients", "absent", "model_sha256")] for each in rounds],
    ]
