"""The ledger follows the cluster through faults between cellshare and the API server."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.api import NODES
from harness.objects import node, pod
from harness.proxy import Answer, LoseReply, LoseRequest
from harness.wait import until
from tests.e2e.support import NO_SHARE, bind, booked, by_hand, filter_nodes

GONE = {"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410,
        "message": "too old resource version"}
THROTTLED = Answer(429, {"kind": "Status", "code": 429, "message": "too many requests"},
                   {"Retry-After": "1"})


def once(fault, matches):
    """A rule that gives the fault to the first matching request for each path."""
    seen = set()

    def rule(request):
        if not matches(request) or request.path in seen:
            return None
        seen.add(request.path)
        return fault

    return rule


def is_bind(request):
    return request.method == "POST" and "binding" in request.path


def lists(proxy):
    return [each for each in proxy.requests if each.path == "/api/v1/pods" and not each.is_watch]


def cut_watches(cluster, proxy):
    proxy.rule = lambda request: LoseRequest() if request.is_watch else None
    proxy.drop_watches()
    cluster.cellshare.wait_metric("watch_connected", 0)


def test_a_dropped_watch_resumes_where_it_was(cluster, cellshare, api_proxy):
    cluster.add_nodes(node("a", 1))
    cluster.place(pod("first", "0.7"))
    cut_watches(cluster, api_proxy)
    cluster.delete_pod("first")
    api_proxy.rule = lambda request: None

    assert cluster.place(pod("second", "0.7")).node == "a"
    cellshare.wait_metric("watch_connected", 2)
    assert len(lists(api_proxy)) == 1


@pytest.mark.parametrize("gone", [
    Answer(410, GONE),
    Answer(200, {"type": "ERROR", "object": GONE}),
], ids=["status", "event"])
def test_after_410_a_relist_removes_what_was_deleted(cluster, cellshare, api_proxy, gone):
    cluster.add_nodes(node("a", 2), node("b", 1))
    cluster.place(pod("stays", "0.6", on="a"))
    cluster.place(pod("goes", "0.7", on="a"))
    cluster.settle()
    cut_watches(cluster, api_proxy)
    cluster.delete_pod("goes")
    by_hand(cluster, "goes", "0.7")  # the same name, but another pod
    cluster.api.delete(f"{NODES}/b")
    api_proxy.rule = once(gone, lambda request: request.is_watch)

    cellshare.wait_metric("gpu_booked_share", 0.6, node="a")
    cellshare.wait_metric("gpu_booked_share", None, node="b")
    assert len(lists(api_proxy)) == 2


def test_429_on_every_kind_of_call_only_delays(cluster, cellshare, api_proxy):
    cluster.add_nodes(node("a", 1))
    api_proxy.rule = once(THROTTLED, lambda request: True)
    cellshare.restart()
    cluster.place(pod("p", "0.7"))
    cellshare.wait_metric("gpu_booked_share", 0.7)


def test_not_ready_and_placing_nothing_until_the_pods_are_listed(cluster, cellshare, api_proxy):
    cluster.add_nodes(node("a", 1))
    cluster.place(pod("first", "0.7"))
    second = by_hand(cluster, "second", "0.7")
    api_proxy.rule = lambda request: Answer(503) if request.path == "/api/v1/pods" else None
    cellshare.restart(wait=False)
    until("cellshare to listen", cellshare.alive)
    cellshare.wait_metric("watch_connected", 1, resource="nodes")

    for url in (cellshare.url, cellshare.status_url):
        assert cellshare.session.get(f"{url}/readyz").status_code == 503
    assert cellshare.metric("ready") == 0
    meta = second["metadata"]
    for verb, body in (("filter", {"Pod": second, "NodeNames": ["a"]}),
                       ("bind", {"PodName": "second", "PodNamespace": "default",
                                 "PodUID": meta["uid"], "Node": "a"})):
        reply = cellshare.session.post(f"{cellshare.url}/{verb}", json=body)
        assert reply.status_code == 503 or reply.json()["Error"]

    api_proxy.rule = lambda request: None
    cellshare.wait_ready()
    assert cellshare.metric("gpu_booked_share") == 0.7
    assert booked(cluster) == {("a", 0): 700}


def test_a_bind_whose_reply_is_lost_stays_booked(cluster, api_proxy):
    cluster.add_nodes(node("a", 1))
    first, second = (by_hand(cluster, name, "0.7") for name in ("first", "second"))
    cut_watches(cluster, api_proxy)

    def keep_in_the_dark(request):  # neither the watch nor a read tells that the bind landed
        if is_bind(request):
            return LoseReply()
        return LoseRequest() if request.is_watch or request.path.endswith("/first") else None

    api_proxy.rule = keep_in_the_dark
    filter_nodes(cluster, first, "a")
    with ThreadPoolExecutor(1) as pool:
        error = pool.submit(bind, cluster, first, "a")
        cluster.cellshare.wait_log("cannot yet tell", "first")
        refusal = bind(cluster, second, "a")
        api_proxy.rule = lambda request: None
    assert NO_SHARE in refusal
    assert error.result() == ""
    assert booked(cluster) == {("a", 0): 700}
    cluster.settle()
    assert cluster.cellshare.metric("gpu_booked_share") == 0.7


@pytest.mark.parametrize("fault", [LoseReply(), LoseRequest(), Answer(500)],
                         ids=["reply-lost", "request-lost", "server-error"])
def test_a_pod_is_booked_once_after_a_troubled_bind(cluster, cellshare, api_proxy, fault):
    cluster.add_nodes(node("a", 1))
    api_proxy.rule = once(fault, is_bind)
    cluster.place(pod("p", "0.7"))
    api_proxy.rule = lambda request: None
    cluster.place(pod("rest", "0.3"))
    cellshare.wait_metric("gpu_booked_share", 1)


def test_a_refused_bind_releases_its_hold(cluster, cellshare, api_proxy):
    cluster.add_nodes(node("a", 1))
    denied = Answer(403, {"kind": "Status", "code": 403, "message": "denied by policy"})
    api_proxy.rule = lambda request: denied if is_bind(request) else None
    assert "denied by policy" in bind(cluster, by_hand(cluster, "p", "0.7"), "a")
    cellshare.wait_metric("gpu_booked_share", 0)
    assert cellshare.metric("binds_total", outcome="failed") == 1


def test_an_api_server_restart_is_survived(cluster, cellshare):
    cluster.add_nodes(node("a", 1))
    cluster.place(pod("first", "0.7"))
    cluster.apiserver.restart()
    cluster.scheduler.restart()  # its own backoff would only make the test longer

    cluster.refuse(pod("second", "0.7"), NO_SHARE)
    cluster.delete_pod("first")
    assert cluster.placed("second").node == "a"
    cellshare.wait_metric("watch_connected", 2)
