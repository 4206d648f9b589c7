"""What a listener takes from its clients, and a client from its server."""

import contextlib
import resource
import select
import socket

import pytest

from harness.loopback import HOST
from harness.wait import until
from tests.e2e.commands import command
from tests.e2e.stand_ins import listening

MIB = 1 << 20


def still_open(connections):
    poll = select.poll()
    for each in connections:
        poll.register(each, select.POLLIN)
    return len(connections) - len(poll.poll(0))


@pytest.mark.parametrize("count, sent, kept", [
    (1100, b"", 512),
    (800, b"POST /metrics HTTP/1.1\r\nContent-Length: %d\r\n\r\nunfinished" % MIB, 64),
], ids=["idle", "unfinished"])
def test_a_crowd_is_bounded_and_the_probe_answers(cellshare, count, sent, kept):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as stack:
        crowd = []
        for _ in range(count):
            crowd.append(stack.enter_context(
                socket.create_connection((HOST, cellshare.status_port), timeout=30)))
            crowd[-1].sendall(sent)
        until("the stalest to be dropped", lambda: 0 < still_open(crowd) <= kept,
              detail=lambda: still_open(crowd))
        assert cellshare.session.get(f"{cellshare.status_url}/healthz", timeout=30).ok
        assert cellshare.metric("config_valid") == 1


@pytest.mark.parametrize("start, piece, words", [
    (b"200 OK\r\nX: ", b"x", "header is over the limit of 64 KiB"),
    (b"200 OK\r\n", b"X: y\r\n", "header is over the limit of 64 KiB"),
    (b"200 OK\r\n\r\n", b" ", "reply is over the limit of 64 MiB"),
    (b"500 Oops\r\n\r\n", b" ", "reply is over the limit of 1 MiB"),
], ids=["header-line", "header-lines", "body", "error"])
def test_an_endless_reply_is_cut_off(control_plane, start, piece, words):
    def talk(client):
        client.recv(4096)
        client.sendall(b"HTTP/1.1 " + start)
        for _ in range(100):
            client.sendall(piece * MIB)

    with listening(talk) as port:
        done = command(control_plane, "report", "--prometheus", f"http://{HOST}:{port}", status=1)
    assert words in done.stderr
