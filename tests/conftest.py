"""One real control plane for the whole run; each test gets it empty, with a new cellshare."""

import pytest

from harness.admission import disable_admission, enable_admission
from harness.cellshare import Cellshare
from harness.cluster import Cluster
from harness.proxy import Proxy

pytest.register_assert_rewrite("tests.e2e.rules")
from tests.e2e.rules import Workloads  # noqa: E402


@pytest.fixture(scope="session")
def control_plane():
    with Cluster() as cluster:
        cluster.scheduler.flags = ["--leader-elect=false"]  # a restart would wait out the lease
        cluster.start()
        cluster.cellshare.kill()
        yield cluster


@pytest.fixture
def cluster(control_plane):
    cellshare = control_plane.cellshare
    cellshare.flags, cellshare.environment = [], {}
    cellshare.kubeconfig = control_plane.kubeconfig
    cellshare.log_file.write_text("")
    try:
        cellshare.start()
        yield control_plane
        crashed = not cellshare.running and cellshare.wait_exit() not in (0, 1, -9)
        assert not crashed, f"cellshare died with {cellshare.wait_exit()}"
    finally:
        # In this order, kube-scheduler has nothing left to ask the next test's cellshare about.
        control_plane.clear()
        cellshare.kill()


@pytest.fixture
def cellshare(cluster) -> Cellshare:
    return cluster.cellshare


@pytest.fixture
def serve(cellshare):
    """Restarts cellshare with other flags, and with the text of a cell file if one is given."""
    def restart(*flags, config=None, wait=True):
        cellshare.kill()
        cellshare.log_file.write_text("")
        cellshare.flags = [str(flag) for flag in flags]
        if config is not None:
            path = cellshare.folder / "kubeshare-config.yaml"
            path.write_text(config)
            cellshare.flags += ["--config", str(path)]
        cellshare.start(wait)

    return restart


@pytest.fixture
def api_proxy(cluster, cellshare, tmp_path):
    """Stands between cellshare and the API server; kube-scheduler still connects directly."""
    proxy = Proxy(cluster.apiserver.url, cluster.authority.certificate)
    cellshare.kubeconfig = cluster.apiserver.write_kubeconfig(
        tmp_path / "proxied", cluster={"server": proxy.url})
    cellshare.restart()
    yield proxy
    proxy.stop()


@pytest.fixture(scope="module")
def admission_flags(control_plane):
    """Admission is in force for the module, and cellshare needs these flags to answer it."""
    control_plane.cellshare.flags = []
    enable_admission(control_plane)
    yield control_plane.cellshare.flags
    disable_admission(control_plane)


@pytest.fixture(scope="module")
def controllers(control_plane):
    """Not for the whole run, since it collects the pods whose owner another test made up."""
    control_plane.controllers.start()
    yield control_plane.controllers
    control_plane.controllers.kill()


@pytest.fixture
def workloads(admission_flags, controllers, cluster, serve):
    """Real controllers make the pods, and those pass through admission."""
    serve(*admission_flags)
    workloads = Workloads(cluster)
    yield workloads
    workloads.clear()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    cluster = getattr(item, "funcargs", {}).get("control_plane")
    if report.failed and cluster:
        for service, lines in ((cluster.cellshare, 30), (cluster.scheduler, 5)):
            report.sections.append((f"end of {service.name}'s log", service.log_tail(lines)))
