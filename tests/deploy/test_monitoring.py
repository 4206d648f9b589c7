"""The alerts and the dashboard, on a real Prometheus that scrapes as the ServiceMonitors say."""

import base64
import json

import pytest

from harness.api import PODS
from harness.objects import GIB, node, pod
from harness.prometheus import Prometheus
from harness.wait import until
from tests.deploy.support import (BRISK, RBAC, add_gpu_node, define_kind, drop_permission,
                                  gpu_pod)
from tests.e2e.rules import ensure
from tests.node.machines import process

SPACE = "/api/v1/namespaces/cellshare"
OPERATOR = "/apis/monitoring.coreos.com/v1/namespaces/cellshare"
LOGIN = ("cellshare", "sesame")


def configure(prometheus, release):
    """The Prometheus Operator's part. Alerts fire without their delay."""
    api, jobs = release.cluster.api, []
    for monitor in api.items(f"{OPERATOR}/servicemonitors"):
        [endpoint] = monitor["spec"]["endpoints"]
        selector = ",".join(map("=".join, monitor["spec"]["selector"]["matchLabels"].items()))
        [service] = api.items(f"{SPACE}/services", labelSelector=selector)
        [port] = [each for each in service["spec"]["ports"] if each["name"] == endpoint["port"]]
        jobs.append({
            "job_name": service["metadata"]["name"], "honor_labels": endpoint["honorLabels"],
            "scrape_interval": endpoint["interval"],
            "static_configs": [
                {"targets": [pod.address(port["targetPort"])],
                 "labels": {"namespace": "cellshare", "pod": pod.name}}
                for pod in release.pods.values()
                if service["spec"]["selector"].items()
                <= pod.template["metadata"]["labels"].items()]})
    groups = [group for each in api.items(f"{OPERATOR}/prometheusrules")
              for group in each["spec"]["groups"]]
    alerts = [rule for group in groups for rule in group["rules"] if "alert" in rule]
    for rule in alerts:
        del rule["for"]
    (prometheus.folder / "rules.yml").write_text(json.dumps({"groups": groups}))
    (prometheus.folder / "prometheus.yml").write_text(json.dumps({
        "global": {"evaluation_interval": "200ms"}, "rule_files": ["rules.yml"],
        "scrape_configs": jobs}))
    return {rule["alert"] for rule in alerts}


def run_on_gpu(release, machine, placed, memory):
    """Gives the pod a process, where the agent's --proc-dir is."""
    identity = "c" * 64
    folder = release.hosts[placed.node].root / "var/lib/cellshare/proc/4242"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "cgroup").write_text(f"0::/kubepods/pod{placed.pod['metadata']['uid']}/{identity}\n")
    release.cluster.api.patch(f"{PODS}/{placed.name}/status", {"status": {"containerStatuses": [
        {"name": "main", "containerID": f"containerd://{identity}"}]}})
    machine.gpus[placed.gpus[0]]["processes"] = [process(4242, 20, memory)]
    machine.save()


def set_password(release, password):
    release.cluster.api.patch(f"{SPACE}/secrets/login", {
        "data": {"password": base64.b64encode(password.encode()).decode()}})
    release.sync()


@pytest.fixture
def prometheus(release, tmp_path):
    """Not yet started, and known to the installed chart."""
    api = release.cluster.api
    server = Prometheus(tmp_path / "prometheus", "", login=LOGIN)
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
        "agent": {"extraArgs": [*BRISK["extraArgs"], "--proc-dir=/var/lib/cellshare/proc"]}})
    yield server
    server.kill()
    api.delete(f"{SPACE}/secrets/login")


def test_each_panel_has_data_and_each_alert_fires_on_its_fault(release, prometheus):
    cluster = release.cluster
    machine = add_gpu_node(release, "gpu", 2)
    unfired = configure(prometheus, release)
    prometheus.start()

    def firing():
        return {each["metric"]["alertname"] for each in prometheus.query("ALERTS")}

    def expect(*names):
        wanted = {f"Cellshare{name}" for name in names}
        until(f"{wanted} to fire", lambda: wanted <= firing(), detail=firing)
        unfired.difference_update(wanted)

    # A rate needs a scrape from before the change.
    cluster.place(pod("ordinary", on="gpu"))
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

    run_on_gpu(release, machine, placed, 3 * GIB)
    machine.gpus[1 - placed.gpus[0]]["lost"] = True
    machine.save()
    cluster.submit(gpu_pod("large", "2"))
    cluster.api.patch(f"{SPACE}/configmaps/cellshare-config",
                      {"data": {"kubeshare-config.yaml": "cells: 3"}})
    release.add_node(node("odd", 1, labels={"SharedGPU": "true"}, resources={"nvidia.com/gpu": "1"},
                          taints=[{"key": "odd", "effect": "NoSchedule"}]))
    expect("PodOverMemory", "GpuFailed", "PodsWaiting", "ConfigRejected", "NodeMisdescribed",
           "GpuUseUnknown")

    drop_permission(release, "cellshare", "allocations")
    for number in range(3):
        cluster.submit(gpu_pod(f"unbound-{number}", "0.1"))
    set_password(release, "wrong")
    expect("BindsFailing", "CannotReadPrometheus")

    release.agent("gpu").kill()
    release.cellshare.kill()
    expect("AgentDown", "HasNoLeader")

    cluster.api.patch(f"{SPACE}/configmaps/cellshare-config",
                      {"data": {"kubeshare-config.yaml": "scheduler: {}"}})
    cluster.api.delete(f"{RBAC}/clusterrolebindings/cellshare-kube-scheduler")
    release.cellshare.start(wait=False)
    expect("WatchDisconnected")
    assert not unfired
