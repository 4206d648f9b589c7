"""Placeholders for an autoscaler, judged by the real kube-scheduler, whose filters those run."""

import pytest

from harness.api import PODS
from harness.objects import node, offering, pod
from harness.wait import until
from tests.e2e.commands import as_json
from tests.e2e.rules import job, name_of, server, stays
from tests.install.support import define_kind

PLACEHOLDER = "cellshare.sharedgpu/placeholder"
PASSED = "would hold this placeholder"
TAINT = {"key": "pool", "value": "gpu", "effect": "NoSchedule"}
TOLERANT = {"tolerations": [{"key": "pool", "operator": "Exists"}]}


@pytest.fixture
def scaling(workloads, admission_flags, serve):
    serve(*admission_flags, "--autoscaling=default")
    return workloads


def placeholders(cluster, count):
    def found():
        return cluster.api.items(PODS, labelSelector=PLACEHOLDER)

    until(f"{count} placeholders", lambda: len(found()) == count, detail=found)
    return found()


def asks(placeholder):
    return placeholder["spec"]["containers"][0]["resources"]["requests"]


def booting(name, gpus):
    """As an autoscaler expects it: with the vendor's resource, and no agent yet."""
    return node(name, labels={"pool": "gpu"}, resources={"nvidia.com/gpu": str(gpus)},
                taints=[TAINT])


def join(cluster, name, gpus):
    ready = offering(server(name, gpus))
    cluster.annotate_node(name, ready["metadata"]["annotations"])
    cluster.api.patch(f"/api/v1/nodes/{name}/status", {"status": ready["status"]})


def test_placeholders_fit_only_a_new_node_which_the_waiting_pods_then_take(cluster, scaling):
    cluster.add_nodes(offering(server("present", 2, pool="gpu")))
    scaling.place(pod("one", "0.6"), pod("other", "0.6"))
    half = pod("half", "0.5", spec={**TOLERANT, "nodeSelector": {"pool": "gpu"}})
    half["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1"}}
    scaling.start(job(half, 4))
    scaling.refuse(pod("huge", gpu_mem="99Gi"))
    until("two pods to a GPU", lambda: [asks(each)["cpu"] for each in cluster.api.items(
        PODS, labelSelector=PLACEHOLDER)] == ["2", "2"])
    first, second = placeholders(cluster, 2)
    assert asks(first)["nvidia.com/gpu"] == asks(second)["nvidia.com/gpu"] == "1"
    assert PASSED not in cluster.refused(name_of(first), "node affinity")
    assert len(as_json(cluster, "status")["waiting"]) == 5

    cluster.add_nodes(booting("new", 2))
    cluster.refused(name_of(first), f"1 node(s) {PASSED}")
    stays(lambda: [(name_of(each), each["spec"].get("nodeName"))
                   for each in placeholders(cluster, 2)],
          [(name_of(first), None), (name_of(second), None)], 2)
    join(cluster, "new", 2)
    assert [each.node for each in scaling.running("half", 4)] == ["new"] * 4
    placeholders(cluster, 0)


def test_a_gang_asks_from_zero_and_the_placeholders_go_with_cellshare(cluster, scaling):
    scaling.start(job(pod("train", "4", gang="true", spec=TOLERANT), 3))
    assert [asks(each)["nvidia.com/gpu"] for each in placeholders(cluster, 3)] == ["4"] * 3
    cluster.add_nodes(booting("first", 4))
    join(cluster, "first", 4)
    for each in placeholders(cluster, 2):
        assert PASSED not in cluster.refused(name_of(each), "node affinity")
    assert cluster.cellshare.stop() == 0
    placeholders(cluster, 0)


def test_for_karpenter_they_shun_the_present_agents_and_name_no_host(cluster, scaling, request):
    define_kind(cluster, "karpenter.sh", "v1", "NodePool")
    request.addfinalizer(lambda: cluster.api.delete(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodepools.karpenter.sh"))
    cluster.cellshare.restart()

    def start_agent(on):
        cluster.submit(pod(f"agent-{on}", spec={"nodeName": on}, labels={
            "app.kubernetes.io/name": "cellshare", "app.kubernetes.io/component": "agent"}))

    cluster.add_nodes(offering(server("present", 1)))
    start_agent("present")
    scaling.place(pod("share", "0.6"))
    scaling.refuse(pod("waiting", "0.6", spec=TOLERANT))
    [made] = placeholders(cluster, 1)
    assert "nodeAffinity" not in made["spec"]["affinity"]
    cluster.refused(name_of(made), "anti-affinity")
    start_agent("new")
    cluster.add_nodes(booting("new", 1))
    cluster.refused(name_of(made), f"1 node(s) {PASSED}")
