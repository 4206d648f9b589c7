"""For each file, two replicas on a control plane whose history etcd keeps."""

import pytest

from harness.api import NODES, PRIORITY_CLASSES
from harness.cluster import Cluster
from harness.replica import Replicas
from tests.faults.checker import Checker
from tests.faults.history import API_SERVER_FLAGS, History
from tests.faults.jobs import CLASSES, SPACES


@pytest.fixture(scope="module")
def unstarted_replicas():
    with Cluster() as cluster:
        cluster.apiserver.flags = API_SERVER_FLAGS
        cluster.start_control_plane()
        for space in SPACES[1:]:
            cluster.api.create("/api/v1/namespaces", {"metadata": {"name": space}})
        for name, (value, policy) in CLASSES.items():
            cluster.api.create(PRIORITY_CLASSES, {"metadata": {"name": name}, "value": value,
                                                  "preemptionPolicy": policy})
        with Replicas(cluster) as replicas:
            yield replicas


@pytest.fixture
def history(replicas):
    """Of a cluster that starts empty."""
    api = replicas.cluster.api
    for collection in (*(f"/api/v1/namespaces/{space}/pods" for space in SPACES), NODES):
        api.delete(collection)
    history = History(replicas.cluster.etcd, Checker())
    yield history
    history.stop()
    for replica in replicas.all:
        replica.heal()
        # 1 is for a broken cell file at start-up.
        assert set(replica.exits) <= {0, 1, -9}, f"cellshare crashed on {replica.name}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and (replicas := getattr(item, "funcargs", {}).get("replicas")):
        report.sections.append(("end of the logs", replicas.log_tails()))
