"""The store's schema, as migrations from each format to the next. A new store runs them all."""

import json
import sqlite3
from collections.abc import Callable
from typing import Any

from fedload.experiment.schema import Experiment
from fedload.federation.attendance import DROPPED_OUT
from fedload.federation.cohorts import draw_cohort
from fedload.federation.faults import dropouts, faulty_clients, slow_clients
from fedload.protocol.tasks import SHORT_HASH
from fedload.series.layout import FORMAT_1_FEATURES

_FORMAT_1 = """
CREATE TABLE tokens (hash TEXT PRIMARY KEY, role TEXT NOT NULL, name TEXT NOT NULL);
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, submitted TEXT NOT NULL,
    status TEXT NOT NULL, error TEXT, state BLOB NOT NULL
);
CREATE TABLE answers (
    run TEXT NOT NULL, client TEXT NOT NULL, report BLOB NOT NULL, weights BLOB, has_result INTEGER NOT NULL,
    PRIMARY KEY (run, client)
);
CREATE TABLE blobs (run TEXT NOT NULL, hash TEXT NOT NULL, body BLOB NOT NULL, PRIMARY KEY (run, hash));
CREATE TABLE rounds (run TEXT NOT NULL, round INTEGER NOT NULL, log BLOB NOT NULL, PRIMARY KEY (run, round));
CREATE TABLE traffic (
    run TEXT NOT NULL, round INTEGER NOT NULL, client TEXT NOT NULL, kind TEXT NOT NULL,
    bytes_up INTEGER NOT NULL, bytes_down INTEGER NOT NULL, seconds REAL NOT NULL,
    PRIMARY KEY (run, round, client, kind)
) WITHOUT ROWID;
CREATE TABLE reports (
    run TEXT NOT NULL, round INTEGER NOT NULL, client TEXT NOT NULL,
    seconds REAL NOT NULL, bytes INTEGER NOT NULL,
    PRIMARY KEY (run, round, client)
) WITHOUT ROWID;
"""

# Format 2 also adds optional fields to the JSON of a run's state and of its results.
_FORMAT_2 = "ALTER TABLE runs ADD COLUMN can_resume INTEGER NOT NULL DEFAULT 1"

# These tables replace `runs.state` and `answers`. Only a simulation has rows in `simulated`.
_FORMAT_3 = """
CREATE TABLE setups (run TEXT PRIMARY KEY, experiment BLOB NOT NULL, given_model TEXT, setup BLOB);
CREATE TABLE states (
    run TEXT PRIMARY KEY, training BLOB, phase TEXT, phase_state BLOB, last_task INTEGER NOT NULL
);
CREATE TABLE clients (
    run TEXT NOT NULL, client TEXT NOT NULL, row BLOB NOT NULL, PRIMARY KEY (run, client)
) WITHOUT ROWID;
CREATE TABLE tasks (
    run TEXT NOT NULL, client TEXT NOT NULL, number INTEGER NOT NULL, task BLOB NOT NULL,
    deadline REAL NOT NULL, report BLOB, has_failed INTEGER, weights BLOB,
    PRIMARY KEY (run, client)
);
CREATE TABLE simulated (name TEXT PRIMARY KEY, state BLOB NOT NULL) WITHOUT ROWID;
"""

# Runs with the same `scope` share their feeders' sums.
_FORMAT_4 = """
ALTER TABLE setups ADD COLUMN given_recipe TEXT;
ALTER TABLE tasks ADD COLUMN seconds REAL NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN traceback TEXT;
ALTER TABLE runs ADD COLUMN preset TEXT;
ALTER TABLE runs ADD COLUMN folder TEXT;
ALTER TABLE runs ADD COLUMN kind TEXT NOT NULL DEFAULT 'run';
ALTER TABLE runs ADD COLUMN scope TEXT NOT NULL DEFAULT '';
CREATE TABLE feeders (scope TEXT NOT NULL, name TEXT NOT NULL, load BLOB NOT NULL, PRIMARY KEY (scope, name));
CREATE TABLE schedules (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, is_active INTEGER NOT NULL, state BLOB NOT NULL
);
CREATE TABLE days (schedule TEXT NOT NULL, day TEXT NOT NULL, log BLOB NOT NULL, PRIMARY KEY (schedule, day));
"""

