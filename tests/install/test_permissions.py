"""The chart grants what its programs use and no more, as the API server's audit log shows."""

import signal

import pytest

from harness.api import NODES, Api, ApiError
from harness.full_cluster import NODE
from harness.helm import render
from harness.objects import GIB, node
from harness.wait import until
from tests.e2e.rules import rank
from tests.install.support import (BRISK, define_kind, drop_permission, gpu_pod, running,
                                   wait_gpus)
from tests.node.machines import process

# The admission policy asks the authorizer about it, which leaves no trace in the log.
UNSEEN = {("cellshare", "sharedgpu", "allocations", "create")}


def granted():
    """By the chart's own roles, each of which begins with its account's name."""
    return {(role["metadata"]["name"].removesuffix("-lease").removesuffix("-config-backup"),
             group, resource, verb)
            for role in render() if role["kind"] in ("Role", "ClusterRole")
            for rule in role["rules"] for group in rule["apiGroups"]
            for resource in rule["resources"] for verb in rule["verbs"]}


def asked(release, decision):
    def permission(event):
        target = event["objectRef"]
        resource = "/".join(filter(None, (target["resource"], target.get("subresource"))))
        account = event["user"]["username"].rpartition(":")[2]
        return account, target.get("apiGroup", ""), resource, event["verb"]

    return {permission(event) for event in release.requests() if "objectRef" in event
            and event["annotations"]["authorization.k8s.io/decision"] == decision}


def preempt(release):
    release.cluster.place(gpu_pod("victim", "1"))
    release.cluster.submit(gpu_pod("urgent", "1", spec=rank(release.cluster, 100)))


def test_every_permission_is_used_and_none_is_missing(release, driver):
    cluster = release.cluster
    define_kind(cluster, "scheduling.x-k8s.io", "v1alpha1", "PodGroup")
    define_kind(cluster, "scheduling.volcano.sh", "v1beta1", "PodGroup")
    define_kind(cluster, "leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet")
    machine = driver.install_nvidia(1)
    release.install(values={"agent": {"extraArgs": [
        *BRISK["extraArgs"], "--memory-guard-after=1s", "--new-node-for=24h"]}})
    wait_gpus(release)
    preempt(release)
    running(cluster, "urgent")
    cluster.delete_pod("urgent")
    cluster.submit(gpu_pod("modest", "0.5"))
    cluster.submit(gpu_pod("greedy", "0.5"))
    running(cluster, "modest")
    pid = cluster.node.driver_pid(running(cluster, "greedy"))
    machine.gpus[0]["processes"] = [process(pid, memory=12 * GIB)]
    machine.save()

    served = {each["name"] for each in cluster.api.get("/apis")["groups"]} | {""}
    needed = {each for each in granted() - UNSEEN
              if each[1] != "resource.k8s.io" or each[1] in served}  # by default, only from 1.34
    until("each permission to be used", lambda: needed <= asked(release, "allow"),
          detail=lambda: (needed - asked(release, "allow"), asked(release, "forbid")))
    assert not asked(release, "forbid")


def test_placeholders_need_nothing_more_and_go_with_a_killed_cellshare(release, driver, request):
    cluster = release.cluster
    define_kind(cluster, "karpenter.sh", "v1", "NodePool")  # for it, the agents are labelled too
    request.addfinalizer(lambda: cluster.api.delete(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodepools.karpenter.sh"))
    driver.install_nvidia(1)
    release.install("--set=autoscaling.enabled=true")
    wait_gpus(release)
    cluster.place(gpu_pod("first", "0.6"))
    cluster.refuse(gpu_pod("second", "0.6"))

    def refusals():
        return [condition["message"] for each in cluster.api.items(
            f"{release.space}/pods", labelSelector="cellshare.sharedgpu/placeholder")
            for condition in each["status"].get("conditions", [])]

    [said] = until("a placeholder to be refused", refusals, detail=release.describe)
    assert "anti-affinity" in said
    assert not asked(release, "forbid")

    release.signal("scheduler", "cellshare", signal.SIGSTOP)
    cluster.api.patch(f"{release.apps}/deployments/cellshare", {"spec": {"replicas": 0}})
    until("the pod to be ending", lambda: not release.pods("scheduler"))
    assert refusals()
    cluster.kubectl("delete", "pods", "--namespace=cellshare", "--force",
                    "--selector=app.kubernetes.io/component=scheduler")
    until("the placeholder to be collected", lambda: not refusals())


def test_a_missing_permission_shows(release, driver):
    cluster = release.cluster
    driver.install_nvidia(1)
    release.install()
    wait_gpus(release)

    drop_permission(release, "cellshare", "pods/eviction")
    preempt(release)
    until("the eviction to be refused",
          lambda: ("cellshare", "", "pods/eviction", "create") in asked(release, "forbid"))
    cluster.delete_pod("urgent")
    cluster.delete_pod("victim")

    drop_permission(release, "cellshare", "allocations")
    assert "allocations.sharedgpu" in cluster.refuse(gpu_pod("p"), "only cellshare")


def test_an_agent_may_only_describe_its_own_node(release):
    cluster = release.cluster
    release.install()
    cluster.api.create(NODES, node("other"))
    token = cluster.kubectl("exec", "--namespace=cellshare", "daemonset/cellshare-agent", "--",
                            "cat", "/var/run/secrets/kubernetes.io/serviceaccount/token")
    agent = Api(cluster.api.url, cluster.authority.certificate, token)

    def refusal(name, change):
        try:
            agent.call("PATCH", f"{NODES}/{name}", change, dryRun="All")
        except ApiError as error:
            return str(error)

    inventory = {"metadata": {"annotations": {"sharedgpu/gpus": "{}"}}}
    assert "only the node that it runs on" in until("the policy",
                                                    lambda: refusal("other", inventory))
    assert refusal(NODE, inventory) is None
    for change in ({"spec": {"unschedulable": True}}, {"metadata": {"labels": {"a": "b"}}},
                   {"metadata": {"annotations": {"a": "b"}}}):
        assert "only the annotations" in refusal(NODE, change)
    cluster.submit(gpu_pod("plain", None, spec={"nodeName": NODE}))
    cluster.submit(gpu_pod("waiting"))
    for name in ("plain", "waiting"):
        with pytest.raises(ApiError, match="only the GPU pods of the node"):
            agent.call("DELETE", f"/api/v1/namespaces/default/pods/{name}")
    with pytest.raises(ApiError, match="forbidden"):
        agent.get("/api/v1/namespaces/cellshare/secrets/cellshare-certificate")
