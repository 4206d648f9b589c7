"""kube-scheduler, short of CPU, evicts only where the pod would then get its GPU too."""

import pytest

from harness.api import PODS, PRIORITY_CLASSES
from harness.objects import node, pod

URGENT = {"priorityClassName": "urgent"}


@pytest.fixture(autouse=True)
def urgent_class(cluster):
    cluster.api.create(PRIORITY_CLASSES, {"metadata": {"name": "urgent"}, "value": 1000})
    yield
    cluster.api.delete(f"{PRIORITY_CLASSES}/urgent")


def names(cluster):
    return {each["metadata"]["name"] for each in cluster.api.items(PODS)}


def test_a_node_that_we_would_still_refuse_is_spared(cluster, cellshare):
    cluster.add_nodes(node("a", 1, resources={"cpu": "4"}))
    cluster.place(pod("gpu-holder", "1", spec=URGENT))
    cluster.place(pod("bystander", resources={"cpu": "3"}))
    cluster.refuse(pod("p", "0.5", resources={"cpu": "2"}, spec=URGENT), "Insufficient cpu")
    cluster.settle()

    assert cellshare.metric("verb_duration_seconds_count", verb="preempt") >= 1
    assert "nominatedNodeName" not in cluster.pod("p")["status"]
    assert names(cluster) == {"gpu-holder", "bystander", "p"}


def test_the_eviction_happens_where_it_frees_the_gpu(cluster):
    cluster.add_nodes(*(node(name, 1, resources={"cpu": "4"}) for name in "ab"))
    cluster.place(pod("gpu-holder", "1", on="a", spec=URGENT))
    cluster.place(pod("bystander", on="a", resources={"cpu": "3"}))
    # Two victims here against one on a, so kube-scheduler by itself would choose a.
    for name in ("victim-1", "victim-2"):
        cluster.place(pod(name, "0.5", on="b", resources={"cpu": "2"}))

    assert cluster.place(pod("p", "1", resources={"cpu": "4"}, spec=URGENT)).node == "b"
    assert names(cluster) == {"gpu-holder", "bystander", "p"}