_SETUP = "unit layout correlations distinctness plan layers extra_values needs_importance first_model"
_TRAINING = "round model clusters cohort absent cost reached_target"
# This maps each field of a client's row to the key that held it in format 2's `runs.state`.
_ROW = {
    "role": "enrolled",
    "data": "data",
    "left_out": "left_out",
    "survey": "surveys",
    "cluster": "cluster_of",
    "accepted": "accepted",
    "trained": "trained",
    "finished": "finished",
}


def _execute(sql: sqlite3.Connection, script: str) -> None:
    """Runs the statements one by one, since `executescript` would commit the migrations' transaction."""
    for statement in script.split(";"):
        sql.execute(statement)


def _to_format_3(sql: sqlite3.Connection) -> None:
    _execute(sql, _FORMAT_3)
    for (body,) in sql.execute("SELECT state FROM runs").fetchall():
        _split_state(sql, {"beyond_span": [], "ignored": []} | json.loads(body))
    _execute(sql, "DROP TABLE answers; ALTER TABLE runs DROP COLUMN state")


def _split_state(sql: sqlite3.Connection, state: dict[str, Any]) -> None:
    run, stage, roles = state["id"], state["stage"], state["enrolled"]
    state["experiment"]["model"]["features"] = FORMAT_1_FEATURES
    experiment = Experiment.model_validate_json(json.dumps(state["experiment"]))
    slow, faulty = slow_clients(roles, experiment), faulty_clients(roles, experiment)
    for client in roles:
        row = {key: state[table].get(client) for key, table in _ROW.items()}
        row |= {"is_slow": client in slow, "is_faulty": client in faulty}
        sql.execute("INSERT INTO clients VALUES (?, ?, ?)", (run, client, json.dumps(row)))

    phase_state = {}
    if stage == "survey":
        phase_state = {key: state[key] for key in ("layout", "unit", "beyond_span")}
    if stage == "train":
        drawn = _drawn(state, experiment)
        state["absent"] = dict.fromkeys(dropouts(drawn, experiment, state["round"]), DROPPED_OUT)
        phase_state = {"cohort": [client for client in drawn if client not in state["absent"]]}

    given_model, setup, training = state["first_model"] or None, None, None
    if state["plan"]:
        given_model = None
        setup = json.dumps({key: state[key] for key in [*_SETUP.split(), "beyond_span", "ignored"]})
        training = json.dumps({key: state.get(key) for key in _TRAINING.split()})
    sql.execute(
        "INSERT INTO setups VALUES (?, ?, ?, ?)", (run, json.dumps(state["experiment"]), given_model, setup)
    )

    # Clients saved this step's work under the step's number, so no task may get a lower number.
    number = state["step"]
    answers = sql.execute("SELECT client, report, has_result, weights FROM answers WHERE run = ?", (run,))
    for client, report, has_result, weights in answers.fetchall():
        number += 1
        task = json.dumps(_task(state, client) | {"id": f"{run}-{number}"})
        sql.execute(
            "INSERT INTO tasks VALUES (?, ?, ?, ?, 0, ?, ?, ?)",
            (run, client, number, task, report, not has_result, weights),
        )
    phase = None if stage == "done" else stage
    sql.execute(
        "INSERT INTO states VALUES (?, ?, ?, ?, ?)", (run, training, phase, json.dumps(phase_state), number)
    )


def _drawn(state: dict[str, Any], experiment: Experiment) -> list[str]:
    clustering = experiment.clustering
    away = {*state["left_out"], *(clustering.late_joiners if state["round"] < clustering.join_round else ())}
    trainers = [name for name, role in state["enrolled"].items() if role == "train" and name not in away]
    return draw_cohort(
        [name for name in trainers if state["surveys"][name]["train"]], experiment, state["round"]
    )


def _task(state: dict[str, Any], client: str) -> dict[str, Any]:
    task = {"kind": state["stage"], "round": state["round"]}
    if state["stage"] == "survey":
        task |= {"layout": state["layout"], "summary": state["experiment"]["clustering"]["enabled"]}
    if state["plan"]:
        number = state["cluster_of"].get(client)
        model = state["model"] if number is None else state["clusters"][number]["model"]
        task |= {"plan": state["plan"][:SHORT_HASH], "model": model[:SHORT_HASH]}
    return task


# Entry n takes a store from format n to the next.
MIGRATIONS: list[Callable[[sqlite3.Connection], None]] = [
    lambda sql: _execute(sql, _FORMAT_1),
    lambda sql: _execute(sql, _FORMAT_2),
    _to_format_3,
    lambda sql: _execute(sql, _FORMAT_4),
]
