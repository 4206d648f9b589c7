"""A gang's minimum is placed together, and close together, or not at all."""

import pytest

from harness.objects import node, pod
from harness.wait import until
from tests.e2e.rules import (
    GROUP_STATE, NO_POD_GROUP, NO_ROOM, TOO_FEW, Pods, custom_type, gang, name_of, namespace,
    nodes_of, stays)

RACKS = """
cellTypes:
  SERVER: {childCellType: Tesla T4, childCellNumber: 2, isNodeLevel: true}
  RACK: {childCellType: SERVER, childCellNumber: 2}
  ROOM: {childCellType: RACK, childCellNumber: 2}
cells:
- cellType: ROOM
  cellId: room
  cellChildren:
  - {cellId: a, cellChildren: [{cellId: a1}, {cellId: a2}]}
  - {cellId: b, cellChildren: [{cellId: b1}, {cellId: b2}]}
"""
IMPATIENT = "scheduler: {gangTimeout: 1s}"


@pytest.fixture
def pods(cluster):
    return Pods(cluster)


@pytest.fixture
def racks(cluster, serve, pods):
    """Makes two racks of two servers, and books what is given on each, as the pod on-SERVER."""
    def build(**booked):
        serve(config=RACKS)
        cluster.add_nodes(*(node(name, 2) for name in ("a1", "a2", "b1", "b2")))
        pods.place(*(pod(f"on-{name}", share, on=name) for name, share in booked.items()))

    return build


@pytest.fixture
def create_pod_group(cluster):
    with custom_type(cluster, "scheduling.x-k8s.io/v1alpha1", "PodGroup") as create:
        yield create


def wait_started(pods, *names):
    until(f"{names} to be marked started",
          lambda: all(pods.note(name, GROUP_STATE) == "started" for name in names))


def crash_while_binding(cellshare, pods, bound, unbound):
    """Turns a started gang into what a crash between two of its Bindings leaves."""
    wait_started(pods, *bound)
    cellshare.kill()
    pods.delete(unbound)
    for name in bound:
        pods.api.patch(f"{pods.path}/{name}",
                       {"metadata": {"annotations": {GROUP_STATE: "starting"}}})


@pytest.mark.parametrize("keys", [
    {"group_name": "g", "group_headcount": "9", "min_available": "3"},
    {"pod_group_name": "g", "group_headcount": "3"},
    {"group_name": "g", "group_headcount": "5", "group_threshold": "0.5"},
], ids=["min_available", "headcount", "threshold"])
def test_members_wait_for_the_minimum(cluster, pods, keys):
    cluster.add_nodes(node("a", 2), node("b", 2))
    for name in ("first", "second"):
        pods.refuse(pod(name, "1", **keys), words=TOO_FEW)
    assert pods.bound() == set()
    pods.submit(pod("third", "1", **keys))
    pods.wait_bound("first", "second", "third")
    wait_started(pods, "first", "second", "third")


def test_a_gang_without_room_takes_none_until_there_is_enough(cluster, pods):
    cluster.add_nodes(node("a", 2))
    pods.refuse(*gang("g", 3), words=NO_ROOM)
    pods.place(pod("lone", "2"))
    assert pods.bound() == {"lone"}
    cluster.add_nodes(node("b", 3))
    assert nodes_of(pods.placed("g-0", "g-1", "g-2")) == ["b"] * 3


def test_one_name_in_two_namespaces_is_two_gangs(cluster, pods):
    cluster.add_nodes(node("a", 4))
    first, second = gang("g", 2)
    with namespace(cluster, "other") as others:
        others.refuse(first, words=TOO_FEW)
        pods.refuse(second, words=TOO_FEW)
        pods.place(first)
        pods.wait_bound("g-0", "g-1")
        stays(others.bound, set())


def test_a_pod_group_gives_the_minimum(cluster, pods, create_pod_group):
    """The type is installed while cellshare runs."""
    def member(group, number):
        return pod(f"{group}-{number}", "1", labels={"scheduling.x-k8s.io/pod-group": group})

    cluster.add_nodes(node("a", 5))
    for number in range(2):
        pods.refuse(member("pair", number), words=NO_POD_GROUP)
    for name, minimum in (("trio", 3), ("pair", 2)):
        create_pod_group(name, minMember=minimum)
    pods.wait_bound("pair-0", "pair-1")

    for number in range(2):
        pods.refuse(member("trio", number), words=TOO_FEW)
    assert pods.bound() == {"pair-0", "pair-1"}
    pods.submit(member("trio", 2))
    pods.placed("trio-0", "trio-1", "trio-2")


@pytest.mark.parametrize("size, expected", [(2, ["b2", "b2"]), (3, ["b1", "b2", "b2"])],
                         ids=["node", "rack"])
def test_members_take_the_smallest_cell_that_holds_them(racks, pods, size, expected):
    racks(a1="1", a2="1", b1="1")  # packing alone would fill these three first
    assert nodes_of(pods.place(*gang("g", size))) == expected


