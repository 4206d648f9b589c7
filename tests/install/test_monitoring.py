"""The alerts and the dashboard, on a real Prometheus that scrapes as the ServiceMonitors say."""

import json
import signal

import pytest

from harness.api import NODES
from harness.network import NODE_IP
from harness.objects import GIB, SCHEDULER_NAME, node
from harness.prometheus import Prometheus
from harness.wait import until
from tests.e2e.rules import ensure
from tests.install.support import (BRISK, RBAC, define_kind, drop_permission, gpu_pod, running,
                                   wait_gpus)
from tests.node.machines import process

SPACE = "/api/v1/namespaces/cellshare"
OPERATOR = "/apis/monitoring.coreos.com/v1/namespaces/cellshare"
LOGIN = ("cellshare", "sesame")


def targets(api, service, port):
    slices = api.items("/apis/discovery.k8s.io/v1/namespaces/cellshare/endpointslices",
                       labelSelector=f"kubernetes.io/service-name={service}")
    return [{"targets": [f"{endpoint['addresses'][0]}:{each['port']}"],
             "labels": {"namespace": "cellshare", "pod": endpoint["targetRef"]["name"]}}
            for part in slices for endpoint in part["endpoints"] or []
            for each in part["ports"] or [] if each["name"] == port]


def configure(prometheus, release):
    """The Prometheus Operator's part. Alerts fire without their delay."""
    api, jobs = release.cluster.api, []
    for monitor in api.items(f"{OPERATOR}/servicemonitors"):
        [endpoint] = monitor["spec"]["endpoints"]
        selector = ",".join(map("=".join, monitor["spec"]["selector"]["matchLabels"].items()))
        [service] = api.items(f"{SPACE}/services", labelSelector=selector)
        name = service["metadata"]["name"]
        jobs.append({
            "job_name": name, "honor_labels": endpoint["honorLabels"],
            "scrape_interval": endpoint["interval"],
            "static_configs": until(f"{name} to have endpoints",
                                    lambda: targets(api, name, endpoint["port"]))})
    groups = [group for each in api.items(f"{OPERATOR}/prometheusrules")
              for group in each["spec"]["groups"]]
    alerts = [rule for group in groups for rule in group["rules"] if "alert" in rule]
    for rule in alerts:
        del rule["for"]
        rule["expr"] = rule["expr"].replace(" * 3600", " / 4")  # hours of idleness
    (prometheus.folder / "rules.yml").write_text(json.dumps({"groups": groups}))
    (prometheus.folder / "prometheus.yml").write_text(json.dumps({
        "global": {"evaluation_interval": "200ms"}, "rule_files": ["rules.yml"],
        "scrape_configs": jobs}))
    return {rule["alert"] for rule in alerts}


def run_on_gpu(release, machine, placed, memory, utilization=20):
    pid = release.cluster.node.driver_pid(running(release.cluster, placed.name))
    machine.gpus[placed.gpus[0]]["processes"] = [process(pid, utilization, memory)]
    machine.save()


@pytest.fixture
def machine(driver):
    return driver.install_nvidia(2)


@pytest.fixture
def prometheus(release, machine, tmp_path):
    """Not yet started, and known to the installed chart."""
    api = release.cluster.api
    server = Prometheus(tmp_path / "prometheus", "", login=LOGIN, host=NODE_IP)
    for kind in ("ServiceMonitor", "PrometheusRule"):
        define_kind(release.cluster, "monitoring.coreos.com", "v1", kind)
    ensure(release.cluster, "/api/v1/namespaces", {"metadata": {"name": "cellshare"}})
    api.create(f"{SPACE}/secrets", {"metadata": {"name": "login"},
                                    "stringData": {"password": LOGIN[1]}})
    release.install(values={
        "monitoring": {"serviceMonitors": True, "interval": "500ms", "alerts": True,
                       "rdcRules": True, "dashboard": True},
        "prometheus": {"url": server.url, "secretName": "login", "user": LOGIN[0],
                       "passwordKey": "password"},
        "scheduler": {"extraArgs": ["--usage-interval=200ms"]},
        "agent": BRISK})
    yield server
    server.kill()
    api.delete(f"{SPACE}/secrets/login")


def test_each_panel_has_data_and_each_alert_fires_on_its_fault(release, machine, prometheus):
    cluster = release.cluster
    wait_gpus(release)
    unfired = configure(prometheus, release)
    prometheus.start()

    def firing():
        return {each["metric"]["alertname"] for each in prometheus.query("ALERTS")}

    def expect(*names):
        wanted = {f"Cellshare{name}" for name in names}
        until(f"{wanted} to fire", lambda: wanted <= firing(), detail=firing)
        unfired.difference_update(wanted)

    # A rate needs a scrape from before the change.
    ordinary = gpu_pod("ordinary", None)
    ordinary["spec"]["schedulerName"] = SCHEDULER_NAME
    cluster.place(ordinary)
    until("a first scrape", lambda: prometheus.query("cellshare_verb_duration_seconds_count"))
    placed = cluster.place(gpu_pod("p", gpu_mem="2Gi"))
    run_on_gpu(release, machine, placed, GIB)

    [text] = cluster.api.get(f"{SPACE}/configmaps/cellshare-dashboard")["data"].values()
    for panel in json.loads(text)["panels"]:
        [target] = panel["targets"]
        query = target["expr"].replace("$node", "gpu").replace("$__rate_interval", "5m")
        until(f"a figure for {panel['title']}",
              lambda: any(each["value"][1] != "NaN" for each in prometheus.query(query)))
    until("no alert to fire", lambda: not firing(), detail=firing)

    run_on_gpu(release, machine, placed, 3 * GIB, utilization=0)
    machine.gpus[1 - placed.gpus[0]]["lost"] = True
    machine.save()
    cluster.submit(gpu_pod("large", "2"))
    cluster.api.patch(f"{SPACE}/configmaps/cellshare-config",
                      {"data": {"kubeshare-config.yaml": "cells: 3"}})
    cluster.api.create(NODES, node(
        "odd", 1, labels={"SharedGPU": "true"}, resources={"nvidia.com/gpu": "1"},
        taints=[{"key": "odd", "effect": "NoSchedule"}]))
    expect("PodOverMemory", "GpuFailed", "PodsWaiting", "ConfigRejected", "NodeMisdescribed",
           "GpuUseUnknown", "PodIdle")

    drop_permission(release, "cellshare", "allocations")
    for number in range(3):
        cluster.submit(gpu_pod(f"unbound-{number}", "0.1"))
    cluster.api.patch(f"{SPACE}/secrets/login", {"stringData": {"password": "wrong"}})
    expect("BindsFailing", "CannotReadPrometheus")

    cluster.api.patch(f"{SPACE}/configmaps/cellshare-config",
                      {"data": {"kubeshare-config.yaml": "scheduler: {}"}})
    until("the mended file to arrive", lambda: "CellshareConfigRejected" not in firing())
    release.signal("agent", "agent", signal.SIGSTOP)
    release.signal("scheduler", "cellshare", signal.SIGSTOP)
    expect("AgentDown", "HasNoLeader")

    cluster.api.delete(f"{RBAC}/clusterrolebindings/cellshare-kube-scheduler")
    release.signal("scheduler", "cellshare", signal.SIGKILL)
    expect("WatchDisconnected")
    assert not unfired
