"""GPUs that are somebody else's, and pods whose GPU or driver is going away."""

import json
import subprocess

import pytest

from harness import programs
from harness.api import NODES, PODS
from harness.exporter import Reading
from harness.objects import gpu_uuid, inventory, pod
from harness.wait import until
from tests.e2e.commands import as_json, command
from tests.e2e.rules import job, server

SLICES = "/apis/resource.k8s.io/v1/resourceslices"


@pytest.fixture
def publish(cluster):
    def create(name, node_name, driver):
        device = {"name": "gpu-0", "attributes": {"uuid": {"string": gpu_uuid(node_name, 0)}}}
        cluster.api.create(SLICES, {"metadata": {"name": name}, "spec": {
            "driver": driver, "nodeName": node_name, "devices": [device],
            "pool": {"name": node_name, "generation": 1, "resourceSliceCount": 1}}})

    yield create
    cluster.api.delete(SLICES)


def changed_inventory(name, gpus, changes):
    described = json.loads(inventory(name, gpus))
    for index, fields in changes.items():
        described["gpus"][index] |= fields
    return {"sharedgpu/gpus": json.dumps(described)}


def findings(cluster, link, *flags):
    return [each for each in as_json(cluster, "doctor", *flags, status=None)["checks"]
            if each["link"] == link]


def test_a_dra_driver_or_another_plugin_owns_the_node(cluster, cellshare, workloads, publish):
    publish("gpus", "dra", "gpu.nvidia.com")
    publish("channels", "ours", "compute-domain.nvidia.com")
    cluster.add_nodes(server("dra", 1), server("ours", 1),
                      server("aliyun", 1, {"aliyun.com/gpu-mem": "16"}))
    cellshare.restart()  # it must know of the slice before it places anything
    assert cluster.place(pod("first", "1")).node == "ours"
    workloads.refuse(pod("second", "1"), words="2 node(s) had GPUs that another device plugin")

    owners = {"the DRA driver gpu.nvidia.com": ["dra"],
              "the device plugin for aliyun.com/gpu-mem": ["aliyun"]}
    assert as_json(cluster, "status")["otherOwners"] == owners
    assert "of dra belong to the DRA driver gpu.nvidia.com" in command(cluster, "status").stdout
    assert {each["detail"] for each in findings(cluster, "annotations")} == {
        f"the GPUs of {nodes[0]} belong to {owner}" for owner, nodes in owners.items()}

    cluster.api.delete(f"{SLICES}/gpus")
    assert cluster.placed("second").node == "dra"


def test_doctor_passes_a_node_that_is_partly_split_by_mig(cluster, workloads):
    cluster.add_nodes(server("split", 2, {"nvidia.com/mig-1g.5gb": "7"}))
    cluster.annotate_node("split", changed_inventory("split", 2, {0: {"mig": True}}))
    cluster.submit(pod("theirs", spec={"nodeName": "split"},
                       resources={"nvidia.com/mig-1g.5gb": "1"}))
    cluster.settle()
    assert cluster.place(pod("ours", "1")).gpus == [1]
    cluster.exporter.report(Reading("split", 1, 50))
    until("a scrape", lambda: cluster.prometheus.query('DCGM_FI_DEV_GPU_UTIL{Hostname="split"}'))
    for link in ("annotations", "prometheus"):
        [finding] = findings(cluster, link, "--prometheus", cluster.prometheus.url)
        assert finding["status"] == "ok", finding


def test_a_pod_that_names_a_gpu_is_told_that_it_is_ignored(cluster, workloads):
    naming = pod("naming", "0.5") | {"apiVersion": "v1", "kind": "Pod"}
    naming["metadata"]["annotations"] = {"sharedgpu/gpu_uuid": "GPU-1234"}
    done = subprocess.run(
        [programs.kubernetes("kubectl"), "--kubeconfig", cluster.kubeconfig, "create", "-f", "-"],
        input=json.dumps(naming), capture_output=True, text=True, check=True)
    assert "Warning: sharedgpu/gpu_uuid is ignored" in done.stderr


def test_the_pods_of_a_failed_gpu_are_told(cluster, workloads):
    cluster.add_nodes(server("a", 2))
    workloads.place(pod("struck", "1"), pod("spared", "1"))
    [index] = cluster.placed("struck").gpus
    cluster.annotate_node("a", changed_inventory("a", 2, {index: {"healthy": False}}))
    workloads.wait_event("struck", "GPUFailed")
    assert not workloads.events("spared", "GPUFailed")


def test_a_driver_upgrade_moves_a_jobs_pod_and_leaves_a_bare_one(cluster, cellshare, workloads):
    cluster.add_nodes(server("old", 1))
    workloads.start(job(pod("train", "0.5")))
    workloads.running("train", 1)
    workloads.place(pod("bare", "0.5"))
    cluster.add_nodes(server("new", 1))
    cluster.api.patch(f"{NODES}/old", {"spec": {"unschedulable": True}, "metadata": {
        "labels": {"nvidia.com/gpu-driver-upgrade-state": "pod-deletion-required"}}})
    workloads.wait_event("bare", "DriverUpgradeBlocked")
    cellshare.wait_metric("evictions_total", 1, reason="driver_upgrade")
    until("the Job's pod to be made again",
          lambda: any(each.node == "new" for each in cluster.placements()))
    assert "deletionTimestamp" not in cluster.api.get(f"{PODS}/bare")["metadata"]
