"""gunicorn and client processes, watched from outside."""

import json
import os
import re
import signal
from contextlib import ExitStack, closing
from itertools import pairwise

import numpy as np
import pytest

from fedload.protocol.results import Registration
from fedload.series.readings import read_readings
from fedload_lab.analysis.results import summarize, traffic_table
from fedload_lab.backends.process.testbed import Processes
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study
from fedload_lab.runs.summary import Identity
from fedload_server.routes import AnyReport
from tests.support.commands import children_of
from tests.support.disclosure import documented_fields
from tests.support.fleets import NAMES, tiny_experiment, write_fleet
from tests.support.proxy import RecordingProxy, bodies_sent

RUN = Identity(id="0" * 8, backend="process")


def start(stack, study, folder, port_for=lambda testbed, client: testbed.port):
    testbed = stack.enter_context(closing(Processes(study, RunFolder(folder))))
    testbed.start_server()
    testbed.start_clients({client: port_for(testbed, client) for client in NAMES})
    return testbed


def finish(testbed, run):
    *_, last = testbed.follow(run)
    return last.run


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """With so many digits that no metric equals a reading by chance."""
    noise = np.random.default_rng(0).uniform(0, 0.001, 720)
    return write_fleet(tmp_path_factory.mktemp("fleet"), change=lambda name, power: (power + noise).round(8))


@pytest.fixture(scope="module")
def watched(fleet, tmp_path_factory):
    """A run's record, and the proxy of each client."""
    proxies = {}
    with ExitStack() as stack:

        def through_proxy(testbed, client):
            proxies[client] = stack.enter_context(closing(RecordingProxy(testbed.port)))
            return proxies[client].port

        study = Study.check(tiny_experiment(fleet, training__rounds=10, training__clients_per_round=3))
        testbed = start(stack, study, tmp_path_factory.mktemp("testbed"), through_proxy)
        run = testbed.submit(study.submission("0" * 8)).id
        assert finish(testbed, run).status == "complete"
        return testbed.record(run), proxies


def test_bytes_agree_with_a_counting_proxy(watched):
    record, proxies = watched
    counted = traffic_table(record).groupby("client").sum()
    for client, proxy in proxies.items():
        total = counted.bytes_up[client] + counted.bytes_down[client]
        assert total == pytest.approx(len(proxy.up) + len(proxy.down), rel=0.01)
        assert counted.bytes_down[client] == len(proxy.down)
        # All that no run is charged for is the poll that waits for the next one.
        assert re.fullmatch(
            rb"(GET /v1/task\S* HTTP.*\r\n\r\n)?", proxy.up[counted.bytes_up[client] :], re.DOTALL
        )


def test_they_agree_with_retries_too(watched, fleet, tmp_path):
    with ExitStack() as stack:
        study = Study.check(tiny_experiment(fleet, training__rounds=10, training__clients_per_round=3))
        testbed = stack.enter_context(closing(Processes(study, RunFolder(tmp_path))))
        proxy = stack.enter_context(closing(RecordingProxy(testbed.port, cut_every=3000)))
        testbed.start_server()
        testbed.start_clients(dict.fromkeys(NAMES, proxy.port))
        run = testbed.submit(study.submission("0" * 8)).id
        assert finish(testbed, run).status == "complete"
        record = testbed.record(run)
    assert proxy.cuts >= 10
    assert record.state.model == watched[0].state.model
    total = summarize(record, RUN).bytes.total
    assert total == pytest.approx(len(proxy.up) + len(proxy.down), rel=0.01)
    assert total > 1.03 * summarize(watched[0], RUN).bytes.total


def test_a_round_takes_two_requests_on_one_connection_and_nobody_polls(watched):
    _, proxies = watched
    paths = [path.split("/")[2] for path, _ in bodies_sent(bytes(proxies["home-1"].up))]
    # The first model of a small network comes with its task.
    assert paths[:6] == ["registration", "task", "tasks", "tasks", "plans", "tasks"]
    assert paths[6:26] == ["models", "tasks"] * 10


