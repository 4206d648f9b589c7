"""Each pod's use, from real processes in real cgroups to a real Prometheus."""

import pytest

from harness.objects import GIB
from harness.prometheus import Prometheus
from harness.wait import until
from tests.node.gpu_node import NAME, container, gpu_pod
from tests.node.machines import process
from tests.node.vendor_plugin import vendor_plugin


@pytest.fixture
def prometheus(node):
    server = Prometheus(node.folder / "prometheus", node.agent.address)
    server.start(wait=False)
    yield server
    server.kill()


def wait_series(prometheus, name, expected):
    """`expected` is by "pod" or "pod/container"."""
    def series():
        found = prometheus.query(f'cellshare_agent_pod_gpu_{name}{{namespace="default"}}')
        return {"/".join(filter(None, map(each["metric"].get, ("pod", "container")))):
                round(float(each["value"][1]), 6) for each in found}

    until(f"{name} to be {expected}", lambda: series() == expected, detail=series)


def test_pods_on_one_gpu_show_their_own_use_until_they_end(node, prometheus):
    machine = node.install_nvidia(1)
    mapping = node.folder / "jobs/0"
    node.start("--job-mapping-dir", mapping.parent)
    node.cluster.submit(gpu_pod("train", "0.6", labels={"sharedgpu/gpu_limit": "0.8"}))
    node.cluster.submit(gpu_pod("serve", "0.3", container(), container("cache")))
    machine.gpus[0]["processes"] = [process(node.pid("train"), 55, 6 * GIB),
                                    process(node.pid("serve"), 20, 2 * GIB),
                                    process(node.pid("serve", "cache"), 0, GIB)]
    machine.save()

    prometheus.wait_ready()
    wait_series(prometheus, "utilization",
                {"train/main": 0.55, "serve/main": 0.2, "serve/cache": 0})
    wait_series(prometheus, "memory_used_bytes",
                {"train/main": 6 * GIB, "serve/main": 2 * GIB, "serve/cache": GIB})
    wait_series(prometheus, "request", {"train": 0.6, "serve": 0.3})
    wait_series(prometheus, "limit", {"train": 0.8, "serve": 1})
    assert mapping.read_text() == "default/serve\ndefault/train\n"

    node.cluster.delete_pod("serve")
    wait_series(prometheus, "utilization", {"train/main": 0.55})
    wait_series(prometheus, "request", {"train": 0.6})
    until("the job file to follow", lambda: mapping.read_text() == "default/train\n")

    node.run(gpu_pod("brief", "0.1", container(stays=False), restartPolicy="Never"))
    until("the pod to finish", lambda: node.cluster.pod("brief")["status"]["phase"] == "Succeeded")
    node.cluster.delete_pod("train")
    wait_series(prometheus, "request", {})
    until("the job file to go", lambda: not mapping.exists())


def test_a_whole_gpu_from_a_vendors_plugin_counts_for_its_pod(node):
    """AMD's driver doesn't split utilization by process, so only kubelet can say whose it is."""
    machine = node.install_amd(2)
    with vendor_plugin(node.kubelet.runtime.kubelet_dir, "amd.com/gpu", ["0000:11:00.0"]):
        until("the vendor's GPU to be on offer",
              lambda: node.kubelet.node()["status"]["allocatable"].get("amd.com/gpu") == "1")
        node.start()
        node.run(gpu_pod("whole", None, container(resources={"limits": {"amd.com/gpu": "1"}}),
                         nodeName=NAME))
        machine.use(1, process(node.pid("whole"), 70, GIB))

        def use():
            return node.agent.metrics().values("cellshare_agent_pod_gpu_utilization", pod="whole",
                                               container="main", gpu=1)

        until("the pod's use", lambda: use() == [0.7], detail=use)
