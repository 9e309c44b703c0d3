"""A real tracking server, behind a proxy that watches and breaks requests."""

import json
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle

import pytest
from mlflow_adapter.making import assert_holds, change_for, curve, finish, make_run, write
from mlflow_servers import HOST, Proxy, fault_proxy

from tlsync.adapters.mlflow import client
from tlsync.errors import SinkError

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_JITTER", "0")


def long_run(name="base", points=1400):
    return make_run(name, series={key: curve(range(points)) for key in "abc"}, params={"lr": 1})


def test_batches_are_full_and_in_flight_together(server, open_sink, experiment):
    both_waiting = threading.Barrier(2, timeout=60)
    sizes = []

    def watch(path, body):
        if b'"metrics"' in body:
            sizes.append(len(json.loads(body)["metrics"]))
            if len(sizes) in (2, 3):
                both_waiting.wait()

    with fault_proxy(server, watch) as proxy:
        write(open_sink(proxy.uri, experiment=experiment), long_run())
    assert sorted(sizes) == [200, 1000, 1000, 1000, 1000]
    assert not both_waiting.broken


@pytest.mark.parametrize("fault", [429, 503, Proxy.DROP, Proxy.LOSE])
def test_a_fault_in_every_other_request_changes_nothing(server, open_sink, experiment, fault):
    turns = {}
    run = long_run(points=400)
    with fault_proxy(
        server, lambda *request: next(turns.setdefault(request, cycle([fault, None])))
    ) as proxy:
        write(open_sink(proxy.uri, experiment=experiment), run)
    sink = open_sink(server, experiment=experiment)
    (stored,) = sink.runs()
    assert stored.record.complete
    assert_holds(sink, stored, run)


def test_a_server_lost_at_any_request_is_made_up_for(
    server, open_sink, connect, experiment, monkeypatch
):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    for last in count():
        sink = open_sink(server, experiment=f"{experiment} {last}")
        old = write(sink, make_run())
        run, requests = long_run(points=700), count()

        def fail_from_last(path, body, last=last, requests=requests):
            return Proxy.DROP if body and next(requests) >= last else None

        with fault_proxy(server, fail_from_last) as proxy:
            try:
                write(open_sink(proxy.uri, experiment=old.group), run, replaces=[old])
                break
            except SinkError:
                left = {stored.id: stored for stored in sink.runs()}
        replaces = [left.pop(old.id)] if old.id in left else []
        if left:
            (half,) = left.values()
            assert not half.record.complete
            finish(sink, run, half, replaces)
        else:
            write(sink, run, replaces=replaces)
        (stored,) = sink.runs()
        assert_holds(sink, stored, run)
        found = connect(server).get_run(stored.id)
        assert (found.data.metrics, found.data.params) == (dict.fromkeys("abc", 699), {"lr": "1"})
        assert (found.info.status, stored.record.complete) == ("FINISHED", True)
    assert last > 8


def test_two_machines_at_once_make_each_run_once(server, open_sink, connect, experiment):
    runs = [long_run(f"run{number}", points=350) for number in range(6)]
    sinks = [open_sink(server, experiment=experiment) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda sink: sink.write(list(map(change_for, runs))), sinks))

    assert not [one for result in results for one in result if isinstance(one, SinkError)]
    listed = sorted(sinks[0].runs(), key=lambda stored: stored.name)
    for stored, run in zip(listed, runs, strict=True):
        assert stored.record.complete
        assert_holds(sinks[0], stored, run)
    assert (
        len(connect(server).search_runs([connect(server).get_run(stored.id).info.experiment_id]))
        == 6
    )


def test_a_server_that_never_answers_is_an_error(open_sink, monkeypatch):
    monkeypatch.setattr(client, "ANSWER_SECONDS", 0.2)
    with (
        socket.create_server((HOST, 0)) as silent,
        pytest.raises(SinkError, match="nobody answers"),
    ):
        open_sink(f"http://{HOST}:{silent.getsockname()[1]}").runs()


def test_mlflows_own_token_and_certificate_settings_apply(
    server, open_sink, experiment, monkeypatch
):
    subject = ["-subj", "/CN=test", "-addext", f"subjectAltName=IP:{HOST}"]
    files = ["-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(["openssl", "req", "-x509", "-nodes", *subject, *files], check=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain("cert.pem", "key.pem")
    with fault_proxy(server, tls=tls) as proxy:
        sink = open_sink(proxy.uri, experiment=experiment)
        with pytest.raises(SinkError, match="CERTIFICATE_VERIFY_FAILED"):
            sink.runs()
        monkeypatch.setenv("MLFLOW_TRACKING_SERVER_CERT_PATH", "cert.pem")
        monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "made-up")
        write(sink, make_run())
    assert {headers["Authorization"] for _, headers, _ in proxy.seen} == {"Bearer made-up"}


def test_a_refused_login_says_what_to_set(server, open_sink):
    with (
        fault_proxy(server, lambda *_: 401) as proxy,
        pytest.raises(SinkError, match="MLFLOW_TRACKING_TOKEN"),
    ):
        open_sink(proxy.uri).runs()


def test_the_link_leads_to_the_runs_without_the_login(server, open_sink, connect, experiment):
    sink = open_sink(server.replace("//", "//me:secret@"), experiment=experiment)
    stored = write(sink, make_run())
    number = connect(server).get_run(stored.id).info.experiment_id
    assert sink.view([stored]) == [
        f"{server}/#/experiments/{number}/runs?workflowType=machine_learning"
    ]
