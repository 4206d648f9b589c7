"""Where single pods go, and what is written on them."""

import pytest
import yaml

from harness.api import NODES
from harness.objects import GIB, MIB, gpu_uuid, node, pod
from tests.e2e.support import NO_MEMORY, NO_SHARE, booked, by_hand, filter_nodes

PREFER_B = {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{
    "weight": 100,
    "preference": {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["b"]}]},
}]}}}


def test_the_binding_carries_the_gpu(cluster):
    cluster.add_nodes(node("a", 2, unhealthy=[0]))
    created = cluster.submit(pod("p", "0.25", gpu_limit="0.5"))
    placed = cluster.placed("p")

    assert placed.pod["metadata"]["uid"] == created["metadata"]["uid"]
    assert placed.annotations["sharedgpu/gpu_uuid"] == gpu_uuid("a", 1)
    assert placed.annotations["sharedgpu/cell_id"] == "a/2"
    record = placed.record
    assert "packing" in record.pop("score")
    assert record == {
        "version": 1, "podUid": created["metadata"]["uid"], "node": "a", "limitMilli": 500,
        "gpus": [{"index": 1, "uuid": gpu_uuid("a", 1), "shareMilli": 250, "memoryBytes": 4 * GIB}]}


def test_ten_tenths_fill_one_gpu_and_the_eleventh_waits(cluster):
    cluster.add_nodes(node("a", 1))
    for number in range(10):
        cluster.place(pod(f"p{number}", "0.1"))
    cluster.refuse(pod("eleventh", "0.1"), NO_SHARE)
    assert booked(cluster) == {("a", 0): 1000}


def test_opportunistic_pods_take_the_fullest_gpu_that_fits(cluster):
    cluster.add_nodes(node("a", 2), node("b", 2))
    cluster.place(pod("half", "0.5", on="a"))
    fullest = cluster.place(pod("most", "0.7", on="b"))
    assert cluster.place(pod("small", "0.3")).where == fullest.where
    assert cluster.place(pod("next", "0.3")).where == cluster.placed("half").where


def test_two_half_free_gpus_are_not_one_free_gpu(cluster):
    cluster.add_nodes(node("a", 2))
    cluster.place(pod("first", "0.6"))
    cluster.place(pod("second", "0.6"))
    cluster.refuse(pod("third", "0.6"), NO_SHARE)


def test_memory_is_booked_to_the_byte(cluster):
    cluster.add_nodes(node("a", 1, memory=46068 * MIB))
    cluster.refuse(pod("huge", "0.1", gpu_mem="48000Mi"), "less memory than sharedgpu/gpu_mem")
    cluster.place(pod("most", "0.1", gpu_mem="46000Mi"))
    cluster.refuse(pod("over", "0.1", gpu_mem=str(68 * MIB + 1)), NO_MEMORY)
    cluster.place(pod("rest", "0.1", gpu_mem="68Mi"))


def test_a_request_in_annotations_may_list_models(cluster):
    cluster.add_nodes(node("a", 1, "Tesla T4"), node("b", 1, "NVIDIA L4"))
    asked = {"sharedgpu/gpu_request": "500m", "sharedgpu/gpu_model": "nvidia a100|nvidia_l4"}
    cluster.place(pod("p", annotations=asked))
    assert booked(cluster) == {("b", 0): 500}
    cluster.refuse(pod("q", "0.1", gpu_model="H100"), "2 node(s) had no GPU of the model")


@pytest.mark.parametrize("keys, mistake, fix", [
    ({"request": "half"}, "sharedgpu/gpu_request", "such as 0.5 or 500m"),
    ({"request": "1.5"}, "sharedgpu/gpu_request", "write 1 or 2"),
    ({"request": "0.5", "gpu_limit": "0.2"}, "sharedgpu/gpu_limit", "between the request and 1"),
    ({"request": "0.5", "gpu_mem": "99999999999Ei"}, "sharedgpu/gpu_mem", "such as 4Gi"),
    ({"request": "0.5", "priority": "101"}, "sharedgpu/priority", "1 to 100"),
    ({"request": "0.5", "annotations": {"sharedgpu/gpu_request": "0.6"}},
     "sharedgpu/gpu_request", "remove one"),
    ({"gpu_reqest": "0.5"}, "sharedgpu/gpu_reqest", "write sharedgpu/gpu_request"),
], ids=["words", "fraction-above-1", "low-limit", "overflow", "priority", "two-values", "misspelt"])
def test_an_invalid_request_is_explained_in_the_event(cluster, cellshare, keys, mistake, fix):
    cluster.add_nodes(node("a", 2))
    assert fix in cluster.refuse(pod("p", **keys), mistake)
    assert cellshare.metric("refusals_total", reason="invalid_request") >= 1


