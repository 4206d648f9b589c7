"""Who shares a GPU: affinity, anti-affinity and exclusion."""

import pytest

from harness.objects import node, pod
from tests.e2e.rules import KEPT_APART, Pods, namespace


@pytest.fixture
def pods(cluster):
    return Pods(cluster)


def gpus_used(placements):
    return {(each.node, *each.gpus) for each in placements}


def test_affinity_brings_pods_onto_one_gpu_or_makes_them_wait(cluster, cellshare, pods):
    cluster.add_nodes(node("a", 1), node("b", 2))
    pods.place(pod("bait", "0.7", on="a"))  # where packing would put 0.3
    first = pods.place(pod("first", "0.4", on="b", affinity="x"))
    cellshare.restart()
    assert gpus_used(pods.place(pod("second", "0.3", affinity="x"))) == gpus_used(first)
    pods.refuse(pod("third", "0.4", affinity="x"))
    pods.delete("second")
    assert gpus_used(pods.placed("third")) == gpus_used(first)


def test_a_burst_with_one_affinity_lands_on_one_gpu(cluster, pods):
    cluster.add_nodes(node("a", 2), node("b", 2))
    pods.place(pod("bait", "0.8", on="a"))
    pods.place(pod("first", "0.2", on="b", affinity="y"))
    names = [f"p-{number}" for number in range(4)]
    cluster.api.create_all(pods.path, [pod(name, "0.2", affinity="y") for name in names])
    assert len(gpus_used(pods.placed("first", *names))) == 1


def test_anti_affinity_spreads_pods_over_gpus_or_makes_them_wait(cluster, pods):
    cluster.add_nodes(node("a", 3))
    placed = pods.place(*(pod(f"p-{number}", "0.1", anti_affinity="x") for number in range(3)))
    assert len(gpus_used(placed)) == 3
    pods.refuse(pod("fourth", "0.1", anti_affinity="x"), words=KEPT_APART)
    pods.place(pod("other-value", "0.1", anti_affinity="y"), pod("no-value", "0.1"))
    pods.delete("p-1")
    assert gpus_used(pods.placed("fourth")) == gpus_used(placed[1:2])


def test_exclusion_admits_only_the_same_value(cluster, cellshare, pods):
    cluster.add_nodes(node("a", 1))
    pods.place(pod("first", "0.1", exclusion="x"), pod("second", "0.1", exclusion="x"))
    cellshare.restart()
    pods.refuse(pod("other-value", "0.1", exclusion="y"), words=KEPT_APART)
    pods.delete("other-value")
    pods.refuse(pod("no-value", "0.1"), words=KEPT_APART)
    pods.delete("first", "second")
    pods.wait_bound("no-value")
    pods.refuse(pod("late", "0.1", exclusion="x"), words=KEPT_APART)


def test_a_value_means_nothing_in_another_namespace(cluster, pods):
    cluster.add_nodes(node("a", 1), node("b", 1), node("c", 1))
    pods.place(pod("near", "0.1", on="a", affinity="x"),
               pod("apart", "0.1", on="b", anti_affinity="x"),
               pod("alone", "0.1", on="c", exclusion="x"))
    with namespace(cluster, "other") as others:
        others.place(pod("near", "0.1", on="b", affinity="x"),
                     pod("apart", "0.1", on="b", anti_affinity="x"))
        others.refuse(pod("alone", "0.1", on="c", exclusion="x"), words=KEPT_APART)
