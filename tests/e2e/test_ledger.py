"""No GPU is booked past its share or memory, and what is freed is used again."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.api import PODS
from harness.objects import GIB, node, pod
from harness.wait import until
from tests.e2e.support import NO_SHARE, bind, booked, by_hand, filter_nodes, wait_decided


def test_a_burst_fills_every_gpu_and_no_more(cluster):
    cluster.add_nodes(node("a", 2), node("b", 2))
    cluster.api.create_all(PODS, (pod(f"p{n}", "0.125") for n in range(40)))
    wait_decided(cluster, bound=32)
    assert booked(cluster) == {(name, gpu): 1000 for name in "ab" for gpu in (0, 1)}


def test_a_burst_stops_at_the_memory(cluster):
    cluster.add_nodes(node("a", 2, memory=16 * GIB))
    cluster.api.create_all(PODS, (pod(f"p{n}", "0.01", gpu_mem="5Gi") for n in range(12)))
    wait_decided(cluster, bound=6)
    assert booked(cluster, "memoryBytes") == {("a", 0): 15 * GIB, ("a", 1): 15 * GIB}


@pytest.mark.parametrize("keys, fitting", [
    ({"request": "0.3"}, 3),
    ({"request": "0.01", "gpu_mem": "7Gi"}, 2),
], ids=["share", "memory"])
def test_parallel_binds_without_a_hold_are_rechecked(cluster, keys, fitting):
    cluster.add_nodes(node("a", 1, memory=16 * GIB))
    pods = [by_hand(cluster, f"p{n}", **keys) for n in range(16)]
    with ThreadPoolExecutor(len(pods)) as pool:
        errors = list(pool.map(lambda created: bind(cluster, created, "a"), pods))
    assert errors.count("") == fitting == len(cluster.placements())


def test_filter_holds_the_share_until_the_bind(cluster):
    cluster.add_nodes(node("a", 1))
    first, second = (by_hand(cluster, name, "0.6") for name in ("first", "second"))
    assert filter_nodes(cluster, first, "a")["NodeNames"] == ["a"]
    assert not filter_nodes(cluster, second, "a").get("NodeNames")
    assert NO_SHARE in bind(cluster, second, "a")
    assert bind(cluster, first, "a") == ""


def test_a_bind_for_a_replaced_pod_binds_and_books_nothing(cluster, cellshare):
    cluster.add_nodes(node("a", 1))
    old = by_hand(cluster, "p", "0.6")
    filter_nodes(cluster, old, "a")
    cluster.delete_pod("p")
    by_hand(cluster, "p", "0.6")
    assert bind(cluster, old, "a") != ""
    assert cluster.placements() == []
    cellshare.wait_metric("gpu_booked_share", 0)


def test_the_ledger_is_rebuilt_after_kill_9(cluster, cellshare):
    cluster.add_nodes(node("a", 3))
    cluster.place(pod("pair", "2"))
    single = cluster.place(pod("single", "0.6", gpu_mem="3Gi"))
    cellshare.restart()

    assert sorted(cellshare.metrics().values("cellshare_gpu_booked_share")) == [0.6, 1, 1]
    assert cellshare.metric("gpu_free_memory_bytes", gpu=single.gpus[0]) == 13 * GIB
    cluster.refuse(pod("over", "0.5"), NO_SHARE)
    assert cluster.place(pod("rest", "0.4")).where == single.where


def test_kill_9_in_the_middle_of_a_burst_overbooks_nothing(cluster, cellshare):
    cluster.add_nodes(node("a", 4), node("b", 4))
    with ThreadPoolExecutor(1) as pool:
        burst = pool.submit(cluster.api.create_all, PODS, (pod(f"p{n}", "0.1") for n in range(90)))
        until("binds to begin", lambda: cellshare.metric("binds_total", outcome="bound") > 5)
        cellshare.restart()
    burst.result()
    wait_decided(cluster, bound=80)
    assert booked(cluster) == {(name, gpu): 1000 for name in "ab" for gpu in range(4)}


# kube-scheduler's own fallback is five minutes, far beyond the patience of `placed`.
@pytest.mark.parametrize("ending", ["Succeeded", "Failed", "deleted"])
def test_an_ended_pod_frees_its_share_for_a_waiting_one(cluster, ending):
    cluster.add_nodes(node("a", 1))
    cluster.place(pod("first", "0.7"))
    cluster.refuse(pod("second", "0.7"), NO_SHARE)
    if ending == "deleted":
        cluster.delete_pod("first")
    else:
        cluster.set_phase("first", ending)
    assert cluster.placed("second").where == ("a", [0])


def test_a_terminating_pod_keeps_its_share(cluster):
    cluster.add_nodes(node("a", 1))
    cluster.place(pod("slow", "0.7"))
    cluster.api.call("DELETE", f"{PODS}/slow", {"gracePeriodSeconds": 600})
    cluster.settle()
    cluster.refuse(pod("next", "0.7"), NO_SHARE)


def test_a_pod_that_waited_through_a_restart_is_still_retried(cluster, cellshare):
    cluster.add_nodes(node("a", 1, unhealthy=[0]))
    cluster.refuse(pod("p", "0.5"), "too few healthy GPUs")
    cellshare.restart()
    cluster.annotate_node("a", node("a", 1)["metadata"]["annotations"])
    assert cluster.placed("p").where == ("a", [0])


def test_a_copied_record_books_nothing_and_is_replaced(cluster, cellshare):
    cluster.add_nodes(node("a", 2))
    original = cluster.place(pod("original", "0.6"))
    copy = cluster.place(pod("copy", "0.6", annotations=original.annotations))
    assert copy.gpus != original.gpus
    assert copy.record["podUid"] == copy.pod["metadata"]["uid"]

    # This one goes around the scheduler, and asks for nothing.
    cluster.submit(pod("bypass", annotations=original.annotations, spec={"nodeName": "a"}))
    cluster.settle()
    assert cellshare.metrics().values("cellshare_gpu_booked_share") == [0.6, 0.6]


def test_a_pod_without_gpus_does_not_keep_a_copied_uuid(cluster):
    cluster.add_nodes(node("a", 1))
    original = cluster.place(pod("original", "0.6"))
    copy = cluster.place(pod("copy", annotations=original.annotations))
    assert not copy.annotations.get("sharedgpu/gpu_uuid")


def test_a_running_pod_keeps_its_share_when_its_record_is_removed(cluster):
    cluster.add_nodes(node("a", 1))
    cluster.place(pod("p", "0.7"))
    cluster.api.patch(f"{PODS}/p", {"metadata": {"annotations": None}})
    cluster.settle()
    cluster.refuse(pod("next", "0.7"), NO_SHARE)
