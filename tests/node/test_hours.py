"""GPU hours and idleness, from real containers through a real Prometheus and two schedulers."""

import json
import time

import pytest

from harness.api import PODS
from harness.cellshare import Cellshare
from harness.loopback import HOST
from harness.objects import GIB
from harness.prometheus import Prometheus
from harness.wait import until
from tests.e2e.commands import as_json
from tests.node.gpu_node import container, gpu_pod
from tests.node.machines import process

SETTINGS = "scheduler: {evictIdleAfter: 10s, teams: {science: {namespaces: [default]}}}"


@pytest.fixture
def standby(node):
    replica = Cellshare(node.folder / "standby", node.cluster.kubeconfig)
    yield replica
    replica.kill()


@pytest.fixture
def prometheus(node, standby):
    """It scrapes the agent and both replicas, which read it in turn."""
    leader = node.cluster.cellshare
    server = Prometheus(node.folder / "prometheus", node.agent.address)
    file = server.folder / "prometheus.yml"
    config = json.loads(file.read_text())
    config["scrape_configs"][0]["static_configs"][0]["targets"] += [
        f"{HOST}:{each.status_port}" for each in (leader, standby)]
    file.write_text(json.dumps(config))
    server.start(wait=False)
    (node.folder / "cells.yaml").write_text(SETTINGS)
    flags = ["--config", str(node.folder / "cells.yaml"), "--prometheus", server.url,
             "--usage-interval=200ms"]
    usual = leader.flags
    leader.flags, standby.flags = usual + flags, [*flags, "--leader-elect"]
    leader.restart()
    standby.start()
    yield server
    server.kill()
    leader.flags = usual
    leader.restart()


def wait_scraped(prometheus):
    """Until each of the three has been scraped again."""
    now = time.time() + 0.3  # they count ten times a second
    until("new scrapes", lambda: prometheus.ready() and len(
        prometheus.query(f"up == 1 and timestamp(up) > {now}")) == 3)


def test_hours_add_up_across_restarts_with_two_replicas(node, prometheus, standby):
    cluster, machine = node.cluster, node.install_nvidia(1)
    node.start()
    wait_scraped(prometheus)
    web = gpu_pod("web-5d4f-x", "0.5", labels={"pod-template-hash": "5d4f"})
    web["metadata"]["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": "ReplicaSet",
                                           "name": "web-5d4f", "uid": "1", "controller": True}]
    submitted = time.time()
    cluster.place(web)
    bound = time.time()
    machine.gpus[0]["processes"] = [process(node.pid("web-5d4f-x"), 20, GIB)]
    machine.save()
    busy = time.time()

    for replicas in ([cluster.cellshare], [standby], [cluster.cellshare, standby]):
        wait_scraped(prometheus)
        for each in replicas:
            each.kill()
        for each in replicas:
            each.start()
    wait_scraped(prometheus)
    stopped = time.time()
    node.restart_agent()
    unwatched = time.time() - stopped
    wait_scraped(prometheus)

    # This pod's whole life falls between two scrapes.
    prometheus.kill()
    began = time.time()
    cluster.place(gpu_pod("brief", "0.25"))
    node.pid("brief")
    cluster.delete_pod("brief")
    brief = time.time() - began
    prometheus.start()

    deleting = time.time()
    cluster.delete_pod("web-5d4f-x")
    for each in (cluster.cellshare, standby):
        each.wait_metric("gpu_booked_share", 0)
    wait_scraped(prometheus)
    ended = time.time()

    report = as_json(cluster, "report", "--prometheus", prometheus.url, "--since=1h", "--by=pod")
    rows = {row["pod"]: row for row in report["rows"]}
    assert {row["team"] for row in rows.values()} == {"science"}
    assert rows["brief"]["bookedHours"] > 0
    slack = 2  # seconds, for the scrapes at five restarts
    assert (0.5 * (deleting - bound - slack) < report["total"]["bookedHours"] * 3600
            < 0.5 * (ended - submitted) + 0.25 * (brief + slack))
    assert (0.2 * (deleting - busy - unwatched - slack) < rows["web-5d4f-x"]["usedHours"] * 3600
            < 0.2 * (ended - bound))
    [workload] = [each for each in report["workloads"] if each["workload"] == "Deployment/web"]
    assert (workload["suggestedRequest"], workload["suggestedMemoryBytes"]) == (0.25, 1.25 * GIB)


def test_an_idle_pod_is_evicted_and_one_that_works_or_has_not_started_is_not(node, prometheus):
    cluster, machine = node.cluster, node.install_nvidia(1)
    node.start()
    cluster.place(gpu_pod("starting", initContainers=[container("download")]))
    cluster.place(gpu_pod("busy"))
    machine.gpus[0]["processes"] = [process(node.pid("busy"), 1, GIB)]
    machine.save()
    submitted = time.time()
    cluster.place(gpu_pod("idle"))
    machine.gpus[0]["processes"].append(process(node.pid("idle"), 0, GIB))
    machine.save()

    until("the idle pod to be evicted", lambda: node.events("IdleEvicted"), 60)
    assert time.time() - submitted >= 10
    assert {each["metadata"]["name"] for each in cluster.api.items(PODS)} == {"starting", "busy"}
