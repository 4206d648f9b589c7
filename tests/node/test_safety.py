"""The memory guard, failed GPUs, and plugins that would hand out the same GPUs."""

import json

import pytest

from harness.api import NODES
from harness.objects import GIB
from harness.wait import until
from tests.e2e.rules import stays
from tests.node.gpu_node import GPUS, NAME, gpu_pod
from tests.node.machines import process
from tests.node.vendor_plugin import plugin_pod

DAEMON_SETS = "/apis/apps/v1/namespaces/kube-system/daemonsets"


def crowd(node, vendor, *flags):
    """Two pods that have each booked half of one GPU. Returns what sets the first one's use."""
    install = node.install_amd if vendor == "amd" else node.install_nvidia
    machine = install(1, memory=16 * GIB)
    node.start("--memory-guard-after=500ms", *flags)
    for name in ("greedy", "modest"):
        node.run(gpu_pod(name, "0.5"))
    pids = node.pid("greedy"), node.pid("modest")

    def use(gib):
        running = [process(pids[0], memory=int(gib * GIB)), process(pids[1], memory=GIB)]
        if vendor == "amd":
            machine.use(0, *running)
        else:
            machine.gpus[0]["processes"] = running
            machine.save()

    return use


def running(node):
    return {pod["metadata"]["name"] for pod in node.cluster.api.items("/api/v1/pods")
            if "deletionTimestamp" not in pod["metadata"]}


@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
def test_a_pod_that_takes_its_neighbours_memory_is_warned_and_evicted(node, vendor):
    use = crowd(node, vendor)
    use(8.4)
    assert "8601 MiB of GPU 0" in until("a warning", lambda: node.events("GPUMemoryExceeded"))[0]
    stays(lambda: running(node), {"greedy", "modest"})
    use(12)
    assert "12288 MiB" in until("an eviction", lambda: node.events("GPUMemoryEvicted"))[0]
    assert running(node) == {"modest"}
    assert len(node.events("GPUMemoryExceeded")) == 1


def test_the_guard_can_be_turned_off(node):
    crowd(node, "nvidia", "--no-memory-guard")(12)
    until("the use to be measured", lambda: node.agent.metrics().total(
        "cellshare_agent_pod_gpu_memory_used_bytes", pod="greedy") == 12 * GIB)
    stays(lambda: running(node), {"greedy", "modest"})


@pytest.fixture
def label(node):
    def set_labels(labels):
        node.cluster.api.patch(f"{NODES}/{NAME}", {"metadata": {"labels": labels}})

    set_labels({"SharedGPU": None})
    yield set_labels
    node.cluster.api.delete(DAEMON_SETS)
    set_labels({"SharedGPU": "true", "nvidia.com/gpu.deploy.device-plugin": None})


def rival(node):
    return json.loads(node.annotations()[GPUS]).get("rival")


def test_an_agent_that_is_ahead_of_the_vendors_plugin_waits_for_it(node, label):
    def daemon_set(name, template):
        node.cluster.api.create(DAEMON_SETS, {"metadata": {"name": name}, "spec": {
            "selector": {"matchLabels": {"app": "plugin"}}, "template": template}})

    daemon_set("operators",
               plugin_pod(nodeSelector={"nvidia.com/gpu.deploy.device-plugin": "true"}))
    daemon_set("other-pool", plugin_pod(nodeSelector={"pool": "whole"}))
    daemon_set("other-vendor",
               plugin_pod(nodeSelector={"feature.node.kubernetes.io/amd-gpu": "true"}))
    daemon_set("rocm", plugin_pod("rocm/k8s-device-plugin"))
    daemon_set("rdma",
               plugin_pod("nvcr.io/nvidia/mellanox/k8s-rdma-shared-dev-plugin:v1-amd64"))
    node.install_nvidia(1)
    node.start("--new-node-for=24h")
    assert rival(node) == "DaemonSet kube-system/operators"
    node.cluster.refuse(gpu_pod("early", "0.5"))
    label({"nvidia.com/gpu.deploy.device-plugin": "false"})
    node.assert_has_its_gpus("early")

    pod = plugin_pod(nodeName=NAME)
    pod["metadata"]["name"] = "starting"
    node.cluster.submit(pod)
    until("the plugin's pod to be seen", lambda: rival(node) == "pod default/starting")
    node.cluster.settle()
    node.cluster.refuse(gpu_pod("late", "0.5"))