def test_a_gang_spans_racks_if_it_must(racks, pods):
    racks(a1="1", a2="1", b1="1", b2="2")
    assert nodes_of(pods.place(*gang("g", 3))) == ["a1", "a2", "b1"]


@pytest.mark.parametrize("level, expected", [("rack", ["b1", "b2", "b2"]), ("node", ["b2", "b2"])])
def test_a_required_level_is_waited_for(racks, pods, level, expected):
    racks(a1="1", a2="1", b1="1", b2="2")
    members = gang("g", len(expected), group_level=level)
    pods.refuse(*members, words=NO_ROOM)
    assert pods.bound() == {"on-a1", "on-a2", "on-b1", "on-b2"}
    pods.delete("on-b2")
    assert nodes_of(pods.placed(*map(name_of, members))) == expected


def test_members_that_need_different_nodes_get_them(cluster, pods):
    cluster.add_nodes(node("a", 2), node("b", 2), node("c", 2))
    members = [pod(f"to-{name}", "1", on=name, group_name="g", min_available="2") for name in "bc"]
    assert nodes_of(pods.place(*members)) == ["b", "c"]


def test_competing_gangs_run_one_after_the_other(cluster, pods):
    cluster.add_nodes(node("a", 2), node("b", 2))
    cluster.scheduler.pause()  # so that it meets both gangs complete, with their members mixed
    try:
        pods.submit(*(member for pair in zip(gang("x", 3), gang("y", 3)) for member in pair))
    finally:
        cluster.scheduler.resume()
    gangs = [{f"{name}-{number}" for number in range(3)} for name in "xy"]
    until("one gang to be bound", lambda: pods.bound() in gangs, detail=pods.summary)
    winner = pods.bound()
    gangs.remove(winner)
    stays(pods.bound, winner)
    pods.delete(*winner)
    pods.wait_bound(*gangs[0])


def test_a_gang_that_cannot_start_lets_go_at_its_timeout(cluster, serve, pods):
    serve(config=IMPATIENT)
    cluster.add_nodes(node("a", 2))
    keys = {"group_name": "g", "min_available": "2"}
    # kube-scheduler refuses this one by itself, so cellshare never sees it in filter.
    pods.refuse(pod("stuck", "1", on="nowhere", **keys))
    pods.submit(pod("eager", "1", **keys), pod("lone", "2"))
    pods.wait_bound("lone")


def test_further_members_and_replacements_join_near_the_rest(racks, pods):
    racks(a1="500m", a2="500m")  # where packing would put a half
    keys = {"group_name": "g", "min_available": "2"}
    pods.place(pod("first", "1", on="b2", **keys), pod("second", "1", on="b2", **keys))
    wait_started(pods, "first", "second")
    assert nodes_of(pods.place(pod("further", "0.5", **keys))) == ["b1"]
    pods.delete("further", "second")
    until("the GPU to be free", lambda: pods.bound() == {"on-a1", "on-a2", "first"})
    assert nodes_of(pods.place(pod("replacement", "0.5", **keys)))[0] in ("b1", "b2")


def test_members_without_a_gpu_count_and_wait(cluster, pods):
    cluster.add_nodes(node("a", 1))
    keys = {"group_name": "g", "min_available": "3"}
    pods.refuse(pod("launcher", **keys), words=TOO_FEW)
    pods.refuse(pod("worker", "1", **keys), words=TOO_FEW)
    assert pods.bound() == set()
    pods.submit(pod("logger", **keys))
    placed = pods.placed("launcher", "worker", "logger")
    assert [each.gpus for each in placed] == [[], [0], []]


def test_a_gang_left_half_bound_is_completed(cluster, cellshare, pods):
    cluster.add_nodes(node("a", 3))
    members = gang("g", 3)
    pods.place(*members)
    crash_while_binding(cellshare, pods, ["g-0", "g-1"], "g-2")
    pods.submit(members[2])
    cellshare.start()
    pods.wait_bound("g-0", "g-1", "g-2")
    wait_started(pods, "g-0", "g-1", "g-2")


def test_a_gang_left_half_bound_is_evicted_but_one_that_shrank_is_not(
        cluster, cellshare, serve, pods):
    cluster.add_nodes(node("a", 5))
    pods.place(*gang("shrunk", 2))
    pods.place(*gang("half", 3))
    wait_started(pods, "shrunk-0", "shrunk-1")
    crash_while_binding(cellshare, pods, ["half-0", "half-1"], "half-2")
    pods.delete("shrunk-1")
    serve(config=IMPATIENT)
    pods.wait_bound("shrunk-0")
    for name in ("half-0", "half-1"):
        pods.wait_event(name, "GangEvicted")
    cellshare.wait_metric("evictions_total", 2, reason="gang")
    stays(pods.alive, {"shrunk-0"})
