"""One full cluster for the suite; each test gets it with no GPUs, and the chart not installed."""

import pytest

from harness.full_cluster import FullCluster, build_images
from harness.network import Network
from harness.release import Release
from tests.install.driver import Driver
from tests.install.reset import reset


@pytest.fixture(scope="session")
def full_cluster():
    """Tests ask for `release` instead, which enters the cluster's network."""
    images, network = build_images(), Network()
    with network.entered():
        cluster = FullCluster(network, images)
    with cluster:
        with network.entered():
            cluster.start()
        yield cluster


@pytest.fixture
def release(full_cluster, request):
    """Give it a namespace as an indirect parameter."""
    with full_cluster.network.entered():
        node = full_cluster.node.kubelet.node()
        made = Release(full_cluster, getattr(request, "param", "cellshare"))
        yield made
        reset(made, node["metadata"]["labels"])


@pytest.fixture
def driver(release):
    made = Driver(release.cluster.node)
    yield made
    made.remove()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    release = getattr(item, "funcargs", {}).get("release")
    if report.failed and report.when == "call" and release:
        report.sections.append(("the chart's pods", release.describe()))
        report.sections.append(("end of kubelet's log", release.cluster.node.kubelet.log_tail(8)))
