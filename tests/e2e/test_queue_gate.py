"""A long queue waits behind a scheduling gate, where kube-scheduler spends nothing on it."""

import pytest

from harness.admission import disable_admission, dry_run, enable_admission
from harness.objects import node, pod
from harness.wait import until
from tests.e2e.rules import Pods, gang, name_of, next_second, rank, stays

GATE = "sharedgpu/queue"


@pytest.fixture(scope="module")
def flags(control_plane):
    control_plane.cellshare.flags = ["--no-slot"]
    enable_admission(control_plane)
    yield control_plane.cellshare.flags
    disable_admission(control_plane)


@pytest.fixture
def pods(flags, cluster, serve):
    """A quarter of the only GPU is free, and one more waiting pod will close the gate."""
    serve(*flags, config="scheduler: {queue: {gateAfter: 2}}")
    cluster.add_nodes(node("a", 1))
    pods = Pods(cluster)
    pods.place(pod("holder", "0.75", spec=rank(cluster, 10)))
    pods.refuse(pod("too-large-1", "8"))
    return pods


@pytest.fixture
def queue(pods, cellshare):
    pods.refuse(pod("too-large-2", "8"))
    cellshare.wait_metric("waiting_pods", 2)
    return pods


def gates(body):
    return [gate["name"] for gate in body["spec"].get("schedulingGates", [])]


def gated(pods):
    return {name_of(each) for each in pods.api.items(pods.path) if GATE in gates(each)}


def test_the_gate_closes_once_enough_pods_wait_and_opens_again(cluster, cellshare, pods):
    cellshare.wait_metric("waiting_pods", 1)
    assert gates(dry_run(cluster, pod("p", "1"))) == []
    pods.refuse(pod("too-large-2", "8"))
    cellshare.wait_metric("waiting_pods", 2)
    assert gates(dry_run(cluster, pod("p", "1"))) == [GATE]
    assert gates(dry_run(cluster, pod("no-gpu", priority="10"))) == []
    pods.delete("too-large-1")
    # The gate also counts the unplaced pods in the watch, so the metric does not tell when.
    until("the gate to open", lambda: gates(dry_run(cluster, pod("p", "1"))) == [], 90)


def test_the_gate_can_be_turned_off(cluster, cellshare, serve, flags, queue):
    serve(*flags, config="scheduler: {queue: {gateAfter: 0}}")
    queue.refuse(pod("p", "1"))
    assert gates(dry_run(cluster, pod("q", "1"))) == []


def test_parked_pods_are_told_why_and_released_in_order(cluster, cellshare, queue):
    queue.submit(pod("older", "1"))
    next_second()
    queue.submit(pod("newer", "1"), pod("ours", "1", priority="50"),
                 pod("theirs", "1", spec=rank(cluster, 5)))
    order = ["theirs", "ours", "older", "newer"]
    for name in order:
        assert "wait" in queue.wait_event(name, "Queued").lower()
        assert queue.events(name, "FailedScheduling") == []
    assert gated(queue) == set(order)

    running = "holder"
    while order:
        if len(order) == 2:
            cellshare.restart()  # the queue is in the pods, not in its memory
        queue.delete(running)
        running = order.pop(0)
        assert until("the next pod to be bound", queue.bound, detail=queue.summary) == {running}
        assert gated(queue) == set(order)


def test_a_pod_that_fits_passes_those_that_do_not(queue):
    queue.submit(pod("parked", "1"))
    queue.place(pod("small", "0.25"))
    assert gated(queue) == {"parked"}


def test_another_controllers_gate_is_left_in_place(queue):
    theirs = {"schedulingGates": [{"name": "example.com/approval"}]}
    queue.submit(pod("p", "0.25", spec=theirs))
    queue.place(pod("q", "0.25"))  # nor is room kept for a pod that can't be scheduled
    queue.delete("q")
    stays(lambda: "example.com/approval" in gates(queue.get("p")), True)
    ours = [{"name": name} for name in gates(queue.get("p")) if name == GATE]
    queue.api.patch(f"{queue.path}/p", {"spec": {"schedulingGates": ours}})
    queue.placed("p")


def test_a_released_pod_that_kube_scheduler_refuses_does_not_block_the_rest(queue):
    queue.submit(pod("picky", "1", priority="50", resources={"cpu": "1000"}), pod("next", "1"))
    queue.wait_event("next", "Queued")
    queue.delete("holder")
    queue.wait_bound("next")


def test_a_parked_gang_is_released_when_all_of_it_fits(queue):
    queue.submit(*gang("g", 3, "0.25"))
    queue.wait_event("g-2", "Queued")
    stays(lambda: gated(queue), {"g-0", "g-1", "g-2"})
    queue.delete("holder")
    queue.wait_bound("g-0", "g-1", "g-2")


def test_the_gate_does_not_keep_a_pod_from_preempting(cluster, queue):
    queue.submit(pod("urgent", "1", spec=rank(cluster, 100)))
    queue.wait_bound("urgent")
    queue.wait_event("holder", "Preempted")
