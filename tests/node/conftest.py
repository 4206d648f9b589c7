"""One real kubelet for the whole suite; each test gets it empty, and starts an agent of its own."""

import functools

import pytest

from harness.admission import enable_admission
from harness.cluster import Cluster
from harness.kubelet import Kubelet
from harness.runtime import why_no_containers
from tests.node.demands import WAYS
from tests.node.gpu_node import NAME, GpuNode


@pytest.fixture(scope="session")
def kubelet_cluster():
    """Apart from the other suites' control plane, whose tests delete every node."""
    if reason := why_no_containers():
        pytest.fail(f"containers cannot run here: {reason}", pytrace=False)
    with Cluster() as cluster:
        cluster.scheduler.flags = ["--leader-elect=false"]
        cluster.start_control_plane()
        enable_admission(cluster)
        cluster.cellshare.flags.append("--dialect=hami")
        cluster.cellshare.start()
        cluster.scheduler.start()
        kubelet = Kubelet(cluster, NAME)
        kubelet.flags = ["--node-labels=SharedGPU=true"]  # ours even beside a vendor's plugin
        kubelet.runtime.start()
        kubelet.start()
        yield cluster, kubelet


@pytest.fixture
def node(kubelet_cluster, tmp_path):
    gpu_node = GpuNode(*kubelet_cluster, tmp_path)
    try:
        yield gpu_node
        assert gpu_node.agent.stop() == 0, gpu_node.agent.log_tail()
    finally:
        gpu_node.clear()


@pytest.fixture(params=WAYS)
def place(request, node):
    """Takes a pod and its demands."""
    return functools.partial(request.param, node)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    gpu_node = getattr(item, "funcargs", {}).get("node")
    if report.failed and isinstance(gpu_node, GpuNode):
        for service in (gpu_node.agent, gpu_node.kubelet, gpu_node.cluster.cellshare):
            report.sections.append((f"end of {service.name}'s log", service.log_tail(15)))
