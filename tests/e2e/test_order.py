"""Who gets capacity as it is freed."""

import itertools
import time

import pytest

from harness.objects import node, pod
from harness.wait import PATIENCE, until
from tests.e2e.rules import KEPT, Pods, gang, name_of, next_second, rank
from tests.e2e.support import NO_SHARE

SOON_KEPT = "scheduler: {queue: {reserveAfter: 1s}}"


@pytest.fixture
def pods(cluster):
    return Pods(cluster)


def test_kubernetes_priority_comes_first_then_ours_then_age(cluster, cellshare, pods):
    cluster.add_nodes(node("a", 1))
    pods.place(pod("holder", "1", spec=rank(cluster, 100)))
    pods.refuse(pod("older", "1"), words=NO_SHARE)
    next_second()
    for body in (pod("newer", "1"), pod("ours-10", "1", priority="10"),
                 pod("ours-90", "1", priority="90"), pod("theirs", "1", spec=rank(cluster, 10))):
        pods.refuse(body)
    cellshare.wait_metric("waiting_pods", 5)

    order = ["holder"]
    while len(order) < 6:
        pods.delete(order[-1])
        order += until("the next pod to be bound", pods.bound, detail=pods.summary)
    assert order == ["holder", "theirs", "ours-90", "ours-10", "older", "newer"]
    cellshare.wait_metric("waiting_pods", 0)


def test_a_new_pod_does_not_take_what_was_freed_for_a_waiting_one(cluster, cellshare, pods):
    cluster.add_nodes(node("a", 1))
    pods.place(pod("holder", "1"))
    pods.refuse(pod("waiting", "1"), words=NO_SHARE)
    next_second()
    cluster.scheduler.pause()  # it will come to the new pod first, with the GPU free by then
    try:
        pods.submit(pod("new", "1"))
        pods.delete("holder")
        cellshare.wait_metric("gpu_booked_share", 0)
    finally:
        cluster.scheduler.resume()
    assert until("a pod to be bound", pods.bound, detail=pods.summary) == {"waiting"}


def test_room_that_the_first_in_line_cannot_use_goes_to_the_next(cluster, pods):
    cluster.add_nodes(node("a", 1))
    pods.place(pod("stays", "0.5"), pod("ends", "0.5"))
    pods.refuse(pod("large", "1", priority="90"))
    pods.refuse(pod("small", "0.5"))
    pods.delete("ends")
    pods.wait_bound("stays", "small")


@pytest.mark.parametrize("large", [[pod("large", "2")], gang("large", 2)], ids=["pod", "gang"])
def test_a_stream_of_small_pods_does_not_starve_a_large_one(cluster, cellshare, serve, pods, large):
    serve(config=SOON_KEPT)
    cluster.add_nodes(node("a", 2))
    names = (f"small-{number}" for number in itertools.count())
    running = [next(names) for _ in range(4)]
    pods.place(*(pod(name, "0.5") for name in running))
    pods.refuse(*large)
    next_second()

    # A pod ends only once the last gap has been offered to a new one.
    deadline = time.monotonic() + PATIENCE
    while len(running) > 1:
        assert time.monotonic() < deadline, "small pods still fill the gaps"
        pods.delete(running.pop(0))
        cellshare.wait_metric("gpu_booked_share", len(running) / 2)
        name = next(names)
        pods.submit(pod(name, "0.5"))
        until(f"{name} to be bound or held back",
              lambda: name in pods.bound() or pods.was_refused(name, KEPT), detail=pods.summary)
        if name in pods.bound():
            running.append(name)
        else:
            pods.delete(name)
    pods.refuse(pod("last", "0.5"), words=KEPT)
    pods.delete(*running)
    pods.wait_bound(*map(name_of, large))


def test_nothing_is_kept_for_pods_that_could_never_run(cluster, serve, pods):
    serve(config=SOON_KEPT)
    cluster.add_nodes(node("a", 2))
    pods.place(pod("holder", "1"))
    for hopeless in ([pod("too-large", "4")], [pod("elsewhere", "2", on="nowhere")],
                     gang("crowd", 3), gang("incomplete", 2)[:1]):
        pods.refuse(*hopeless)
    time.sleep(2)  # past reserveAfter
    pods.submit(pod("small", "1"))
    pods.wait_bound("holder", "small")


def test_what_was_kept_for_a_pod_is_let_go_with_it(cluster, serve, pods):
    serve(config=SOON_KEPT)
    cluster.add_nodes(node("a", 2))
    pods.place(pod("holder", "1"))
    pods.refuse(pod("large", "2"))
    next_second()
    pods.submit(pod("small", "1"))

    def held_back():
        if "small" in pods.bound():
            pods.delete("small")
            pods.submit(pod("small", "1"))
        return pods.was_refused("small", KEPT)

    until("the free GPU to be kept", held_back, detail=pods.summary)
    pods.delete("large")
    pods.wait_bound("holder", "small")
