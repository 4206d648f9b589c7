"""The server as a process: its listeners, metrics, bad requests and shutdown."""

import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness import programs
from harness.loopback import HOST
from harness.objects import GIB, SCHEDULER_NAME, gpu_uuid, node, pod
from tests.e2e.support import NO_SHARE, bind, by_hand

VERBS = ("filter", "prioritize", "preempt", "bind")
BAD_BODIES = {
    "empty": b"",
    "cut off": b'{"Pod": {"metadata":',
    "not UTF-8": b'{"Pod": "\xff\xfe"}',
    "not an object": b"[1, 2]",
    "no pod": b"{}",
    "wrong types": b'{"Pod": 7, "NodeNames": "a", "PodName": [], "Node": {}}',
    "deep": b'{"Pod":' * 100_000 + b"1" + b"}" * 100_000,
}


def exchange(cellshare, data):
    with socket.create_connection((HOST, cellshare.port), timeout=30) as connection:
        connection.sendall(data)
        return connection.makefile("rb").read().decode()


def assert_still_serves(cluster):
    cluster.add_nodes(node("a", 1))
    assert cluster.place(pod("p", "0.5")).node == "a"


def test_scheduler_config_defaults_match_serve_on_loopback():
    printed = subprocess.check_output([programs.cellshare(), "scheduler-config"], text=True)
    config = yaml.safe_load(printed)
    assert [profile["schedulerName"] for profile in config["profiles"]] == [SCHEDULER_NAME]
    assert config["percentageOfNodesToScore"] == 100
    # The default lease is the cluster scheduler's own.
    assert config["leaderElection"]["resourceName"] != "kube-scheduler"
    extender = config["extenders"][0]
    assert [extender[f"{verb}Verb"] for verb in VERBS] == list(VERBS)
    assert extender["urlPrefix"] == "http://127.0.0.1:8888"
    usage = subprocess.check_output([programs.cellshare(), "serve", "--help"], text=True)
    assert "127.0.0.1:8888" in usage


def test_metrics_follow_the_books(cluster, cellshare):
    cluster.add_nodes(node("a", 2, "Tesla T4"))
    binds = cellshare.metric("binds_total", outcome="bound")
    cluster.place(pod("p", "0.25"))
    cluster.refuse(pod("pair", "2"), NO_SHARE)

    gpu = {"node": "a", "gpu": 0, "uuid": gpu_uuid("a", 0), "model": "Tesla T4"}
    assert cellshare.metric("gpu_booked_share", **gpu) == 0.25
    assert cellshare.metric("gpu_free_share", **gpu) == 0.75
    assert cellshare.metric("gpu_free_memory_bytes", **gpu) == 12 * GIB
    assert cellshare.metric("gpu_free_share", gpu=1) == 1
    assert cellshare.metric("binds_total", outcome="bound") == binds + 1
    assert cellshare.metric("refusals_total", reason="no_share") >= 1
    assert cellshare.metric("waiting_pods") == 1
    assert cellshare.metric("ready") == 1
    for verb in ("filter", "bind"):
        assert cellshare.metric("verb_duration_seconds_bucket", verb=verb, le="+Inf") >= 2

    cluster.delete_pod("pair")
    cellshare.wait_metric("waiting_pods", 0)


def test_the_status_listener_offers_no_verb(cellshare):
    for verb in VERBS:
        assert cellshare.session.post(f"{cellshare.status_url}/{verb}", json={}).status_code == 404
    for path in ("healthz", "readyz"):
        assert cellshare.session.get(f"{cellshare.status_url}/{path}").status_code == 200


@pytest.mark.parametrize("verb", VERBS)
def test_a_malformed_body_gets_400_and_a_message(cluster, cellshare, verb):
    for kind, body in BAD_BODIES.items():
        reply = cellshare.session.post(f"{cellshare.url}/{verb}", data=body, timeout=30)
        assert reply.status_code == 400, kind
        assert 0 < len(reply.text.strip()) < 1000, kind
    assert cellshare.session.get(f"{cellshare.url}/{verb}").status_code == 405
    assert_still_serves(cluster)


def test_an_oversized_body_is_refused_before_it_is_sent(cluster, cellshare):
    reply = exchange(cellshare, b"POST /filter HTTP/1.1\r\nContent-Length: 67108865\r\n\r\n{")
    assert reply.startswith("HTTP/1.1 413") and "64 MiB" in reply
    assert_still_serves(cluster)


def test_an_oversized_body_of_unstated_length_is_refused(cellshare):
    chunks = (b" " * 2**20 for _ in range(65))
    assert cellshare.session.post(f"{cellshare.url}/filter", data=chunks).status_code == 413


def test_broken_and_stalled_connections_hold_nobody_up(cluster, cellshare):
    assert exchange(cellshare, b"\x16\x03\x01 not HTTP\r\n\r\n").startswith("HTTP/1.1 400")
    with socket.create_connection((HOST, cellshare.port)) as stalled:
        stalled.sendall(b"POST /filter HTTP/1.1\r\nContent-Length: 100\r\n\r\n{")
        assert_still_serves(cluster)


def test_field_names_match_in_any_case_as_in_go(cluster, cellshare):
    cluster.add_nodes(node("a", 1))
    reply = cellshare.call("filter", {"pod": by_hand(cluster, "p", "0.5"), "nodenames": ["a"]})
    assert reply["NodeNames"] == ["a"]


def test_a_port_in_use_is_an_error(cluster, cellshare):
    second = subprocess.run(cellshare.command(), capture_output=True, text=True, timeout=30)
    assert second.returncode == 1
    assert "cannot listen" in second.stderr


def test_sigterm_ends_it_cleanly(cluster, cellshare):
    assert_still_serves(cluster)
    assert cellshare.stop() == 0


def test_sigterm_lets_a_bind_in_flight_finish(cluster, cellshare, api_proxy):
    cluster.add_nodes(node("a", 1))
    arrived, signalled = threading.Event(), threading.Event()

    def hold_the_bind(request):
        if request.method == "POST":
            arrived.set()
            signalled.wait(30)

    api_proxy.rule = hold_the_bind
    with ThreadPoolExecutor(1) as pool:
        error = pool.submit(bind, cluster, by_hand(cluster, "p", "0.5"), "a")
        assert arrived.wait(30)
        cellshare.terminate()
        signalled.set()
        assert error.result() == ""
    assert cellshare.wait_exit() == 0
    assert cluster.placed("p").gpus == [0]