def test_a_pod_without_gpus_is_bound_on_any_node(cluster):
    cluster.add_nodes(node("full", 1), node("plain"))
    cluster.place(pod("whole", "1"))
    for name in ("full", "plain"):
        placed = cluster.place(pod(f"on-{name}", on=name))
        assert placed.node == name
        assert not placed.annotations.get("sharedgpu/gpu_uuid")
    assert booked(cluster) == {("full", 0): 1000}


def test_kube_schedulers_own_filters_still_apply(cluster):
    cluster.add_nodes(node("a", 1, resources={"cpu": "1"}), node("b", 1))
    cluster.place(pod("bait", "0.5", on="a"))
    assert cluster.place(pod("p", "0.5", resources={"cpu": "2"})).node == "b"


def test_a_preferred_affinity_can_outweigh_packing(cluster):
    cluster.add_nodes(node("a", 1), node("b", 1, labels={"zone": "b"}))
    cluster.place(pod("bait", "0.5", on="a"))
    assert cluster.place(pod("p", "0.2", spec=PREFER_B)).node == "b"


def test_a_prefer_no_schedule_taint_can_outweigh_packing(cluster):
    cluster.add_nodes(node("a", 1, taints=[{"key": "old", "effect": "PreferNoSchedule"}]),
                      node("b", 1))
    cluster.place(pod("bait", "0.5", on="a"))
    assert cluster.place(pod("p", "0.2")).node == "b"


def test_our_score_decides_among_equally_preferred_nodes(cluster):
    cluster.add_nodes(*(node(name, 1, labels={"zone": "b"}) for name in "abcd"))
    cluster.place(pod("bait", "0.5", on="c"))
    assert {cluster.place(pod(f"p{n}", "0.1", spec=PREFER_B)).node for n in range(4)} == {"c"}


def test_filter_keeps_one_node_unless_the_pod_has_preferences(cluster, cellshare):
    cluster.add_nodes(node("empty", 1), node("half", 1), node("full", 1))
    cluster.place(pod("half", "0.5", on="half"))
    cluster.place(pod("full", "1", on="full"))
    names = ["empty", "half", "full"]
    created = by_hand(cluster, "p", "0.5")
    for _ in range(3):  # a repeat must not be refused by the pod's own hold
        assert filter_nodes(cluster, created, *names)["NodeNames"] == ["half"]

    created["spec"].update(PREFER_B)
    assert filter_nodes(cluster, created, *names)["NodeNames"] == ["empty", "half"]
    reply = cellshare.call("prioritize", {"Pod": created, "NodeNames": names})
    scores = {each["Host"]: each["Score"] for each in reply}
    assert 10 == scores["half"] > scores["empty"] > scores.get("full", 0) == 0


def test_filter_answers_a_node_list_with_a_node_list(cluster, cellshare):
    cluster.add_nodes(node("plain"), node("a", 1))
    reply = cellshare.call("filter", {"Pod": by_hand(cluster, "p", "0.5"), "NodeNames": None,
                                      "Nodes": {"items": cluster.api.items(NODES)}})
    assert [each["metadata"]["name"] for each in reply["Nodes"]["items"]] == ["a"]


@pytest.fixture
def scheduler_without_node_cache(cluster):
    usual = cluster.scheduler.config
    config = yaml.safe_load(usual)
    assert config["extenders"][0]["nodeCacheCapable"] is True
    config["extenders"][0]["nodeCacheCapable"] = False
    cluster.scheduler.config = yaml.safe_dump(config)
    cluster.scheduler.restart()
    yield
    cluster.scheduler.config = usual
    cluster.scheduler.restart()


def test_without_node_cache_capable(cluster, scheduler_without_node_cache):
    cluster.add_nodes(node("a", 1), node("b", 1, labels={"zone": "b"}))
    cluster.place(pod("bait", "0.5", on="a"))
    assert cluster.place(pod("packed", "0.2")).node == "a"
    assert cluster.place(pod("prefers", "0.2", spec=PREFER_B)).node == "b"
    cluster.place(pod("no-gpu"))
    cluster.refuse(pod("whole", "1"), f"2 node(s) had {NO_SHARE}")
    assert cluster.cellshare.metric("verb_duration_seconds_count", verb="prioritize") >= 1
