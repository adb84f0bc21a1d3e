"""gunicorn and client processes, watched from outside."""

import json
import re
import signal
from contextlib import ExitStack, closing
from itertools import pairwise

import numpy as np
import pytest

from fedload.errors import FedloadError
from fedload.series.readings import read_readings
from fedload_lab.backends.process import Processes
from fedload_lab.results import summarize, traffic_table
from fedload_lab.study import Study
from tests.support.fleets import NAMES, tiny_experiment, write_fleet
from tests.support.proxy import RecordingProxy


def start(stack, study, folder, port_for=lambda testbed, client: testbed.port):
    testbed = stack.enter_context(closing(Processes(study, folder)))
    testbed.start_server()
    for client in NAMES:
        testbed.start_client(client, port_for(testbed, client))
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
        run = testbed.submit(study.submission()).id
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
            rb"(GET /v1/task HTTP.*\r\n\r\n)?", proxy.up[counted.bytes_up[client] :], re.DOTALL
        )


def test_the_clients_counts_are_the_servers(watched):
    record, _ = watched
    compared = summarize(record, "process")["bytes_compared"]
    assert compared["clients"] == compared["server"] > 0
    rounds = traffic_table(record).query("round <= 10")
    assert rounds.reported_up.tolist() == rounds.bytes_up.tolist()
    assert set(rounds.kind) == {"plan", "model", "update", "metrics", "polling"}


def bodies_sent(stream):
    while stream:
        head, _, stream = stream.partition(b"\r\n\r\n")
        length = int(match[1]) if (match := re.search(rb"Content-Length: (\d+)", head)) else 0
        yield head.split()[1].decode(), stream[:length]
        stream = stream[length:]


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
        stream, power = bytes(proxy.up), read_readings(fleet / client).power
        assert readings_in(stream, power) == []
        for leak in power[5:7].astype("<f4").tobytes(), f"[{power[5]}]".encode():  # the search can find one
            assert readings_in(stream + leak, power)

        # Nor is there room for them in another form: weights of a fixed length, and these fields.
        results = {}
        for path, body in bodies_sent(stream):
            if path.endswith("/update"):
                assert len(body) == 4 * record.state.size
            elif path.endswith("/report"):
                report = json.loads(body)
                assert set(report) == {"result", "traffic"}
                results |= report["result"]
            else:
                assert not body or set(json.loads(body)) == {"role", "version", "data"}
        assert set(results) - {"loss", "metrics"} == {
            *("kind", "data", "unit", "timezone", "step", "start", "end", "columns", "known_ahead"),
            *("train", "validation", "test", "scores", "csv_bytes", "compressed_bytes"),
        }


def test_a_silent_client_fails_the_run_by_name_and_a_dead_one_at_once(fleet, tmp_path):
    with ExitStack() as stack:
        study = Study.check(tiny_experiment(fleet, training__rounds=9999, training__deadline=8))
        testbed = start(stack, study, tmp_path)
        run = testbed.submit(study.submission()).id
        assert any(progress.rounds for progress in testbed.follow(run))
        testbed.clients["home-4"].send_signal(signal.SIGSTOP)
        assert re.match(
            r"home-4 did not answer the evaluate task in round \d+ within 8 s", finish(testbed, run).error
        )

        testbed.clients["home-4"].kill()
        with pytest.raises(FedloadError, match=r"home-4 died \(signal 9\)"):
            finish(testbed, testbed.submit(study.submission()).id)