def test_the_clients_counts_are_the_servers(watched):
    record, _ = watched
    compared = summarize(record, RUN).bytes_compared
    assert compared.clients == compared.server > 0
    assert set(traffic_table(record).kind) == {"plan", "model", "update", "metrics", "polling"}


def readings_in(stream, power):
    """In kW or scaled as the model sees them: any one as text, or two in a row as float32 or float64."""
    low, high = power[:504].min(), power[:504].max()
    forms = np.concatenate([power, (power - low) / (high - low)])
    pairs = [
        pair
        for pair in pairwise(forms)
        for kind in ("<f4", "<f8")
        if np.array(pair, kind).tobytes() in stream
    ]
    numbers = {float(text) for text in re.findall(rb"(?<![\w./])\d+\.\d+(?![\w.])", stream)}
    return [*pairs, *(numbers & set(forms[forms != forms.round()]))]  # 0.0 and 1.0 say nothing


def test_a_client_sends_no_readings(watched, fleet):
    record, proxies = watched
    for client, proxy in proxies.items():
        stream = b"\0".join(body for _, body in bodies_sent(bytes(proxy.up)))
        power = read_readings(fleet / client).power
        assert readings_in(stream, power) == []
        for leak in power[5:7].astype("<f4").tobytes(), f"[{power[5]}]".encode():  # the search can find one
            assert readings_in(stream + leak, power)

        # Nor is there room for them in another form: weights of a fixed length, and these fields.
        for path, body in bodies_sent(bytes(proxy.up)):
            if path.endswith(("/update", "/report")):
                report, _, update = body.partition(b"\n")
                AnyReport.model_validate_json(report)
                assert len(update) == 4 * record.state.size * path.endswith("/update")
            elif body:
                Registration.model_validate_json(body)


def test_all_that_a_client_sends_is_in_the_manuals_list(watched):
    listed = documented_fields()
    for proxy in watched[1].values():
        stream, sent = bytes(proxy.up), set()
        for path, body in bodies_sent(stream):
            assert re.fullmatch(r"/v1/(registration|task|(plan|model)s/[0-9a-f]{16}|tasks/0+-\d+/\w+)", path)
            if path.endswith("/registration"):
                sent |= {("Registration", field) for field in json.loads(body)}
            elif body:
                report = json.loads(body.partition(b"\n")[0])
                message = type(AnyReport.model_validate(report).result).__name__
                sent |= {("TaskReport", field) for field in report}
                sent |= {(message, field) for field in report["result"] if field != "kind"}
        assert ("Finished", "scores") in sent
        assert sent <= listed
        heads = re.findall(rb" HTTP/1\.1\r\n(.*?)\r\n\r\n", stream, re.DOTALL)
        headers = {line.partition(b":")[0].decode() for head in heads for line in head.split(b"\r\n")}
        assert headers == {"Host", "Authorization", "Content-Length"}


@pytest.mark.slow
def test_a_run_goes_on_without_a_client_that_falls_silent(fleet, tmp_path):
    with ExitStack() as stack:
        experiment = tiny_experiment(fleet, training__rounds=40, training__deadline=10)
        testbed = start(stack, study := Study.check(experiment), tmp_path)
        run = testbed.submit(study.submission("0" * 8)).id
        assert any(progress.rounds for progress in testbed.follow(run))
        # Clients are forked from the last to the first.
        os.kill(children_of(testbed.supervisor.processes["The clients"].pid)[-1], signal.SIGSTOP)
        assert finish(testbed, run).status == "complete"
        summary = summarize(record := testbed.record(run), RUN)
    assert summary.left_out == {"home-1": "missed the deadline"}
    assert list(summary.absences) == ["home-1"]
    assert sum(round.seconds > 9 for round in record.rounds) == 1  # it is waited for once
